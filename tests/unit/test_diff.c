#include "fs/merge/graft.h"
#include "fs/tree/xattr.h"
#include "tests/unit/fixture.h"

TestSuite(diff, .init = fixture_start, .fini = fixture_stop);

static int describe_difference(void *text, const struct difference *difference)
{
    return buf_printf(text, "%c%s ",
                      !difference->old   ? '+'
                      : !difference->new ? '-'
                                         : '~',
                      difference->where.path);
}

static void expect_diff(const struct tree *old, const struct tree *new, const char *top,
                        const char *expected)
{
    AUTO_BUF struct buf text = {0};
    MUST(diff_trees(old, new, in_project(top), DIFF_CONTENT, describe_difference, &text));
    cr_assert_str_eq(buf_text(&text), expected);
}

Test(diff, every_name_of_a_changed_file_is_found)
{
    AUTO_TREE struct tree tree, old;
    struct inode inode;
    make_tree(&tree);
    file_id id = write_text(&tree, "a/b/one", "1");
    MUST(name_link(&tree, place_at(&tree, "c/two"), id, &inode));
    write_text(&tree, "c/other", "1");
    store_tree(&tree, &old);
    write_text(&tree, "a/b/one", "2");
    expect_diff(&old, &tree, "", "~a/b/one ~c/two ");
    expect_diff(&old, &tree, "c", "~c/two ");
}

Test(diff, rewriting_the_same_bytes_is_no_difference_but_an_attribute_is)
{
    AUTO_TREE struct tree tree, old;
    make_tree(&tree);
    write_text(&tree, "d/file", "same");
    store_tree(&tree, &old);
    MUST(path_remove_all(&tree, place_at(&tree, "d")));
    file_id id = write_text(&tree, "d/file", "same");
    expect_diff(&old, &tree, "", "");
    MUST(xattr_set(&tree, id, "user.a", "", 0, 0));
    expect_diff(&old, &tree, "", "~d/file ");
}

Test(diff, sibling_forks_that_gave_one_number_to_two_files_are_compared_by_path)
{
    AUTO_TREE struct tree base, left, right;
    make_tree(&base);
    store_tree(&base, &left);
    store_tree(&base, &right);
    cr_assert_eq(write_text(&left, "d/x", "1"), write_text(&right, "d/y", "1"));
    expect_diff(&left, &right, "", "-d/x +d/y ");
}

static int64_t mtime_of(const struct tree *tree, const char *path)
{
    struct timespec time = inode_at(tree, path).mtime;
    return time.tv_sec * 1000000000 + time.tv_nsec;
}

Test(diff, a_graft_stamps_the_present_in_the_order_of_the_source)
{
    AUTO_TREE struct tree tree, source;
    make_tree(&tree);
    write_text(&tree, "d/z.o", "stale");
    write_text(&tree, "d/a.c", "edited");
    write_text(&tree, "d/same", "same");
    store_tree(&tree, &source);
    write_text(&tree, "d/a.c", "later");
    write_text(&tree, "d/z.o", "later");
    write_text(&tree, "outside", "later");

    AUTO_GRAFT struct graft graft = {.tree = &tree, .source = &source};
    MUST(graft_subtree(&graft, in_project("d")));
    MUST(graft_finish(&graft));
    expect_diff(&source, &tree, "", "+outside ");
    cr_assert_geq(mtime_of(&tree, "d/z.o"), mtime_of(&tree, "outside"));
    cr_assert_gt(mtime_of(&tree, "d/a.c"), mtime_of(&tree, "d/z.o"));
    cr_assert_eq(mtime_of(&tree, "d/same"), mtime_of(&source, "d/same"));
}

Test(diff, a_graft_keeps_links_among_its_paths_and_touches_no_other_name)
{
    AUTO_TREE struct tree tree, source;
    struct inode inode;
    make_tree(&tree);
    file_id id = write_text(&tree, "d/one", "old");
    MUST(name_link(&tree, place_at(&tree, "d/two"), id, &inode));
    MUST(name_link(&tree, place_at(&tree, "outside"), id, &inode));
    store_tree(&tree, &source);
    write_text(&tree, "outside", "new");

    AUTO_GRAFT struct graft graft = {.tree = &tree, .source = &source};
    MUST(graft_subtree(&graft, in_project("d")));
    cr_assert(has_text(&tree, "d/two", "old"));
    cr_assert(has_text(&tree, "outside", "new"));
    cr_assert_eq(inode_at(&tree, "d/one").id, inode_at(&tree, "d/two").id);
}

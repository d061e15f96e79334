/* What a comparison with a plain directory cannot show: costs, orphans and rollback. */
#include "fs/tree/extent.h"
#include "fs/tree/file.h"
#include "fs/tree/readahead.h"
#include "fs/tree/twins.h"
#include "fs/tree/xattr.h"
#include "tests/unit/fixture.h"

#include <fcntl.h>
#include <stdio.h>

TestSuite(files, .init = fixture_start, .fini = fixture_stop);

#define TERABYTE (UINT64_C(1) << 40)

static file_id make_large_file(struct tree *tree)
{
    static char bytes[4 * MIB];
    fill_random(bytes, sizeof(bytes));
    file_id id = write_text(tree, "large", "");
    MUST(file_write(tree, id, 0, bytes, sizeof(bytes)));
    AUTO_TREE struct tree stored;
    store_tree(tree, &stored);
    return id;
}

Test(files, a_small_overwrite_or_a_shared_copy_holds_no_copy_of_the_data)
{
    AUTO_TREE struct tree tree;
    make_tree(&tree);
    file_id large = make_large_file(&tree);
    MUST(file_write(&tree, large, MIB + 100, "patch", 5));
    MUST(file_share(&tree, write_text(&tree, "copy", ""), 0,
                    &(struct file_range){&tree, large, 0, UINT64_MAX}));
    cr_assert_lt(fixture.pool->in_memory, OBJECT_MAX);
    struct inode a = inode_at(&tree, "large"), b = inode_at(&tree, "copy");
    cr_assert_eq(file_same_content(&tree, &a, &tree, &b), 1);
}

Test(files, a_sparse_terabyte_costs_what_is_written)
{
    AUTO_TREE struct tree tree;
    make_tree(&tree);
    file_id id = write_text(&tree, "sparse", "start");
    MUST(file_write(&tree, id, TERABYTE, "end", 3));
    uint64_t at;
    MUST(file_seek(&tree, id, 0, SEEK_HOLE, &at));
    cr_assert_eq(at, 5);
    MUST(file_seek(&tree, id, 5, SEEK_DATA, &at));
    cr_assert_eq(at, TERABYTE);
    cr_assert_eq(inode_at(&tree, "sparse").allocated, 8);
    MUST(file_truncate(&tree, id, 2));
    cr_assert_eq(inode_at(&tree, "sparse").allocated, 2);
    cr_assert_eq(file_write(&tree, id, FILE_SIZE_LIMIT, "x", 1), -EFBIG);
}

Test(files, many_small_synced_appends_do_not_fragment_without_bound)
{
    AUTO_TREE struct tree tree;
    make_tree(&tree);
    file_id id = write_text(&tree, "log", "");
    char expected[201] = {0};
    for (unsigned i = 0; i < 200; i++) {
        expected[i] = (char)('a' + i % 26);
        MUST(file_write(&tree, id, i, &expected[i], 1));
        AUTO_TREE struct tree stored;
        store_tree(&tree, &stored);
    }
    AUTO_WINDOW struct window window = {0};
    MUST(window_load(&tree, id, 0, &window));
    cr_assert(has_text(&tree, "log", expected));
}

Test(files, an_orphan_stays_usable_and_is_in_no_snapshot)
{
    AUTO_TREE struct tree tree, stored;
    make_tree(&tree);
    file_id id = write_text(&tree, "file", "data");
    MUST(xattr_set(&tree, id, "user.a", "b", 1, 0));
    struct orphan orphan = {0};
    MUST(name_remove(&tree, place_at(&tree, "file"), false, &orphan));
    cr_assert_eq(orphan.was, id);
    MUST(file_write(&tree, orphan.now, 4, "!", 1));
    store_tree(&tree, &stored);

    char content[8] = {0};
    struct inode inode;
    AUTO_BUF struct buf value = {0};
    MUST(file_read(&tree, orphan.now, 0, content, sizeof(content)));
    MUST(xattr_get(&tree, orphan.now, "user.a", &value));
    cr_assert_str_eq(content, "data!");
    cr_assert_str_eq(value.data, "b");
    cr_assert_eq(inode_get(&stored, id, &inode), -ENOENT);
    cr_assert_eq(inode_get(&stored, orphan.now, &inode), -ENOENT);
    MUST(inode_purge(&tree, orphan.now));
    cr_assert(ref_is_null(&tree.areas[AREA_LIMBO].root));
}

static int change_then_fail(struct tree *tree)
{
    write_text(tree, "kept", "changed");
    write_text(tree, "new", "added");
    return -EIO;
}

Test(files, a_failed_transaction_changes_nothing)
{
    AUTO_TREE struct tree tree;
    make_tree(&tree);
    write_text(&tree, "kept", "original");
    cr_assert_eq(TRANSACTION(&tree, change_then_fail(&tree)), -EIO);
    cr_assert(has_text(&tree, "kept", "original"));
    cr_assert_eq(inode_at(&tree, "").size, 1);
}

Test(files, numbers_are_not_reused_after_going_back)
{
    AUTO_TREE struct tree tree;
    make_tree(&tree);
    struct tree_state empty;
    MUST(tree_seal(&tree, &empty));
    file_id first = write_text(&tree, "a", "");
    tree_reset(&tree, &empty);
    cr_assert_gt(write_text(&tree, "a", ""), first);
}

static file_id link_into_home(struct tree *tree, file_id id)
{
    struct inode twin;
    MUST(inode_make_root(tree, AREA_HOME, 0700));
    MUST(name_link(tree, (struct place){area_root(AREA_HOME), "twin"}, id, &twin));
    return twin.id;
}

Test(files, twins_hold_the_same_bytes_after_any_change_to_either)
{
    AUTO_TREE struct tree tree;
    make_tree(&tree);
    file_id first = write_text(&tree, "a", "text"), ids[] = {first, link_into_home(&tree, first)};
    seed_random(1);
    for (unsigned i = 0; i < rounds(400); i++) {
        char bytes[5000];
        file_id id = ids[below(2)];
        uint64_t offset = below(3) * OBJECT_MAX + below(OBJECT_MAX), length = below(sizeof(bytes));
        fill_random(bytes, length);
        uint64_t kind = below(20);
        MUST(kind == 0   ? file_truncate(&tree, id, offset)
             : kind == 1 ? file_allocate(&tree, id, FALLOC_FL_PUNCH_HOLE, offset, 20 * length)
             : kind == 2 ? file_share(&tree, id, offset, &(struct file_range){&tree, id, 0, length})
             : kind == 3 ? xattr_set(&tree, id, "user.a", bytes, length, 0)
                         : file_write(&tree, id, offset, bytes, length));
        struct inode a, b;
        MUST(inode_get(&tree, ids[0], &a) ?: inode_get(&tree, ids[1], &b));
        CHECK(diff_alike(&tree, &a, &tree, &b) == 1, "after change %u", i);
        CHECK(is_one_file(&tree, ids[0], ids[1]) == 1, "after change %u", i);
    }
}

Test(files, a_twin_that_an_earlier_build_changed_alone_is_another_file)
{
    AUTO_TREE struct tree tree;
    make_tree(&tree);
    file_id id = write_text(&tree, "a", "text"), twin = link_into_home(&tree, id);
    struct inode inode = inode_at(&tree, "a");
    inode.ctime.tv_sec++;
    MUST(inode_put_alone(&tree, &inode));
    MUST(file_write(&tree, twin, 0, "else", 4));
    cr_assert(has_text(&tree, "a", "text"));
    struct place second = {area_root(AREA_HOME), "second"};
    cr_assert_eq(name_link(&tree, second, id, &inode), -EXDEV);
    cr_assert_eq(name_rename(&tree, place_at(&tree, "a"), second, 0, NULL), -EXDEV);
    cr_assert(has_text(&tree, "a", "text"));
}

Test(files, symlinks_are_followed_within_the_area_only)
{
    static const struct {
        const char *target, *resolved;
        int result;
    } cases[] = {{"../b/file", "b/file", 0},
                 {"../missing/x", "missing/x", 0},
                 {"../../x", NULL, -EXDEV},
                 {"/etc", NULL, -EXDEV},
                 {"link", NULL, -ELOOP}};
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        AUTO_TREE struct tree tree;
        AUTO_BUF struct buf path = {0};
        struct inode inode;
        make_tree(&tree);
        write_text(&tree, "b/file", "");
        MUST(name_create(&tree, place_at(&tree, "a/link"),
                         &(struct new_file){.mode = S_IFLNK, .target = cases[i].target}, &inode));
        cr_assert_eq(path_follow(&tree, in_project("a/link"), &path), cases[i].result, "%s",
                     cases[i].target);
        if (cases[i].resolved)
            cr_assert_str_eq(path.data, cases[i].resolved);
    }
}

Test(files, ownership_follows_the_stores_user)
{
    AUTO_TREE struct tree tree;
    make_tree(&tree);
    struct inode other;
    write_text(&tree, "own", "");
    MUST(name_create(&tree, place_at(&tree, "other"),
                     &(struct new_file){.mode = S_IFREG, .uid = 77, .gid = 78}, &other));
    fixture.pool->uid = fixture.pool->gid = 4000;
    cr_assert_eq(inode_at(&tree, "own").uid, 4000);
    cr_assert_eq(inode_at(&tree, "own").gid, 4000);
    cr_assert_eq(inode_at(&tree, "other").uid, 77);
}

Test(files, growth_counts_what_is_added_and_goes_back_with_it)
{
    AUTO_TREE struct tree grown;
    make_tree(&grown);
    write_text(&grown, "file", "");
    int64_t entry = grown.growth;
    cr_assert_gt(entry, 0);
    file_id id = write_text(&grown, "file", "12345");
    MUST(file_write(&grown, id, 3, "4567", 4));
    cr_assert_eq(grown.growth, entry + 7);
    struct orphan orphan = {0};
    MUST(name_remove(&grown, place_at(&grown, "file"), false, &orphan));
    cr_assert_eq(grown.growth, 7);
    MUST(inode_purge(&grown, orphan.now));
    cr_assert_eq(grown.growth, 0);
}

Test(files, prefetched_content_is_used_only_while_the_file_is_the_same)
{
    AUTO_TREE struct tree draft, tree;
    make_tree(&draft);
    file_id first = write_text(&draft, "a", "first");
    write_text(&draft, "empty", "");
    file_id next = write_text(&draft, "d/b", "the next");
    store_tree(&draft, &tree);
    static struct readahead readahead;
    size_t length;
    readahead_advance(&readahead, &tree, first);
    cr_assert_null(readahead_find(&readahead, &tree, first, &length));
    const char *bytes = readahead_find(&readahead, &tree, next, &length);
    cr_assert(bytes && length == 8 && memcmp(bytes, "the next", 8) == 0);

    MUST(file_truncate(&tree, next, 9));
    cr_assert_null(readahead_find(&readahead, &tree, next, &length));
    MUST(file_truncate(&tree, next, 8));
    MUST(file_write(&tree, next, 0, "THE NEXT", 8));
    cr_assert_null(readahead_find(&readahead, &tree, next, &length));
    readahead_advance(&readahead, &tree, first);
    cr_assert_null(readahead_find(&readahead, &tree, next, &length), "it may yet change in place");
}

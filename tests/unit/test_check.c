/* Trees whose objects are all sound, but whose items disagree. */
#include "fs/tree/check.h"
#include "fs/tree/twins.h"
#include "tests/unit/fixture.h"

TestSuite(check, .init = fixture_start, .fini = fixture_stop);

enum {
    UNUSED_SEQUENCE = 1000
};

static int ignore_path(void *context, struct tree_path where)
{
    (void)context;
    (void)where;
    return 0;
}

static bool is_damaged(struct checker *checker, const struct tree *tree)
{
    struct tree_state state;
    MUST(tree_seal(tree, &state));
    return MUST(check_state(checker, &state, ignore_path, NULL));
}

/* It must be found both by a first look and by one at what differs from the sound tree. */
static void expect_damage_from(void (*spoil)(struct tree *tree))
{
    AUTO_TREE struct tree tree;
    make_tree(&tree);
    write_text(&tree, "outer/inner/file", "text");
    write_text(&tree, "other/file", "text");
    AUTO_CHECKER struct checker later = {.pool = fixture.pool}, first = {.pool = fixture.pool};
    cr_assert_not(is_damaged(&later, &tree));
    spoil(&tree);
    cr_assert(is_damaged(&later, &tree));
    cr_assert(is_damaged(&first, &tree));
}

static void count_subdirectory(struct tree *tree, struct inode directory, int step)
{
    directory.size += (uint64_t)step;
    directory.links += (uint32_t)step;
    MUST(inode_put(tree, &directory));
}

/* Names `outer` in `other` too, with no link back. */
static void add_second_name(struct tree *tree)
{
    struct inode outer = inode_at(tree, "outer"), other = inode_at(tree, "other");
    MUST(entry_add(tree, other.id, "again", &outer, UNUSED_SEQUENCE));
    struct key back;
    key_start(&back, outer.id, ITEM_PARENT);
    key_add_number(&back, number_of(other.id));
    key_add_name(&back, "again");
    MUST(btree_delete(BTREE_OF(tree, outer.id), &back));
    count_subdirectory(tree, other, +1);
}

static void add_unlisted_name(struct tree *tree)
{
    add_second_name(tree);
    struct inode other = inode_at(tree, "other");
    struct key listed;
    key_start(&listed, other.id, ITEM_SEQUENCE);
    key_add_number(&listed, UNUSED_SEQUENCE);
    MUST(btree_delete(BTREE_OF(tree, other.id), &listed));
    count_subdirectory(tree, other, -1);
}

static void move_below_itself(struct tree *tree)
{
    struct inode outer = inode_at(tree, "outer"), inner = inode_at(tree, "outer/inner");
    struct entry entry;
    MUST(entry_find(tree, area_root(AREA_PROJECT), "outer", &entry));
    MUST(entry_delete(tree, &entry));
    count_subdirectory(tree, inode_at(tree, ""), -1);
    MUST(entry_add(tree, inner.id, "outer", &outer, UNUSED_SEQUENCE));
    count_subdirectory(tree, inner, +1);
}

Test(check, a_directory_with_two_names_is_damage)
{
    expect_damage_from(add_second_name);
}

Test(check, a_name_that_is_not_listed_is_damage)
{
    expect_damage_from(add_unlisted_name);
}

Test(check, directories_in_a_circle_are_damage)
{
    expect_damage_from(move_below_itself);
}

/* Leaves the inodes of a file in two areas equal, and gives one of them other bytes. */
static void forge_twin(struct tree *tree)
{
    struct inode twin;
    MUST(inode_make_root(tree, AREA_HOME, 0700));
    MUST(name_link(tree, (struct place){area_root(AREA_HOME), "twin"},
                   inode_at(tree, "other/file").id, &twin));
    MUST(items_copy(tree, twin.id, tree, write_text(tree, "forged", "else"),
                    all_items(ITEM_EXTENT)));
}

Test(check, twins_with_different_bytes_are_damage)
{
    expect_damage_from(forge_twin);
}

#include "snapd/remote/inspect.h"

#include "fs/tree/keys.h"

#define NUMBER_LIMIT (UINT64_C(1) << 56) /* leaves the counter far from its end */

/* An inode number at or above the tree's counter would later be given to a second file. */
static bool is_valid_item(const struct item *item, uint64_t next_number)
{
    if (item->key_length < PREFIX_KIND)
        return false;
    uint64_t number = get_be64(item->key);
    uint8_t kind = item->key[PREFIX_NUMBER];
    if (kind == ITEM_SEQUENCE && (item->key_length != PREFIX_KIND + sizeof(number) ||
                                  get_be64(item->key + PREFIX_KIND) == 0 ||
                                  get_be64(item->key + PREFIX_KIND) >= next_number))
        return false;
    return number >= ROOT_NUMBER && number < next_number && kind >= ITEM_INODE &&
           kind <= ITEM_EXTENT && item->linked == (kind == ITEM_XATTR || kind == ITEM_EXTENT);
}

/*
 * The cursor refuses a node at the wrong level, or outside its bounds. check_state() finds an entry
 * by name for each that is listed, and for each link back. With as many of one as of the other, no
 * entry is hidden, and no directory has a second name that would make a walk explode.
 */
static int inspect_area(const struct tree *tree, enum area area, uint64_t next_number)
{
    struct key start = {.length = 0};
    AUTO_CURSOR struct cursor cursor = {0};
    uint64_t counts[ITEM_EXTENT + 1] = {0};
    int r;
    CURSOR_EACH (r, &cursor, &tree->areas[area], &start, 0) {
        if (!is_valid_item(&cursor.item, next_number))
            return -EBADMSG;
        counts[cursor.item.key[PREFIX_NUMBER]]++;
    }
    if (r == 0 &&
        (counts[ITEM_SEQUENCE] != counts[ITEM_NAME] || counts[ITEM_PARENT] != counts[ITEM_NAME]))
        return -EBADMSG;
    struct inode top;
    r = r ?: inode_get(tree, area_root(area), &top);
    return r == -ENOENT || (r == 0 && !S_ISDIR(top.mode)) ? -EBADMSG : r;
}

static int stop_at_first(void *context, struct tree_path where)
{
    (void)context;
    (void)where;
    return 1;
}

int inspect_state(struct checker *checker, const struct tree_state *state)
{
    if (state->next_number >= NUMBER_LIMIT)
        return -EBADMSG;
    STORED_TREE(tree, checker->pool, state);
    for (enum area area = 0; area < AREA_COUNT; area++)
        if (!hash_is_null(&state->roots[area]))
            TRY(inspect_area(&tree, area, state->next_number));
    /* An area is checked whole: a forged change can break an inode that it does not touch. */
    for (enum area area = 0; area < AREA_COUNT; area++)
        if (!hash_equal(&checker->sound.roots[area], &state->roots[area]))
            checker->sound.roots[area] = (struct hash){{0}};
    checker->trusts_objects = true;
    int damaged = check_state(checker, state, stop_at_first, NULL);
    return damaged > 0 ? -EBADMSG : damaged;
}

/* Copying and deleting an inode's items as they are, inside the caller's transaction. */
#pragma once

#include "fs/tree/keys.h"

/* The items of one kind. Of extents, those in the windows that the bytes `from` to `to` touch. */
struct item_span {
    enum item_kind kind;
    uint64_t from, to;
};

static inline struct item_span all_items(enum item_kind kind)
{
    return (struct item_span){kind, 0, UINT64_MAX};
}

int items_copy(struct tree *tree, file_id to, const struct tree *from, file_id id,
               struct item_span span);

/* Gives a copy of an inode all that it holds, but no names or entries. */
int items_copy_content(struct tree *tree, file_id to, const struct tree *from, file_id id);

int items_delete(struct tree *tree, file_id id, struct item_span span);

/* Copies out an item's key. */
int item_key(const struct item *item, struct key *out);

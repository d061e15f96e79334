#include "fs/tree/crossing.h"

#include "fs/tree/twins.h"

struct mover {
    struct tree *tree;
    enum area area;
    struct crossings *moved;
};

/* A directory stays in both areas until its entries have followed it. */
static int move_inode(const struct mover *mover, const struct entry *entry, struct inode *out)
{
    struct tree *tree = mover->tree;
    struct inode inode;
    TRY(inode_get(tree, entry->id, &inode));
    TRY(twin_obtain(tree, &inode, mover->area, out));
    TRY(ARRAY_PUSH(mover->moved, (struct crossing){*entry, mover->area}));
    if (S_ISDIR(inode.mode))
        return 0;
    out->links++;
    TRY(inode_put_alone(tree, out));
    return --inode.links ? inode_put_alone(tree, &inode) : twin_drop(tree, &inode);
}

static int move_entry(void *context, const struct entry *entry)
{
    const struct mover *mover = context;
    struct inode inode;
    TRY(entry_delete(mover->tree, entry));
    TRY(move_inode(mover, entry, &inode));
    return entry_add(mover->tree, id_in_area(entry->directory, mover->area), entry->name, &inode,
                     entry->sequence);
}

/* The list is also the queue of directories, since a tree may be deeper than any stack. */
int crossing_move(struct tree *tree, const struct entry *entry, enum area area,
                  struct crossings *moved)
{
    struct mover mover = {tree, area, moved};
    size_t next = moved->count;
    TRY(move_inode(&mover, entry, &(struct inode){0}));
    for (; next < moved->count; next++) {
        file_id id = moved->items[next].entry.id;
        if (S_ISDIR(moved->items[next].entry.type))
            TRY(entry_list(tree, id, 0, move_entry, &mover) ?: inode_purge(tree, id));
    }
    return 0;
}

/*
 * The kernel lets a process remove or rename a directory that is a mount point in another mount
 * namespace, and that detaches the mount or takes it along. A pin refuses both.
 */
#include "fs/fuse/internal.h"
#include "fs/tree/path.h"

int mount_pin(struct mount *mount, uint64_t owner, struct tree_path directory)
{
    LOCKED_TREE(tree, mount->volume);
    struct inode inode;
    TRY(path_lookup(tree, directory, &inode));
    return S_ISDIR(inode.mode) ? ARRAY_PUSH(&mount->pins, (struct pin){owner, inode.id}) : -ENOTDIR;
}

void mount_unpin(struct mount *mount, uint64_t owner)
{
    LOCKED_TREE(tree, mount->volume);
    for (size_t i = mount->pins.count; i-- > 0;)
        if (mount->pins.items[i].owner == owner)
            ARRAY_REMOVE(&mount->pins, i, 1);
}

int pins_check(const struct mount *mount, const struct tree *tree, struct place place)
{
    struct entry entry;
    if (!mount->pins.count || entry_find(tree, place.directory, place.name, &entry) < 0)
        return 0;
    ARRAY_EACH (pin, &mount->pins)
        if (pin->id == entry.id)
            return -EBUSY;
    return 0;
}

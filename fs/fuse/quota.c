/* A limit on the tree's `growth`. It holds for the kernel's requests, and not for edits. */
#include "fs/fuse/internal.h"

void mount_set_quota(struct mount *mount, int64_t quota)
{
    mount->quota = quota;
}

int quota_check(fuse_req_t request, uint64_t bytes)
{
    struct mount *mount = fuse_req_userdata(request);
    int64_t quota = mount->quota;
    if (!quota || is_self_access(request))
        return 0;
    LOCKED_TREE(tree, mount->volume);
    return tree->growth + (int64_t)bytes > quota ? -ENOSPC : 0;
}

void quota_show(const struct mount *mount, const struct tree *tree, struct statvfs *status)
{
    int64_t quota = mount->quota;
    if (!quota)
        return;
    uint64_t room = tree->growth < quota ? (uint64_t)(quota - tree->growth) : 0;
    status->f_blocks = (uint64_t)quota / status->f_frsize;
    status->f_bavail =
        min_u64(min_u64(status->f_bavail, room / status->f_frsize), status->f_blocks);
    status->f_bfree = status->f_bavail;
}

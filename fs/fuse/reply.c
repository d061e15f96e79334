#include "fs/fuse/internal.h"

void reply_result(fuse_req_t request, int result)
{
    fuse_reply_err(request, result == -EBADMSG ? EIO : -result);
}

void describe(const struct handle *handle, const struct inode *inode, struct stat *out)
{
    inode_to_stat(inode, out);
    out->st_ino = handle->shown;
}

void describe_entry(struct mount *mount, const struct inode *inode, struct fuse_entry_param *out)
{
    const struct handle *handle = handle_take(&mount->handles, inode->id);
    *out = (struct fuse_entry_param){.ino = handle_node_id(&mount->handles, handle),
                                     .attr_timeout = FOREVER,
                                     .entry_timeout = FOREVER};
    describe(handle, inode, &out->attr);
}

bool await_memory(fuse_req_t request)
{
    struct mount *mount = fuse_req_userdata(request);
    if (!volume_is_crowded(mount->volume))
        return true;
    loop_yield(mount);
    int r = volume_make_room(mount->volume);
    if (r < 0)
        reply_result(request, r);
    return r == 0;
}

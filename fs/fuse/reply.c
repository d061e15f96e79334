#include "fs/fuse/handover.h"
#include "fs/fuse/internal.h"
#include "fs/store/reserve.h"

void reply_result(fuse_req_t request, int result)
{
    /* After a write has failed, the kernel may have pages that the tree lacks. */
    if (is_for_lack_of_space(result) || result == -EIO || result == -EBADMSG || result == -ENOMEM)
        mount_keep(fuse_req_userdata(request));
    fuse_reply_err(request, result == -EBADMSG ? EIO : -result);
}

static void describe_with(const struct mount *mount, struct handle *handle,
                          const struct inode *inode, const struct twins *twins, struct stat *out)
{
    if (area_of(inode->id) != AREA_LIMBO)
        handle->shown = birth_serial(&twins->birth, inode->id);
    inode_to_stat(inode, out);
    out->st_uid = owner_shown(mount, ID_USER, inode->uid);
    out->st_gid = owner_shown(mount, ID_GROUP, inode->gid);
    out->st_ino = handle->shown;
    out->st_nlink = twins_links(twins, inode);
}

/* Damage in another area does not keep a file from being used. */
void describe(const struct mount *mount, const struct tree *tree, struct handle *handle,
              const struct inode *inode, struct stat *out)
{
    struct twins twins;
    twins_find(tree, inode->id, &twins);
    describe_with(mount, handle, inode, &twins, out);
}

void describe_entry(struct mount *mount, const struct tree *tree, const struct inode *inode,
                    struct fuse_entry_param *out)
{
    struct twins twins;
    twins_find(tree, inode->id, &twins);
    const struct handle *known = handle_of_twin(&mount->handles, &twins);
    struct handle *handle = handle_take(&mount->handles, known ? known->id : inode->id);
    *out = (struct fuse_entry_param){.ino = handle_node_id(&mount->handles, handle),
                                     .attr_timeout = FOREVER,
                                     .entry_timeout = FOREVER};
    describe_with(mount, handle, inode, &twins, &out->attr);
}

int note_change_to(struct mount *mount, const struct tree *tree, writer_id writer, file_id id,
                   int result)
{
    if (result < 0 || !authors_any(volume_authors(mount->volume)))
        return result;
    struct twins twins;
    twins_find(tree, id, &twins);
    note_effects(mount, writer, (struct write_effects){.changed = id});
    TWINS_EACH (twin, &twins)
        note_effects(mount, writer, (struct write_effects){.changed = twin->id});
    return result;
}

bool await_room(fuse_req_t request, uint64_t bytes)
{
    struct mount *mount = fuse_req_userdata(request);
    int r = quota_check(request, bytes);
    if (r == 0 && volume_is_crowded(mount->volume)) {
        loop_yield(mount);
        r = volume_make_room(mount->volume);
    }
    if (r < 0)
        reply_result(request, r);
    return r == 0;
}

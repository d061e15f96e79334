/*
 * Owners, between the tree and the kernel. A mount on the host shows all of an image's files as the
 * user's own. A private one shows them with the ids of its user namespace.
 */
#include "fs/fuse/internal.h"

static uint32_t own_id(const struct mount *mount, enum id_kind kind)
{
    return kind == ID_USER ? mount->own_uid : mount->own_gid;
}

static struct id_map map_of(const struct mount *mount, enum id_kind kind)
{
    return kind == ID_USER ? mount->users.uids : mount->users.gids;
}

uint32_t owner_shown(const struct mount *mount, enum id_kind kind, uint32_t stored)
{
    if (!mount_is_private(mount))
        return id_on_host(stored, own_id(mount, kind));
    return is_image_id(stored, own_id(mount, kind))
               ? id_map_outer(map_of(mount, kind), stored - IMAGE_IDS)
               : 0;
}

uint32_t owner_stored(const struct mount *mount, enum id_kind kind, uint32_t shown)
{
    return mount_is_private(mount) ? image_id(id_map_inner(map_of(mount, kind), shown)) : shown;
}

uint32_t owner_stored_like(const struct mount *mount, enum id_kind kind, uint32_t shown,
                           uint32_t model)
{
    return owner_shown(mount, kind, model) == shown ? model : owner_stored(mount, kind, shown);
}

/* Among the store's user's own files, the image's USER makes more of those. */
void owner_set_maker(fuse_req_t request, const struct tree *tree, file_id directory,
                     struct new_file *file)
{
    const struct mount *mount = fuse_req_userdata(request);
    const struct fuse_ctx *maker = fuse_req_ctx(request);
    struct inode above;
    file->uid = owner_stored(mount, ID_USER, maker->uid);
    file->gid = owner_stored(mount, ID_GROUP, maker->gid);
    if (!mount_is_private(mount) || inode_get(tree, directory, &above) < 0)
        return;
    if (maker->uid == 0 && above.uid == mount->own_uid)
        file->uid = above.uid;
    if (maker->gid == 0 && above.gid == mount->own_gid)
        file->gid = above.gid;
}

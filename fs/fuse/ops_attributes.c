/* Requests about inodes' attributes, plain and extended. */
#include "fs/fuse/internal.h"
#include "fs/tree/acl.h"
#include "fs/tree/file.h"
#include "fs/tree/xattr.h"

#define MORE_THAN_TIMES \
    (FUSE_SET_ATTR_SIZE | FUSE_SET_ATTR_MODE | FUSE_SET_ATTR_UID | FUSE_SET_ATTR_GID)

static void reply_attributes(fuse_req_t request, const struct tree *tree, struct handle *handle,
                             int result)
{
    struct inode inode;
    struct stat status;
    if (result == 0)
        result = inode_get(tree, handle->id, &inode);
    if (result < 0) {
        reply_result(request, result);
        return;
    }
    describe(fuse_req_userdata(request), tree, handle, &inode, &status);
    fuse_reply_attr(request, &status, FOREVER);
}

static void op_getattr(fuse_req_t request, fuse_ino_t node, struct fuse_file_info *file)
{
    (void)file;
    ENTER(request);
    reply_attributes(request, tree, handle_of(&mount->handles, node), 0);
}

static int set_attributes(const struct mount *mount, struct tree *tree, file_id id,
                          const struct stat *wanted, int which)
{
    if (which & FUSE_SET_ATTR_SIZE)
        TRY(file_truncate(tree, id, (uint64_t)wanted->st_size));
    struct inode inode;
    TRY(inode_get(tree, id, &inode));
    inode.ctime = tree_now(tree, id);
    /* An empty request is chown(-1, -1), or the kernel's notice of a write to a setuid file. */
    if (!which || (which & FUSE_SET_ATTR_KILL_SUID))
        inode_drop_privileges(&inode);
    if (which & FUSE_SET_ATTR_MODE)
        inode.mode = (inode.mode & S_IFMT) | (wanted->st_mode & ALLPERMS);
    if (which & FUSE_SET_ATTR_UID)
        inode.uid = owner_stored_like(mount, ID_USER, wanted->st_uid, inode.uid);
    if (which & FUSE_SET_ATTR_GID)
        inode.gid = owner_stored_like(mount, ID_GROUP, wanted->st_gid, inode.gid);
    if (which & FUSE_SET_ATTR_ATIME)
        inode.atime = which & FUSE_SET_ATTR_ATIME_NOW ? inode.ctime : wanted->st_atim;
    if (which & FUSE_SET_ATTR_MTIME)
        inode.mtime = which & FUSE_SET_ATTR_MTIME_NOW ? inode.ctime : wanted->st_mtim;
    return inode_put(tree, &inode);
}

static void op_setattr(fuse_req_t request, fuse_ino_t node, struct stat *wanted, int which,
                       struct fuse_file_info *file)
{
    (void)file;
    ENTER_TO_CHANGE(request);
    struct handle *handle = handle_of(&mount->handles, node);
    if ((which & FUSE_SET_ATTR_SIZE) && wanted->st_size > 0) { /* an empty file has no pages */
        flush_note_held(mount, handle->id);
        writers_note_sizing(request, writer, handle->id);
    }
    int r = 0;
    /* Without a size there is one item to change, and a transaction would copy its nodes. */
    if (!is_self_access(request))
        r = which & FUSE_SET_ATTR_SIZE
                ? TRANSACTION(tree, set_attributes(mount, tree, handle->id, wanted, which))
                : set_attributes(mount, tree, handle->id, wanted, which);
    if (!is_self_access(request) && (which & MORE_THAN_TIMES))
        note_change_to(mount, tree, writer, handle->id, r);
    reply_attributes(request, tree, handle, r);
}

static void op_statfs(fuse_req_t request, fuse_ino_t node)
{
    (void)node;
    ENTER(request);
    if (is_self_access(request))
        mount->self_thread_recognised = true;
    struct statvfs status;
    int r = store_statvfs(tree->pool->store, &status);
    if (r < 0) {
        reply_result(request, r);
        return;
    }
    quota_show(mount, tree, &status);
    /* Inodes cost only space. A count of zero would make installers give up. */
    status.f_ffree = status.f_favail = status.f_bavail * (status.f_frsize / 128);
    status.f_files = status.f_ffree + tree->next_number;
    status.f_namemax = NAME_LIMIT;
    fuse_reply_statfs(request, &status);
}

static int check_namespace(const char *name)
{
    static const char *const kept[] = {"user.", "trusted.", "security."};
    for (size_t i = 0; i < COUNT_OF(kept); i++)
        if (starts_with(name, kept[i]))
            return name[strlen(kept[i])] ? 0 : -EINVAL;
    return is_acl(name) ? 0 : -EOPNOTSUPP;
}

static void reply_sized(fuse_req_t request, int result, const struct buf *value, size_t room)
{
    if (result < 0)
        reply_result(request, result);
    else if (room == 0)
        fuse_reply_xattr(request, value->length);
    else if (value->length > room)
        reply_result(request, -ERANGE);
    else
        fuse_reply_buf(request, value->data, value->length);
}

static uint32_t show_id(const void *mount, enum id_kind kind, uint32_t id)
{
    return owner_shown(mount, kind, id);
}

static uint32_t store_id(const void *mount, enum id_kind kind, uint32_t id)
{
    return owner_stored(mount, kind, id);
}

static int set_acl(const struct mount *mount, struct tree *tree, file_id id, const char *name,
                   const char *value, size_t length)
{
    AUTO_BUF struct buf stored = {0};
    TRY(buf_add(&stored, value, length));
    acl_convert_ids(&stored, store_id, mount);
    return acl_set(tree, id, name, stored.data, stored.length);
}

static void op_getxattr(fuse_req_t request, fuse_ino_t node, const char *name, size_t room)
{
    ENTER(request);
    AUTO_BUF struct buf value = {0};
    int r = check_namespace(name) ?: acl_or_xattr_get(tree, id_of(mount, node), name, &value);
    if (r == 0 && is_acl(name))
        acl_convert_ids(&value, show_id, mount);
    reply_sized(request, r, &value, room);
}

/* The tree also holds attributes of snapfs's own, which getxattr() would refuse. */
static int list_visible(const struct tree *tree, file_id id, struct buf *out)
{
    AUTO_BUF struct buf all = {0};
    TRY(xattr_list(tree, id, &all));
    for (size_t at = 0; at < all.length; at += strlen(all.data + at) + 1)
        if (check_namespace(all.data + at) == 0)
            TRY(buf_add_string(out, all.data + at));
    return 0;
}

static void op_listxattr(fuse_req_t request, fuse_ino_t node, size_t room)
{
    ENTER(request);
    AUTO_BUF struct buf names = {0};
    reply_sized(request, list_visible(tree, id_of(mount, node), &names), &names, room);
}

static void op_setxattr(fuse_req_t request, fuse_ino_t node, const char *name, const char *value,
                        size_t length, int flags)
{
    if (!await_room(request, length))
        return;
    ENTER_TO_CHANGE(request);
    file_id id = id_of(mount, node);
    int r = is_acl(name) ? set_acl(mount, tree, id, name, value, length) : check_namespace(name) ?: xattr_set(tree, id, name, value, length, flags);
    reply_result(request, note_change_to(mount, tree, writer, id, r));
}

static void op_removexattr(fuse_req_t request, fuse_ino_t node, const char *name)
{
    ENTER_TO_CHANGE(request);
    file_id id = id_of(mount, node);
    int r = check_namespace(name) ?: xattr_remove(tree, id, name);
    note_change_to(mount, tree, writer, id, r);
    reply_result(request, r == -ENODATA && is_acl(name) ? 0 : r);
}

void ops_add_attributes(struct fuse_lowlevel_ops *ops)
{
    ops->getattr = op_getattr;
    ops->setattr = op_setattr;
    ops->statfs = op_statfs;
    ops->getxattr = op_getxattr;
    ops->listxattr = op_listxattr;
    ops->setxattr = op_setxattr;
    ops->removexattr = op_removexattr;
}

#include "fs/tree/acl.h"

#include "fs/tree/xattr.h"

#include <linux/posix_acl.h>
#include <linux/posix_acl_xattr.h>

enum {
    HEADER_SIZE = sizeof(struct posix_acl_xattr_header),
    ENTRY_SIZE = sizeof(struct posix_acl_xattr_entry),
    AT_PERMISSIONS = 2,
    AT_ID = 4,

    CLASSES = 3, /* of a mode, from its lowest bits: others, group, owner */
    CLASS_BITS = 3,
};

struct acl {
    struct buf bytes;
    char *classes[CLASSES]; /* the entries that stand for those */
};

static void acl_release(struct acl *acl)
{
    buf_free(&acl->bytes);
}

#define AUTO_ACL AUTO(acl_release)

/* The mask, if there is one, follows the owning group's entry and takes its place in the mode. */
static int find_classes(struct acl *acl)
{
    const struct buf *bytes = &acl->bytes;
    if (bytes->length < HEADER_SIZE || (bytes->length - HEADER_SIZE) % ENTRY_SIZE ||
        get_le32(bytes->data) != POSIX_ACL_XATTR_VERSION)
        return -EINVAL;
    for (char *at = bytes->data + HEADER_SIZE; at < bytes->data + bytes->length; at += ENTRY_SIZE) {
        uint16_t tag = get_le16(at);
        if (tag != ACL_USER && tag != ACL_GROUP)
            acl->classes[tag == ACL_OTHER ? 0 : tag == ACL_USER_OBJ ? 2 : 1] = at;
    }
    return acl->classes[0] && acl->classes[1] && acl->classes[2] ? 0 : -EINVAL;
}

void acl_convert_ids(const struct buf *value,
                     uint32_t (*convert)(const void *context, enum id_kind kind, uint32_t id),
                     const void *context)
{
    for (size_t offset = HEADER_SIZE; offset + ENTRY_SIZE <= value->length; offset += ENTRY_SIZE) {
        char *at = value->data + offset;
        if (get_le16(at) == ACL_USER || get_le16(at) == ACL_GROUP)
            put_le32(at + AT_ID, convert(context, get_le16(at) == ACL_USER ? ID_USER : ID_GROUP,
                                         get_le32(at + AT_ID)));
    }
}

static uint32_t encode_id(const void *context, enum id_kind kind, uint32_t id)
{
    const struct pool *pool = context;
    return owner_encode(id, kind == ID_USER ? pool->uid : pool->gid);
}

static uint32_t decode_id(const void *context, enum id_kind kind, uint32_t id)
{
    const struct pool *pool = context;
    return owner_decode(id, kind == ID_USER ? pool->uid : pool->gid);
}

static mode_t get_permissions(const struct acl *acl)
{
    mode_t mode = 0;
    for (unsigned i = 0; i < CLASSES; i++)
        mode |= (mode_t)(get_le16(acl->classes[i] + AT_PERMISSIONS) & S_IRWXO) << i * CLASS_BITS;
    return mode;
}

static void set_permissions(struct acl *acl, mode_t mode)
{
    for (unsigned i = 0; i < CLASSES; i++)
        put_le16(acl->classes[i] + AT_PERMISSIONS, mode >> i * CLASS_BITS & S_IRWXO);
}

static bool says_more_than_a_mode(const struct acl *acl)
{
    return acl->bytes.length > HEADER_SIZE + CLASSES * ENTRY_SIZE;
}

static int load(const struct tree *tree, file_id id, const char *name, struct acl *out)
{
    TRY(xattr_get(tree, id, name, &out->bytes));
    return find_classes(out) < 0 ? -EBADMSG : 0;
}

int acl_or_xattr_get(const struct tree *tree, file_id id, const char *name, struct buf *out)
{
    if (!is_acl(name))
        return xattr_get(tree, id, name, out);
    AUTO_ACL struct acl acl = {0};
    struct inode inode;
    TRY(load(tree, id, name, &acl) ?: inode_get(tree, id, &inode));
    if (strcmp(name, ACL_ACCESS) == 0)
        set_permissions(&acl, inode.mode);
    acl_convert_ids(&acl.bytes, decode_id, tree->pool);
    return buf_add(out, acl.bytes.data, acl.bytes.length);
}

static int set_access(struct tree *tree, file_id id, struct acl *acl)
{
    struct inode inode;
    TRY(inode_get(tree, id, &inode));
    inode.mode = (inode.mode & ~(mode_t)ACCESSPERMS) | get_permissions(acl);
    inode.ctime = tree_now(tree, id);
    TRY(inode_put(tree, &inode));
    set_permissions(acl, 0);
    if (says_more_than_a_mode(acl))
        return xattr_set(tree, id, ACL_ACCESS, acl->bytes.data, acl->bytes.length, 0);
    int r = xattr_remove(tree, id, ACL_ACCESS);
    return r == -ENODATA ? 0 : r;
}

int acl_set(struct tree *tree, file_id id, const char *name, const void *value, size_t length)
{
    AUTO_ACL struct acl acl = {0};
    TRY(buf_add(&acl.bytes, value, length) ?: find_classes(&acl));
    acl_convert_ids(&acl.bytes, encode_id, tree->pool);
    return strcmp(name, ACL_ACCESS) == 0 ? TRANSACTION(tree, set_access(tree, id, &acl))
                                         : xattr_set(tree, id, name, acl.bytes.data, length, 0);
}

int acl_inherit(struct tree *tree, file_id directory, struct inode *inode, mode_t umask)
{
    AUTO_ACL struct acl acl = {0};
    int r = load(tree, directory, ACL_DEFAULT, &acl);
    if (r < 0) {
        inode->mode &= ~(umask & ACCESSPERMS);
        return r == -ENODATA ? 0 : r;
    }
    if (S_ISDIR(inode->mode))
        TRY(xattr_add(tree, inode->id, ACL_DEFAULT, &acl.bytes));
    inode->mode &= ~(mode_t)ACCESSPERMS | get_permissions(&acl);
    set_permissions(&acl, 0);
    return says_more_than_a_mode(&acl) ? xattr_add(tree, inode->id, ACL_ACCESS, &acl.bytes) : 0;
}

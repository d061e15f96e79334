/*
 * POSIX access control lists, which the kernel enforces. Values are in the form of its attributes.
 *
 * What an access list shares with the mode is stored in the mode alone. So whatever sets a mode, be
 * it chmod() or a patch, leaves the two in agreement.
 */
#pragma once

#include "fs/tree/image_ids.h"
#include "fs/tree/inode.h"

#define ACL_ACCESS "system.posix_acl_access"
#define ACL_DEFAULT "system.posix_acl_default"

static inline bool is_acl(const char *name)
{
    return strcmp(name, ACL_ACCESS) == 0 || strcmp(name, ACL_DEFAULT) == 0;
}

/* Replaces each id that a value names. */
void acl_convert_ids(const struct buf *value,
                     uint32_t (*convert)(const void *context, enum id_kind kind, uint32_t id),
                     const void *context);

/* Appends the value of any attribute, or returns -ENODATA. */
int acl_or_xattr_get(const struct tree *tree, file_id id, const char *name, struct buf *out);

/* An access list also sets the mode, and is not kept if the mode says it all. */
int acl_set(struct tree *tree, file_id id, const char *name, const void *value, size_t length);

/*
 * Gives a new file its permissions, in the caller's transaction: what its directory's default list
 * leaves of its mode, or without one, what `umask` does. The caller stores the inode.
 */
int acl_inherit(struct tree *tree, file_id directory, struct inode *inode, mode_t umask);

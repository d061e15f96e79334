#pragma once

#include "fs/tree/tree.h"

#include <sys/stat.h>

struct inode {
    file_id id;
    uint64_t generation; /* with `id`, tells one file from another across forks */
    mode_t mode;
    uid_t uid;
    gid_t gid;
    uint32_t links;     /* within its area */
    uint64_t size;      /* for a directory, the count of its entries */
    uint64_t allocated; /* the bytes that are not in holes */
    uint64_t device;
    struct timespec atime, mtime, ctime;
};

/* Enough of an inode to identify it and to read its content, for lists of very many files. */
struct inode_summary {
    file_id id;
    uint64_t generation, size;
    mode_t mode;
};

static inline struct inode_summary inode_summarize(const struct inode *inode)
{
    return (struct inode_summary){inode->id, inode->generation, inode->size, inode->mode};
}

/* Points to an inode with those fields alone, which lasts until the end of the block. */
#define INODE_OF(summary)                                      \
    (&(const struct inode){.id = (summary).id,                 \
                           .generation = (summary).generation, \
                           .size = (summary).size,             \
                           .mode = (summary).mode})

enum {
    INODE_SIZE = 84
};

/* Leaves offsets room to be added. Beyond it, -EFBIG. */
#define FILE_SIZE_LIMIT (UINT64_C(1) << 60)

int inode_get(const struct tree *tree, file_id id, struct inode *out);

/* The first also changes the file's twins (twins.h). */
int inode_put(struct tree *tree, const struct inode *inode);
int inode_put_alone(struct tree *tree, const struct inode *inode);

void inode_encode(const struct pool *pool, const struct inode *inode, uint8_t *out);
void inode_decode(const struct pool *pool, file_id id, const uint8_t *bytes, struct inode *out);
void inode_to_stat(const struct inode *inode, struct stat *out);

/* 0 stands for the store's own user or group, so a snapshot can move to another account. */
uint32_t owner_encode(uint32_t id, uint32_t own);
uint32_t owner_decode(uint32_t stored, uint32_t own);

/* Sets mtime and ctime to the present. */
void inode_touch(const struct tree *tree, struct inode *inode);

/* Clears the bits that make a program run as its owner, as a write or a chown() does. */
void inode_drop_privileges(struct inode *inode);

static inline bool inode_is_same(const struct inode *a, const struct inode *b)
{
    return a->id == b->id && a->generation == b->generation;
}

/* Gives an empty area its root directory. */
int inode_make_root(struct tree *tree, enum area area, mode_t permissions);

/* Deletes an inode with all its items. Its names are the caller's business. */
int inode_purge(struct tree *tree, file_id id);

/* Copies an inode of `from` into limbo, with its data and attributes but no names or entries. */
int inode_orphan(struct tree *tree, const struct tree *from, file_id id, file_id *orphan);

/* Visits each item in which two trees' areas differ. `name` is set for a directory entry. */
struct item_change {
    file_id id;
    enum {
        CHANGED_INODE,
        CHANGED_ENTRY,
        CHANGED_DATA,
        CHANGED_OTHER
    } what;
    const char *name;
};

int tree_compare(const struct tree *old, const struct tree *new, enum area area,
                 int (*visit)(void *context, const struct item_change *change), void *context);

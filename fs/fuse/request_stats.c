#include "fs/fuse/request_stats.h"

#include "fs/base/cleanup.h"

#include <linux/fuse.h>
#include <stdatomic.h>

enum {
    OTHER = 0 /* is no opcode */
};

static const char *const kinds[] = {
    [OTHER] = "other",
    [FUSE_LOOKUP] = "lookup",
    [FUSE_FORGET] = "forget",
    [FUSE_BATCH_FORGET] = "batch_forget",
    [FUSE_GETATTR] = "getattr",
    [FUSE_SETATTR] = "setattr",
    [FUSE_READLINK] = "readlink",
    [FUSE_SYMLINK] = "symlink",
    [FUSE_MKNOD] = "mknod",
    [FUSE_MKDIR] = "mkdir",
    [FUSE_UNLINK] = "unlink",
    [FUSE_RMDIR] = "rmdir",
    [FUSE_RENAME] = "rename",
    [FUSE_RENAME2] = "rename2",
    [FUSE_LINK] = "link",
    [FUSE_READ] = "read",
    [FUSE_WRITE] = "write",
    [FUSE_STATFS] = "statfs",
    [FUSE_FSYNC] = "fsync",
    [FUSE_FSYNCDIR] = "fsyncdir",
    [FUSE_SETXATTR] = "setxattr",
    [FUSE_GETXATTR] = "getxattr",
    [FUSE_LISTXATTR] = "listxattr",
    [FUSE_REMOVEXATTR] = "removexattr",
    [FUSE_FALLOCATE] = "fallocate",
    [FUSE_READDIRPLUS] = "readdirplus",
    [FUSE_LSEEK] = "lseek",
    [FUSE_COPY_FILE_RANGE] = "copy_file_range",
    [FUSE_IOCTL] = "ioctl",
    [OPCODE_TMPFILE] = "tmpfile",
    [OPCODE_STATX] = "statx",
};

static _Atomic uint64_t counts[COUNT_OF(kinds)];

void request_stats_add(uint32_t opcode)
{
    atomic_fetch_add_explicit(&counts[opcode < COUNT_OF(kinds) && kinds[opcode] ? opcode : OTHER],
                              1, memory_order_relaxed);
}

int request_stats_each(int (*visit)(void *context, const char *kind, uint64_t count), void *context)
{
    for (size_t i = 0; i < COUNT_OF(kinds); i++)
        TRY(counts[i] ? visit(context, kinds[i], counts[i]) : 0);
    return 0;
}

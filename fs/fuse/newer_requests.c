/*
 * Requests that libfuse learned after 3.14, the oldest that snapfs is built with. They are taken
 * before it sees them, so they work with every version.
 */
#include "fs/base/clock.h"
#include "fs/base/io.h"
#include "fs/fuse/internal.h"
#include "fs/fuse/request_stats.h"

#include <linux/fuse.h>
#include <sys/sysmacros.h>

/* The kernel's fuse_statx has the layout of a statx. */
struct statx_answer {
    struct fuse_out_header header;
    uint64_t valid_seconds;
    uint32_t valid_nanoseconds, flags;
    uint64_t spare[2];
    struct statx status;
};

static struct statx_timestamp timestamp(struct timespec time)
{
    return (struct statx_timestamp){.tv_sec = time.tv_sec, .tv_nsec = (uint32_t)time.tv_nsec};
}

static int describe_fully(const struct mount *mount, const struct tree *tree, struct handle *handle,
                          struct statx *out)
{
    struct inode inode;
    struct birth birth;
    struct stat status;
    TRY(inode_get(tree, handle->id, &inode));
    TRY(birth_get(tree, handle->id, &birth));
    describe(mount, tree, handle, &inode, &status);
    handle->told_birth = true;
    *out = (struct statx){.stx_mask = STATX_BASIC_STATS | (birth.time ? STATX_BTIME : 0),
                          .stx_blksize = (uint32_t)status.st_blksize,
                          .stx_nlink = (uint32_t)status.st_nlink,
                          .stx_uid = status.st_uid,
                          .stx_gid = status.st_gid,
                          .stx_mode = (uint16_t)status.st_mode,
                          .stx_ino = status.st_ino,
                          .stx_size = (uint64_t)status.st_size,
                          .stx_blocks = (uint64_t)status.st_blocks,
                          .stx_atime = timestamp(status.st_atim),
                          .stx_btime = timestamp(clock_timespec(birth.time)),
                          .stx_ctime = timestamp(status.st_ctim),
                          .stx_mtime = timestamp(status.st_mtim),
                          .stx_rdev_major = major(status.st_rdev),
                          .stx_rdev_minor = minor(status.st_rdev)};
    return 0;
}

static void answer_statx(struct mount *mount, const struct fuse_in_header *request)
{
    LOCKED_TREE(tree, mount->volume);
    struct statx_answer answer = {.valid_seconds = (uint64_t)FOREVER};
    int r =
        describe_fully(mount, tree, handle_of(&mount->handles, request->nodeid), &answer.status);
    answer.header = (struct fuse_out_header){r < 0 ? sizeof(answer.header) : sizeof(answer),
                                             r == -EBADMSG ? -EIO : r, request->unique};
    write_all(mount->fd, &answer, answer.header.len); /* it fails if nobody waits any more */
}

bool take_newer_request(struct mount *mount, void *request)
{
    struct fuse_in_header *header = request;
    if (header->opcode == OPCODE_TMPFILE) /* a creation in all but its name, which is "/" */
        header->opcode = FUSE_CREATE;
    if (header->opcode != OPCODE_STATX)
        return false;
    answer_statx(mount, header);
    return true;
}

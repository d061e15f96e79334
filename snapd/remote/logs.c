#include "snapd/remote/logs.h"

#include "fs/base/io.h"
#include "fs/transfer/transfer.h"
#include "fs/tree/extent.h"
#include "fs/tree/file.h"
#include "snapd/runs/transcript.h"

#include <fcntl.h>
#include <sys/statvfs.h>

#define STREAM_LIMIT (1040 * MIB)    /* above the most that a run keeps of one */
#define SPARSE_LIMIT (MIB * MIB * 8) /* for those of which only the head and the tail are read */

/* Each limit is somewhat above what its writer keeps. The transcript's streams come first. */
static const struct part_of_log {
    const char *name;
    uint64_t size_limit, data_limit;
} parts[] = {
    {"out", SPARSE_LIMIT, STREAM_LIMIT},
    {"err", SPARSE_LIMIT, STREAM_LIMIT},
    {"order", SPARSE_LIMIT, 4 * MIB},
    {"in", STREAM_LIMIT, STREAM_LIMIT},
    {"tape", 272 * MIB, 272 * MIB},
    {"stamps", 64 * MIB, 64 * MIB},
    {REPLIES_SUFFIX, STREAM_LIMIT, STREAM_LIMIT},
};

static int make_top(struct volume *volume)
{
    LOCKED_TREE(tree, volume);
    return inode_make_root(tree, AREA_PROJECT, 0700);
}

/* A replay says so if it misses a part that was too large. */
int logs_to_tree(const struct caller *caller, struct run_record *record,
                 const struct masking *masking, struct volume *volume, struct tree_state *out)
{
    int masked =
        TRY(make_top(volume) ?: masked_logs_write(caller->daemon, record, masking, volume));
    char *none[] = {NULL};
    for (size_t i = masked ? STREAMS : 0; i < COUNT_OF(parts); i++) {
        if (masking->omits_replies && strcmp(parts[i].name, REPLIES_SUFFIX) == 0)
            continue;
        AUTO_BUF struct buf path = {0};
        TRY(buf_printf(&path, "%s/logs/r%lld.%s", caller->daemon->path, record->number,
                       parts[i].name));
        struct stat status;
        if (stat(path.data, &status) == 0 && (uint64_t)status.st_size <= parts[i].size_limit)
            TRY(transfer_import_at(volume, &(struct import){path.data, none, none, NULL},
                                   (struct tree_path){AREA_PROJECT, parts[i].name},
                                   &(struct progress){0}, caller->error));
    }
    return volume_save(volume, out);
}

struct copy {
    const struct tree *tree;
    file_id from;
    int to;
};

static int copy_extent(void *context, const struct extent *extent)
{
    const struct copy *copy = context;
    char bytes[OBJECT_MAX];
    ssize_t n = file_read(copy->tree, copy->from, extent->start, bytes, extent->length);
    return n < 0 ? (int)n : pwrite_all(copy->to, bytes, (size_t)n, extent->start);
}

/* Returns 1 if the run has this part. */
static int find_part(const struct tree *tree, const struct part_of_log *part, struct inode *out)
{
    if (!TRY(was_found(path_lookup(tree, (struct tree_path){AREA_PROJECT, part->name}, out))))
        return 0;
    return S_ISREG(out->mode) && out->size <= part->size_limit && out->allocated <= part->data_limit
               ? 1
               : -EBADMSG;
}

/* Logs are kept uncompressed, so a few bytes of a remote can stand for gigabytes. */
int logs_check(const struct daemon *daemon, const struct tree_state *state, struct error *error)
{
    STORED_TREE(tree, engine_pool(daemon->engine), state);
    uint64_t needed = 0;
    for (size_t i = 0; i < COUNT_OF(parts); i++) {
        struct inode file;
        int found = TRY(find_part(&tree, &parts[i], &file));
        needed += found ? file.allocated : 0;
    }
    struct statvfs disk;
    if (fstatvfs(daemon->logs, &disk) < 0)
        return last_error();
    return needed > (uint64_t)disk.f_bavail * disk.f_frsize / 2
               ? FAIL_HINT(error, -ENOSPC, "free some space, or push the run's snapshot instead",
                           "the run's input and output take %llu MiB, which is over half of what "
                           "is free on the store's disk",
                           (unsigned long long)(needed / MIB))
               : 0;
}

static int write_part(const struct daemon *daemon, const struct tree *tree,
                      const struct part_of_log *part, json_int_t run)
{
    struct inode file;
    if (!TRY(find_part(tree, part, &file)))
        return 0;
    AUTO_CLOSE int fd = openat(daemon->logs, phrase("r%lld.%s", run, part->name).text,
                               O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600);
    if (fd < 0)
        return last_error();
    TRY(extent_scan(tree, file.id, 0, copy_extent, &(struct copy){tree, file.id, fd}));
    return ftruncate(fd, (off_t)file.size) < 0 || fdatasync(fd) < 0 ? last_error() : 0;
}

int logs_from_tree(struct daemon *daemon, const struct tree_state *state, json_int_t run)
{
    ASSERT(holds_rank(LOCK_UPKEEP));
    STORED_TREE(tree, engine_pool(daemon->engine), state);
    for (size_t i = 0; i < COUNT_OF(parts); i++)
        TRY(write_part(daemon, &tree, &parts[i], run));
    return fsync(daemon->logs) < 0 ? last_error() : 0;
}

#include "snapd/remote/logs.h"

#include "fs/base/io.h"
#include "fs/transfer/transfer.h"
#include "fs/tree/extent.h"
#include "fs/tree/file.h"

#include <fcntl.h>

#define DATA_LIMIT (1040 * MIB)      /* in one file: above the most that a run keeps of a stream */
#define SPARSE_LIMIT (MIB * MIB * 8) /* for those of which only the head and the tail are read */

static const struct part_of_log {
    const char *name;
    uint64_t size_limit;
} parts[] = {
    {"out", SPARSE_LIMIT}, {"err", SPARSE_LIMIT}, {"order", SPARSE_LIMIT},
    {"in", DATA_LIMIT},    {"tape", DATA_LIMIT},  {"stamps", 64 * MIB},
};

static int make_top(struct volume *volume)
{
    LOCKED_TREE(tree, volume);
    return inode_make_root(tree, AREA_PROJECT, 0700);
}

/* A replay says so if it misses a part that was too large. */
int logs_gather(const struct caller *caller, json_int_t run, struct volume *volume,
                struct tree_state *out)
{
    TRY(make_top(volume));
    char *none[] = {NULL};
    for (size_t i = 0; i < COUNT_OF(parts); i++) {
        AUTO_BUF struct buf path = {0};
        TRY(buf_printf(&path, "%s/logs/r%lld.%s", caller->history->path, run, parts[i].name));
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

static int write_part(const struct history *history, const struct tree *tree,
                      const struct part_of_log *part, json_int_t run)
{
    struct inode file;
    int r = path_lookup(tree, (struct tree_path){AREA_PROJECT, part->name}, &file);
    if (r < 0)
        return r == -ENOENT ? 0 : r;
    if (!S_ISREG(file.mode) || file.size > part->size_limit || file.allocated > DATA_LIMIT)
        return -EBADMSG;
    AUTO_CLOSE int fd = openat(history->logs, phrase("r%lld.%s", run, part->name).text,
                               O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600);
    if (fd < 0)
        return last_error();
    TRY(extent_scan(tree, file.id, 0, copy_extent, &(struct copy){tree, file.id, fd}));
    return ftruncate(fd, (off_t)file.size) < 0 || fdatasync(fd) < 0 ? last_error() : 0;
}

int logs_scatter(struct history *history, const struct tree_state *state, json_int_t run)
{
    AUTO_TREE struct tree tree;
    tree_open(engine_pool(history->engine), state, &tree);
    for (size_t i = 0; i < COUNT_OF(parts); i++)
        TRY(write_part(history, &tree, &parts[i], run));
    return fsync(history->logs) < 0 ? last_error() : 0;
}

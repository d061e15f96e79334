/*
 * A pack is synced before the next is made, so only the last one can have a torn tail. Recovery
 * keeps a prefix of the log: a record that survives implies that all before it did.
 *
 * Lock order: sync_lock, then packs_lock.
 */
#include "fs/store/log.h"

#include "fs/base/io.h"

#include <fcntl.h>
#include <stdatomic.h>
#include <stdio.h>
#include <sys/stat.h>

#define PACK_TARGET (64 * MIB) /* few files, yet cheap to rewrite when mostly garbage */
#define WRITE_BEHIND (2 * MIB)
#define PACK_NAME_SIZE sizeof("00000001.pack")

struct pack {
    uint32_t number;
    int fd;
};

struct log {
    int directory;
    pthread_rwlock_t packs_lock;
    struct buf packs; /* packs_lock; sorted by number */
    _Atomic uint64_t end;
    _Atomic uint64_t written_behind;
    pthread_mutex_t sync_lock;
    uint64_t synced; /* sync_lock */
    atomic_bool failed;
};

static uint32_t pack_of(uint64_t position)
{
    return (uint32_t)(position >> 32);
}

static uint32_t offset_of(uint64_t position)
{
    return (uint32_t)position;
}

static uint64_t start_of(uint32_t pack)
{
    return (uint64_t)pack << 32;
}

static int compare_packs(const void *a, const void *b)
{
    return compare_u64(((const struct pack *)a)->number, ((const struct pack *)b)->number);
}

/* A pack that is missing is damage. */
static int pack_fd(struct log *log, uint64_t position)
{
    GUARD_SHARED(&log->packs_lock);
    struct pack wanted = {.number = pack_of(position)};
    size_t count = BUF_COUNT(&log->packs, struct pack);
    struct pack *pack =
        count ? bsearch(&wanted, log->packs.data, count, sizeof(wanted), compare_packs) : NULL;
    return pack ? pack->fd : -EBADMSG;
}

static int open_pack(struct log *log, uint32_t number, int flags)
{
    char name[PACK_NAME_SIZE];
    snprintf(name, sizeof(name), "%08x.pack", number);
    AUTO_CLOSE int fd = openat(log->directory, name, O_RDWR | O_CLOEXEC | flags, 0600);
    if (fd < 0 || ((flags & O_CREAT) && fsync(log->directory) < 0))
        return last_error();
    pthread_rwlock_wrlock(&log->packs_lock);
    int r = buf_add(&log->packs, &(struct pack){number, fd}, sizeof(struct pack));
    pthread_rwlock_unlock(&log->packs_lock);
    if (r == 0)
        steal_fd(&fd);
    return r;
}

static int open_packs(struct log *log, int store)
{
    if (mkdirat(store, "packs", 0700) < 0 && errno != EEXIST)
        return last_error();
    log->directory = openat(store, "packs", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (log->directory < 0)
        return last_error();
    AUTO_STRINGS struct buf names = {0};
    TRY(list_directory(log->directory, &names));
    BUF_EACH (char *, name, &names)
        if (strspn(*name, "0123456789abcdef") == 8 && strcmp(*name + 8, ".pack") == 0)
            TRY(open_pack(log, (uint32_t)strtoul(*name, NULL, 16), 0));
    return 0;
}

int log_open(int directory, struct log **out)
{
    struct log *log = calloc(1, sizeof(*log));
    if (!log)
        return -ENOMEM;
    log->directory = -1;
    pthread_rwlock_init(&log->packs_lock, NULL);
    pthread_mutex_init(&log->sync_lock, NULL);
    int r = open_packs(log, directory);
    if (r < 0) {
        log_close(log);
        return r;
    }
    *out = log;
    return 0;
}

void log_close(struct log *log)
{
    if (!log)
        return;
    BUF_EACH (struct pack, pack, &log->packs)
        close(pack->fd);
    buf_free(&log->packs);
    close_fd(&log->directory);
    free(log);
}

int log_read(struct log *log, struct location where, struct buf *out)
{
    int fd = pack_fd(log, where.position);
    TRY(fd);
    if (where.size > RECORD_HEADER + RECORD_MAX)
        return -EBADMSG;
    buf_resize(out, 0);
    TRY(buf_reserve(out, where.size));
    ssize_t n = pread_full(fd, out->data, where.size, offset_of(where.position));
    TRY(n);
    buf_resize(out, (size_t)n);
    return (size_t)n == where.size ? record_verify(out->data, where.size, where.position)
                                   : -EBADMSG;
}

/* Reads the record at a position whose size is not known. */
static int read_next(struct log *log, int fd, struct location *where, struct record *record,
                     struct buf *bytes)
{
    char header[RECORD_HEADER];
    ssize_t n = pread_full(fd, header, sizeof(header), offset_of(where->position));
    TRY(n);
    TRY(n == sizeof(header) ? record_parse(header, record) : -EBADMSG);
    where->size = RECORD_HEADER + record->stored_length;
    return log_read(log, *where, bytes);
}

/* Advances `position` over the whole records of its pack. */
static int replay_pack(struct log *log, int fd, uint64_t *position, log_visitor *visit,
                       void *context)
{
    AUTO_BUF struct buf bytes = {0};
    for (;;) {
        struct location where = {.position = *position};
        struct record record;
        int r = read_next(log, fd, &where, &record, &bytes);
        if (r < 0)
            return r == -EBADMSG ? 0 : r;
        TRY(visit(context, &record, bytes.data + RECORD_HEADER, where));
        *position += where.size;
    }
}

static int start_pack(struct log *log, uint32_t number)
{
    TRY(open_pack(log, number, O_CREAT));
    log->end = log->written_behind = start_of(number);
    return 0;
}

int log_recover(struct log *log, uint64_t position, log_visitor *visit, void *context)
{
    int last = -1;
    BUF_EACH (struct pack, pack, &log->packs) {
        if (pack->number < pack_of(position))
            continue;
        position = max_u64(position, start_of(pack->number));
        TRY(replay_pack(log, pack->fd, &position, visit, context));
        last = pack->fd;
    }
    if (last < 0)
        return start_pack(log, pack_of(position) + 1);
    if (ftruncate(last, offset_of(position)) < 0 || fdatasync(last) < 0)
        return last_error();
    log->end = log->written_behind = log->synced = position;
    return 0;
}

int log_append(struct log *log, struct buf *record, struct location *out)
{
    if (log->failed)
        return -EROFS;
    if (offset_of(log->end) >= PACK_TARGET) {
        TRY(log_sync(log));
        TRY(start_pack(log, pack_of(log->end) + 1));
    }
    uint64_t position = log->end;
    int fd = pack_fd(log, position);
    record_stamp(record->data, record->length, position);
    int r = pwrite_all(fd, record->data, record->length, offset_of(position));
    if (r < 0) {
        /* A file's content may look like a record, so no part of one may lie past the end. */
        if (ftruncate(fd, offset_of(position)) < 0)
            log->failed = true;
        return r;
    }
    log->end = position + record->length;
    *out = (struct location){position, (uint32_t)record->length};
    return 0;
}

int log_sync(struct log *log)
{
    uint64_t needed = log->end;
    GUARD(&log->sync_lock);
    if (log->synced >= needed)
        return 0;
    if (log->failed)
        return -EROFS;
    uint64_t end = log->end;
    if (fdatasync(pack_fd(log, end)) < 0) {
        /* The kernel may have dropped the pages, and a second sync would report success. */
        log->failed = true;
        return last_error();
    }
    log->synced = end;
    return 0;
}

void log_write_behind(struct log *log)
{
    uint64_t from = log->written_behind;
    uint64_t to = log->end & ~(uint64_t)(WRITE_BEHIND - 1);
    if (to > from && pack_of(to) == pack_of(from) &&
        atomic_compare_exchange_strong(&log->written_behind, &from, to))
        sync_file_range(pack_fd(log, from), offset_of(from), (off_t)(to - from),
                        SYNC_FILE_RANGE_WRITE);
}

uint64_t log_end(struct log *log)
{
    return log->end;
}

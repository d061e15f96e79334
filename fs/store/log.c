/*
 * A pack is synced before the next is made, so only the last one can have a torn tail. Recovery
 * keeps a prefix of it: a record that survives implies that all before it did.
 *
 * A sync that makes a file longer also writes its inode, or the filesystem's journal, and takes
 * twice as long. So while syncs are small and frequent, the last pack ends in zeroes that the next
 * records overwrite. To recovery they are a torn tail.
 *
 * Lock order: sync_lock, then packs_lock. A pack's descriptor is used under packs_lock, unless it
 * is the last, which is never removed.
 */
#include "fs/store/log.h"

#include "fs/base/directory.h"
#include "fs/base/hex.h"
#include "fs/base/io.h"
#include "fs/base/thread.h"

#include <fcntl.h>
#include <stdatomic.h>
#include <stdio.h>
#include <sys/stat.h>

#define WRITE_BEHIND (2 * MIB)
#define AHEAD_OF_SYNC (256 * KIB) /* what may be appended during a sync, for the next to carry */
#define PADDING (512 * KIB)
#define SMALL_SYNC (PADDING / 4)
enum {
    SYNCS_BEFORE_PADDING = 3,
    PADDINGS_PER_PACK = 64 /* at least; smaller packs mean a small disk, with no room to spare */
};

struct pack {
    uint32_t number;
    int fd;
};

struct pack_name {
    char text[sizeof("00000001.pack")];
};

struct log {
    int directory;
    size_t pack_target;
    struct rwlock packs_lock;
    ARRAY(struct pack) packs; /* packs_lock; sorted by number */
    bool must_roll;           /* for the appender */
    uint64_t padded_to;       /* for the appender */
    atomic_uint small_syncs;  /* in a row, since the last padding */
    _Atomic uint64_t end;
    _Atomic uint64_t written_behind;
    struct mutex sync_lock;
    uint64_t synced;          /* sync_lock */
    _Atomic uint64_t syncing; /* where the sync in progress ends, or 0 */
    atomic_bool failed, lost_a_sync;
};

static uint32_t offset_of(uint64_t position)
{
    return (uint32_t)position;
}

static struct pack_name name_of(uint32_t number)
{
    struct pack_name name;
    snprintf(name.text, sizeof(name.text), "%08x.pack", number);
    return name;
}

static int compare_packs(const void *a, const void *b)
{
    return compare_u64(((const struct pack *)a)->number, ((const struct pack *)b)->number);
}

static struct pack *find_pack(const struct log *log, uint64_t position)
{
    return ARRAY_FIND(&log->packs, &(struct pack){.number = pack_of(position)}, compare_packs);
}

static int pack_fd(struct log *log, uint64_t position)
{
    GUARD_SHARED(&log->packs_lock);
    const struct pack *pack = find_pack(log, position);
    return pack ? pack->fd : -1;
}

bool log_has(struct log *log, uint64_t position)
{
    return pack_fd(log, position) >= 0;
}

/*
 * After a failure the kernel takes the pages for written. A second sync would report success, and
 * unless they are dropped, the next recovery would build on records that no disk has.
 */
static int sync_pack(int fd)
{
    if (fdatasync(fd) == 0)
        return 0;
    int r = last_error();
    posix_fadvise(fd, 0, 0, POSIX_FADV_DONTNEED);
    return r;
}

static int open_pack(struct log *log, uint32_t number, int flags)
{
    AUTO_CLOSE int fd =
        openat(log->directory, name_of(number).text, O_RDWR | O_CLOEXEC | flags, 0600);
    if (fd < 0 || ((flags & O_CREAT) && fsync(log->directory) < 0))
        return last_error();
    posix_fadvise(fd, 0, 0, POSIX_FADV_SEQUENTIAL); /* a large file's objects lie in order */
    GUARD_EXCLUSIVE(&log->packs_lock);
    TRY(ARRAY_PUSH(&log->packs, (struct pack){number, fd}));
    steal_fd(&fd);
    return 0;
}

static int open_packs(struct log *log, int store)
{
    if (mkdirat(store, "packs", 0700) < 0 && errno != EEXIST)
        return last_error();
    log->directory = openat(store, "packs", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    /* A daemon that was killed may have made a pack without syncing its name. */
    if (log->directory < 0 || fsync(log->directory) < 0)
        return last_error();
    AUTO_STRINGS struct strings names = {0};
    TRY(list_directory(log->directory, &names));
    ARRAY_EACH (name, &names)
        if (strspn(*name, HEX_DIGITS) == 8 && strcmp(*name + 8, ".pack") == 0)
            TRY(open_pack(log, (uint32_t)strtoul(*name, NULL, 16), 0));
    /* Nor need it have synced its last records, which an index that is rebuilt will cover. */
    const struct pack *last = ARRAY_LAST(&log->packs);
    return last ? sync_pack(last->fd) : 0;
}

int log_open(int directory, size_t pack_target, struct log **out)
{
    struct log *log = calloc(1, sizeof(*log));
    if (!log)
        return -ENOMEM;
    log->directory = -1;
    log->pack_target = pack_target;
    rwlock_init_fair(&log->packs_lock, LOCK_LOG_PACKS);
    log->sync_lock.rank = LOCK_LOG_SYNC;
    int r = open_packs(log, directory);
    if (r < 0) {
        log_close(log);
        return r;
    }
    *out = log;
    return 0;
}

/* Padding that stays, after a failure or a power cut, is only garbage. */
static void drop_padding(struct log *log)
{
    if (log->padded_to > log->end && ftruncate(pack_fd(log, log->end), offset_of(log->end)) == 0)
        log->padded_to = 0;
}

static void pad(struct log *log, int fd)
{
    if (log->padded_to > log->end || log->small_syncs < SYNCS_BEFORE_PADDING ||
        log->pack_target < PADDING * PADDINGS_PER_PACK)
        return;
    log->small_syncs = 0;
    log->padded_to = log->end + PADDING;
    AUTO_FREE char *zeroes = calloc(1, PADDING);
    if (!zeroes || pwrite_all(fd, zeroes, PADDING, offset_of(log->end)) < 0)
        drop_padding(log);
}

void log_close(struct log *log)
{
    if (!log)
        return;
    drop_padding(log);
    ARRAY_EACH (pack, &log->packs)
        close(pack->fd);
    ARRAY_FREE(&log->packs);
    close_fd(&log->directory);
    free(log);
}

/* Reads up to `size` bytes. A pack that is missing reads as empty. */
static int read_bytes(struct log *log, uint64_t position, size_t size, struct buf *out)
{
    buf_resize(out, 0);
    TRY(buf_reserve(out, size));
    GUARD_SHARED(&log->packs_lock);
    const struct pack *pack = find_pack(log, position);
    ssize_t n = pack ? pread_full(pack->fd, out->data, size, offset_of(position)) : 0;
    TRY(n);
    buf_resize(out, (size_t)n);
    return 0;
}

int log_read(struct log *log, struct location where, struct buf *out)
{
    if (where.size > RECORD_HEADER + RECORD_MAX)
        return -EBADMSG;
    TRY(read_bytes(log, where.position, where.size, out));
    return out->length == where.size ? record_verify(out->data, where.size, where.position)
                                     : -EBADMSG;
}

int log_peek(struct log *log, uint64_t position, size_t size, struct buf *out)
{
    uint64_t end = log->end;
    return read_bytes(log, position, min_u64(size, end - min_u64(position, end)), out);
}

struct replay {
    struct log *log;
    log_visitor *visit;
    void *context;
    uint64_t position, end;
};

/*
 * A record that is whole but makes no sense is a later version's, and must not be cut off as torn.
 */
static int read_next(struct log *log, struct location *where, struct record *record,
                     struct buf *bytes)
{
    TRY(read_bytes(log, where->position, RECORD_HEADER, bytes));
    TRY(bytes->length == RECORD_HEADER ? record_size(bytes->data, &where->size) : -EBADMSG);
    TRY(log_read(log, *where, bytes));
    return record_parse(bytes->data, record) < 0 ? -EPROTONOSUPPORT : 0;
}

/* Moves on to the next place that looks like a record. Returns 1, or 0 at the end of the pack. */
static int skip_damage(struct replay *replay, struct buf *bytes)
{
    const size_t step = 64 * KIB;
    for (uint64_t from = replay->position + 1;; from += step) {
        TRY(read_bytes(replay->log, from, step + RECORD_HEADER, bytes));
        if (bytes->length < RECORD_HEADER || pack_of(from) != pack_of(replay->position))
            return 0;
        const char *found = record_search(bytes->data, bytes->length);
        if (found) {
            replay->position = from + (uint64_t)(found - bytes->data);
            return 1;
        }
    }
}

/* Advances over the records of one pack: to the first that is not whole, or else past all such. */
static int replay_pack(struct replay *replay, bool past_damage)
{
    AUTO_BUF struct buf bytes = {0};
    while (replay->position < replay->end) {
        struct location where = {.position = replay->position};
        struct record record;
        int r = read_next(replay->log, &where, &record, &bytes);
        if (r == 0) {
            TRY(replay->visit(replay->context, &record, bytes.data + RECORD_HEADER, where));
            replay->position += where.size;
        } else if (r != -EBADMSG || (r = past_damage ? skip_damage(replay, &bytes) : 0) <= 0) {
            return r;
        }
    }
    return 0;
}

static int replay_packs(struct replay *replay, bool last_may_be_torn)
{
    AUTO_ARRAY struct pack_sizes packs = {0};
    TRY(log_list(replay->log, &packs));
    ARRAY_EACH (pack, &packs) {
        if (pack->number < pack_of(replay->position))
            continue;
        replay->position = max_u64(replay->position, pack_start(pack->number));
        TRY(replay_pack(replay, !last_may_be_torn || pack != ARRAY_LAST(&packs)));
    }
    return 0;
}

int log_salvage(struct log *log, uint64_t start, uint64_t end, log_visitor *visit, void *context)
{
    return replay_packs(&(struct replay){log, visit, context, start, end}, false);
}

static int start_pack(struct log *log, uint32_t number)
{
    TRY(open_pack(log, number, O_CREAT));
    log->end = log->written_behind = pack_start(number);
    log->padded_to = 0;
    return 0;
}

int log_recover(struct log *log, uint64_t position, log_visitor *visit, void *context)
{
    struct replay replay = {log, visit, context, position, UINT64_MAX};
    TRY(replay_packs(&replay, true));
    int last = pack_fd(log, replay.position);
    if (last < 0)
        return start_pack(log, pack_of(position) + 1);
    TRY(ftruncate(last, offset_of(replay.position)) < 0 ? last_error() : sync_pack(last));
    log->end = log->written_behind = log->synced = replay.position;
    return 0;
}

int log_roll(struct log *log, uint64_t *out)
{
    if (offset_of(log->end) > 0) {
        drop_padding(log);
        TRY(log_sync(log));
        /* Appending to a pack that is no longer the last on disk would hide its torn tail. */
        log->must_roll = true;
        TRY(start_pack(log, pack_of(log->end) + 1));
        log->must_roll = false;
    }
    *out = log->end;
    return 0;
}

int log_append(struct log *log, struct buf *record, struct location *out)
{
    if (log->failed)
        return -EROFS;
    uint64_t position = log->end;
    if (log->must_roll || offset_of(position) >= log->pack_target)
        TRY(log_roll(log, &position));
    int fd = pack_fd(log, position);
    record_stamp(record->data, record->length, position);
    int r = pwrite_all(fd, record->data, record->length, offset_of(position));
    if (r < 0) {
        /* A file's content may look like a record, so no part of one may lie past the end. */
        if (ftruncate(fd, offset_of(position)) < 0)
            log->failed = true;
        log->padded_to = 0;
        return r;
    }
    log->end = position + record->length;
    *out = (struct location){position, (uint32_t)record->length};
    pad(log, fd);
    return 0;
}

bool log_lost_a_sync(const struct log *log)
{
    return log->lost_a_sync;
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
    log->syncing = end;
    int r = sync_pack(pack_fd(log, end));
    log->syncing = 0;
    if (r < 0) {
        log->failed = log->lost_a_sync = true;
        return r;
    }
    log->small_syncs = end - log->synced < SMALL_SYNC ? log->small_syncs + 1 : 0;
    log->synced = end;
    return 0;
}

/* Otherwise each slow sync would leave the next one as much to carry. */
static void let_sync_finish(struct log *log)
{
    uint64_t syncing = log->syncing;
    if (syncing && log->end > syncing + AHEAD_OF_SYNC) {
        mutex_lock(&log->sync_lock);
        mutex_unlock(&log->sync_lock);
    }
}

void log_write_behind(struct log *log)
{
    let_sync_finish(log);
    uint64_t from = log->written_behind;
    uint64_t to = log->end & ~(uint64_t)(WRITE_BEHIND - 1);
    if (to <= from || pack_of(to) != pack_of(from) ||
        !atomic_compare_exchange_strong(&log->written_behind, &from, to))
        return;
    GUARD_SHARED(&log->packs_lock);
    const struct pack *pack = find_pack(log, from);
    if (pack)
        sync_file_range(pack->fd, offset_of(from), (off_t)(to - from), SYNC_FILE_RANGE_WRITE);
}

int log_list(struct log *log, struct pack_sizes *packs)
{
    GUARD_SHARED(&log->packs_lock);
    ARRAY_EACH (pack, &log->packs) {
        struct stat status;
        if (fstat(pack->fd, &status) < 0)
            return last_error();
        uint64_t end = log->end;
        uint64_t size = pack->number == pack_of(end) ? offset_of(end) : (uint64_t)status.st_size;
        TRY(ARRAY_PUSH(packs, (struct pack_size){pack->number, size}));
    }
    return 0;
}

/* Returns the pack's descriptor. */
static int forget_pack(struct log *log, uint32_t number)
{
    GUARD_EXCLUSIVE(&log->packs_lock);
    struct pack *pack = find_pack(log, pack_start(number));
    if (!pack)
        return -1;
    int fd = pack->fd;
    ARRAY_REMOVE(&log->packs, (size_t)(pack - log->packs.items), 1);
    return fd;
}

/* A pack that a power cut brings back is only garbage again, so the directory is not synced. */
int log_remove(struct log *log, uint32_t pack)
{
    if (unlinkat(log->directory, name_of(pack).text, 0) < 0)
        return last_error();
    int fd = forget_pack(log, pack);
    close_fd(&fd);
    return 0;
}

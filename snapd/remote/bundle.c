/*
 * A remote in one file: a log of entries, of which the last with a key counts.
 *
 * A writer holds flock(). It writes an entry's content first, and its header only once that is
 * durable, so an interrupted entry has zeroes for a header, and is the last. The next writer cuts
 * it off. Nothing before it ever changes, so reading an entry takes no lock.
 */
#include "fs/base/clock.h"
#include "fs/base/io.h"
#include "fs/base/lock.h"
#include "fs/base/map.h"
#include "fs/base/random.h"
#include "snapd/remote/pack.h"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <xxhash.h>

#define LOCK_POLL (5 * MILLISECOND)
#define UNFINISHED_LIMIT (2 * PACK_TARGET) /* well above any one file of a remote */

static const char magic[16] = "snapfs bundle 1\n";

enum {
    AT_VERSION = 14, /* in the magic */
    AT_SIZE = 8,
    AT_KEY = 16,
    KEY_ROOM = 144,
    HEADER_SIZE = AT_KEY + KEY_ROOM,
    SECTOR = 512,
};

struct bundle_entry {
    char key[KEY_ROOM];
    struct span span;
};

struct bundle {
    int fd;
    struct mutex lock;
    ARRAY(struct bundle_entry) entries; /* lock; one for each key */
    struct map positions; /* lock; by a hash of the key, the position in `entries` from 1 */
    uint64_t seed;        /* so that chosen keys cannot collide */
    uint64_t end;         /* lock; of the last whole entry, or 0 before the magic */
    bool cut_short;       /* lock; something follows that */
};

static uint64_t checksum(const char *header, uint64_t offset)
{
    return XXH3_64bits_withSeed(header + AT_SIZE, HEADER_SIZE - AT_SIZE, offset);
}

static int read_magic(const struct remote *remote, struct bundle *bundle, struct error *error)
{
    char found[sizeof(magic)] = {0};
    ssize_t n = pread_full(bundle->fd, found, sizeof(found), 0);
    if (n <= 0)
        return (int)n;
    if (memcmp(found, magic, AT_VERSION) != 0)
        return FAIL(error, -EINVAL, "%s is not a bundle", remote->address);
    if (memcmp(found, magic, sizeof(magic)) != 0)
        return FAIL_HINT(error, -ENOTSUP, "a newer snapfs may have written it",
                         "%s is not a bundle of version %d", remote->address, REMOTE_VERSION);
    bundle->end = sizeof(magic);
    return 0;
}

static bool is_blank(const char *bytes, size_t length)
{
    return memcmp(bytes, (char[HEADER_SIZE]){0}, length) == 0;
}

/*
 * If a header spans two sectors, a power cut may write only one. `room` is the size of what follows
 * it.
 */
static bool is_unfinished(const char *header, uint64_t offset, uint64_t room)
{
    size_t split = min_u64(SECTOR - offset % SECTOR, HEADER_SIZE);
    bool is_last = get_le64(header + AT_SIZE) == room;
    if (is_blank(header, split) && (split > AT_SIZE || is_last))
        return true;
    return split < HEADER_SIZE && is_blank(header + split, HEADER_SIZE - split) &&
           (split <= AT_KEY || is_last);
}

/* Damage can zero a header too, and the entries that follow such a one must not be cut off. */
static int check_is_last(int fd, uint64_t start, uint64_t room)
{
    AUTO_BUF struct buf rest = {0};
    TRY(room > UNFINISHED_LIMIT ? -EBADMSG : buf_reserve(&rest, room));
    ssize_t n = TRY(pread_full(fd, rest.data, room, start));
    for (size_t at = 0; at + HEADER_SIZE <= (size_t)n; at++) {
        const char *header = rest.data + at;
        if (header[AT_KEY] && !header[HEADER_SIZE - 1] &&
            get_le64(header) == checksum(header, start + at))
            return -EBADMSG;
    }
    return 0;
}

/* Returns NULL if there is none. `slot` gets the key's number in `positions` in either case. */
static struct bundle_entry *find_entry(const struct bundle *bundle, const char *key, uint64_t *slot)
{
    for (*slot = XXH3_64bits_withSeed(key, strlen(key), bundle->seed) | 1;; *slot += 2) {
        uint64_t position = map_get(&bundle->positions, *slot);
        struct bundle_entry *entry = position ? bundle->entries.items + position - 1 : NULL;
        if (!entry || strcmp(entry->key, key) == 0)
            return entry;
    }
}

static int note_entry(struct bundle *bundle, const char key[KEY_ROOM], struct span span)
{
    uint64_t slot;
    struct bundle_entry added = {.span = span}, *earlier = find_entry(bundle, key, &slot);
    if (earlier) {
        earlier->span = span;
        return 0;
    }
    memcpy(added.key, key, KEY_ROOM);
    return ARRAY_PUSH(&bundle->entries, added)
               ?: map_set(&bundle->positions, slot, bundle->entries.count);
}

/* Returns 1 if there was another whole entry. */
static int read_entry(struct bundle *bundle, uint64_t file_size)
{
    char header[HEADER_SIZE];
    uint64_t start = bundle->end + HEADER_SIZE;
    ssize_t n =
        TRY(start > file_size ? 0 : pread_full(bundle->fd, header, HEADER_SIZE, bundle->end));
    if (n < HEADER_SIZE)
        return 0;
    if (get_le64(header) != checksum(header, bundle->end))
        return is_unfinished(header, bundle->end, file_size - start)
                   ? check_is_last(bundle->fd, start, file_size - start)
                   : -EBADMSG;
    if (header[HEADER_SIZE - 1] || !utf8_is_valid(header + AT_KEY, KEY_ROOM))
        return -EBADMSG;
    uint64_t size = get_le64(header + AT_SIZE);
    if (size > file_size - start)
        return 0;
    TRY(note_entry(bundle, header + AT_KEY, (struct span){start, size}));
    bundle->end = start + size;
    return 1;
}

/* Reads the entries that have come since the last call. The file is locked. */
static int read_new_entries(const struct remote *remote, struct bundle *bundle, struct error *error)
{
    struct stat status;
    if (fstat(bundle->fd, &status) < 0)
        return last_error();
    int r = bundle->end ? 0 : read_magic(remote, bundle, error);
    while (r >= 0 && bundle->end && (r = read_entry(bundle, (uint64_t)status.st_size)) > 0)
        continue;
    bundle->cut_short = bundle->end < (uint64_t)status.st_size;
    return r == -EBADMSG ? FAIL_HINT(error, r, "copy it again, or push to a new bundle",
                                     "%s is damaged at byte %llu", remote->address,
                                     (unsigned long long)bundle->end)
                         : r;
}

/* It polls, so that the user can cancel the wait. */
static int lock_file(struct remote *remote, int fd, int how)
{
    while (flock(fd, how | LOCK_NB) < 0)
        TRY(errno == EWOULDBLOCK ? remote_pause(remote, LOCK_POLL) : last_error());
    return 0;
}

static int find(struct bundle *bundle, const char *key, struct span *out)
{
    GUARD(&bundle->lock);
    const struct bundle_entry *entry = find_entry(bundle, key, &(uint64_t){0});
    if (!entry)
        return bundle->cut_short ? -ENODATA : -ENOENT;
    *out = entry->span;
    return 0;
}

static int fail_as_cut_short(const struct remote *remote, struct error *error)
{
    return FAIL_HINT(error, -EBADMSG, "copy it again, or repeat the push that wrote it",
                     "%s is truncated", remote->address);
}

static int get(struct remote *remote, const char *key, struct span span, struct buf *out,
               struct error *error)
{
    struct bundle *bundle = remote->state;
    struct span entry = {0};
    int r = find(bundle, key, &entry);
    if (r == -ENODATA && !remote->writing)
        return fail_as_cut_short(remote, error);
    TRY(r < 0 ? -ENOENT : 0);
    uint64_t skipped = min_u64(span.offset, entry.length),
             length = min_u64(span.length, entry.length - skipped);
    ssize_t n =
        TRY(buf_reserve(out, length)
                ?: pread_full(bundle->fd, out->data + out->length, length, entry.offset + skipped));
    buf_resize(out, out->length + (size_t)n);
    return 0;
}

static int write_durably(int fd, const void *bytes, size_t length, uint64_t offset)
{
    return pwrite_all(fd, bytes, length, offset) ?: fdatasync(fd) < 0 ? last_error() : 0;
}

static int append(struct bundle *bundle, const char *key, const struct buf *bytes)
{
    if (!bundle->end)
        TRY(write_durably(bundle->fd, magic, sizeof(magic), 0));
    uint64_t at = max_u64(bundle->end, sizeof(magic));
    if (bundle->cut_short && (ftruncate(bundle->fd, (off_t)at) < 0 || fdatasync(bundle->fd) < 0))
        return last_error();
    char header[HEADER_SIZE] = {0};
    put_le64(header + AT_SIZE, bytes->length);
    snprintf(header + AT_KEY, KEY_ROOM, "%s", key);
    put_le64(header, checksum(header, at));
    return write_durably(bundle->fd, bytes->data, bytes->length, at + HEADER_SIZE)
               ?: write_durably(bundle->fd, header, HEADER_SIZE, at);
}

static int put(struct remote *remote, const char *key, const struct buf *bytes, struct error *error)
{
    struct bundle *bundle = remote->state;
    GUARD(&bundle->lock);
    TRY(lock_file(remote, bundle->fd, LOCK_EX));
    int r = read_new_entries(remote, bundle, error) ?: append(bundle, key, bytes);
    flock(bundle->fd, LOCK_UN);
    return r;
}

static int list(struct remote *remote, const char *folder, remote_visitor *visit, void *context,
                struct error *error)
{
    struct bundle *bundle = remote->state;
    GUARD(&bundle->lock);
    if (bundle->cut_short && !remote->writing)
        return fail_as_cut_short(remote, error);
    ARRAY_EACH (entry, &bundle->entries)
        if (starts_with(entry->key, folder))
            TRY(visit(context, entry->key + strlen(folder), entry->span.length));
    return 0;
}

static void close_bundle(void *state)
{
    struct bundle *bundle = state;
    close_fd(&bundle->fd);
    ARRAY_FREE(&bundle->entries);
    map_free(&bundle->positions);
    free(bundle);
}

static int open_file(const struct remote *remote, const char *path)
{
    int flags = (remote->writing ? O_RDWR : O_RDONLY) | O_NONBLOCK | O_NOCTTY | O_CLOEXEC;
    AUTO_CLOSE int fd = remote->writing ? open(path, flags | O_CREAT | O_EXCL, 0600) : -1;
    if (fd >= 0) {
        fchmod(fd, 0666 & ~remote->umask);
        TRY(remote_sync_place(path));
    } else if (!remote->writing || errno == EEXIST) {
        fd = open(path, flags);
    }
    struct stat status;
    if (fd < 0 || fstat(fd, &status) < 0)
        return last_error();
    return S_ISREG(status.st_mode) ? steal_fd(&fd) : -EINVAL;
}

int bundle_open(struct remote *remote, const char *path, struct error *error)
{
    static const struct remote_kind kind = {get, put, list, close_bundle, false};
    struct bundle *bundle = remote->state = malloc(sizeof(*bundle));
    if (!bundle)
        return -ENOMEM;
    remote->kind = &kind;
    *bundle = (struct bundle){.fd = open_file(remote, path), .seed = random_u64()};
    int r = bundle->fd < 0 ? bundle->fd : lock_file(remote, bundle->fd, LOCK_SH);
    if (r < 0)
        return FAIL_ERRNO(error, r, "cannot open the bundle %s", remote->address);
    r = read_new_entries(remote, bundle, error);
    flock(bundle->fd, LOCK_UN);
    return r;
}

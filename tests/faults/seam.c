/* NOLINTBEGIN(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp): the linker's names. */
#include "tests/faults/seam.h"

#include "fs/base/bytes.h"
#include "fs/base/clock.h"
#include "fs/base/thread.h"
#include "tests/faults/disk.h"

#include <errno.h>
#include <fcntl.h>
#include <jansson.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <sys/uio.h>
#include <unistd.h>

#define WRAP(type, name, ...)        \
    type __real_##name(__VA_ARGS__); \
    type __wrap_##name(__VA_ARGS__); \
    type __wrap_##name(__VA_ARGS__)

struct seam seam;

static bool fails(enum call_kind kind)
{
    if (seam.dead && kind != CALL_ALLOCATE) {
        errno = EROFS;
        return true;
    }
    if (!seam.active)
        return false;
    unsigned number = ++seam.calls[kind], at = seam.fault.kind == kind ? seam.fault.at : 0;
    if (!at || number < at || (number > at && !seam.fault.lasts))
        return false;
    errno = seam.fault.error;
    return true;
}

WRAP(void *, malloc, size_t size)
{
    return fails(CALL_ALLOCATE) ? NULL : __real_malloc(size);
}

WRAP(void *, calloc, size_t count, size_t size)
{
    return fails(CALL_ALLOCATE) ? NULL : __real_calloc(count, size);
}

WRAP(void *, realloc, void *old, size_t size)
{
    return fails(CALL_ALLOCATE) ? NULL : __real_realloc(old, size);
}

WRAP(char *, strdup, const char *text)
{
    return fails(CALL_ALLOCATE) ? NULL : __real_strdup(text);
}

/* Jansson's lexer aborts if its buffer cannot grow, so a parse fails as one allocation. */
WRAP(json_t *, json_loadb, const char *text, size_t length, size_t flags, json_error_t *problem)
{
    json_t *probe = json_integer(0);
    if (!probe)
        return NULL;
    json_decref(probe);
    bool was_active = seam.active;
    seam.active = false;
    json_t *value = __real_json_loadb(text, length, flags, problem);
    seam.active = was_active;
    return value;
}

static void offer_cut(void)
{
    if (seam.before_sync)
        seam.before_sync();
}

static int sync_file(int fd)
{
    bool failed = fails(CALL_SYNC);
    int error = errno;
    if (seam.active && !seam.dead) {
        seam.active = false;
        offer_cut();
        (failed ? disk_drop_unsynced : disk_note_sync)(fd);
        seam.active = true;
    }
    errno = error;
    return failed ? -1 : 0;
}

WRAP(int, fsync, int fd)
{
    return sync_file(fd);
}

WRAP(int, fdatasync, int fd)
{
    return sync_file(fd);
}

/* A write that fails may have done part of its work. */
WRAP(ssize_t, pwrite64, int fd, const void *bytes, size_t length, off_t offset)
{
    bool synchronous = seam.active && (fcntl(fd, F_GETFL) & O_DSYNC);
    if (fails(synchronous ? CALL_SYNC : CALL_WRITE)) {
        int error = errno;
        __real_pwrite64(fd, bytes, synchronous || seam.dead ? 0 : length / 2, offset);
        errno = error;
        return -1;
    }
    ssize_t written = __real_pwrite64(fd, bytes, length, offset);
    if (synchronous) {
        seam.active = false;
        offer_cut();
        disk_note_synced_write(fd, length, (uint64_t)offset);
        seam.active = true;
    }
    return written;
}

WRAP(ssize_t, pwrite, int fd, const void *bytes, size_t length, off_t offset)
{
    return __wrap_pwrite64(fd, bytes, length, offset);
}

WRAP(ssize_t, write, int fd, const void *bytes, size_t length)
{
    return fd > STDERR_FILENO && fails(CALL_WRITE) ? -1 : __real_write(fd, bytes, length);
}

WRAP(ssize_t, writev, int fd, const struct iovec *pieces, int count)
{
    return fd > STDERR_FILENO && fails(CALL_WRITE) ? -1 : __real_writev(fd, pieces, count);
}

WRAP(int, ftruncate64, int fd, off_t size)
{
    return fails(CALL_WRITE) ? -1 : __real_ftruncate64(fd, size);
}

WRAP(int, posix_fallocate64, int fd, off_t offset, off_t length)
{
    return fails(CALL_WRITE) ? errno : __real_posix_fallocate64(fd, offset, length);
}

WRAP(int, openat64, int directory, const char *path, int flags, mode_t mode)
{
    return (flags & O_CREAT) && fails(CALL_WRITE) ? -1
                                                  : __real_openat64(directory, path, flags, mode);
}

WRAP(int, renameat, int from, const char *old, int to, const char *new)
{
    return fails(CALL_WRITE) ? -1 : __real_renameat(from, old, to, new);
}

WRAP(int, unlinkat, int directory, const char *path, int flags)
{
    return fails(CALL_WRITE) ? -1 : __real_unlinkat(directory, path, flags);
}

WRAP(int, fstatvfs64, int fd, struct statvfs *out)
{
    (void)fd;
    *out = (struct statvfs){.f_frsize = MIB, .f_blocks = 8, .f_bfree = 8, .f_bavail = 8};
    return 0;
}

WRAP(int, ticker_start, struct ticker *ticker, int64_t interval, void (*tick)(void *),
     void *context)
{
    (void)interval;
    return __real_ticker_start(ticker, 86400 * SECOND, tick, context);
}

/* For whoever waits, a fault passes. */
WRAP(int, nanosleep, const struct timespec *duration, struct timespec *left)
{
    seam.fault.lasts = false;
    return __real_nanosleep(duration, left);
}

WRAP(void, log_line, const char *format, ...)
{
    (void)format;
}

WRAP(void, log_fields, const char *event, const char *const *fields)
{
    (void)event;
    (void)fields;
}
/* NOLINTEND(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp) */

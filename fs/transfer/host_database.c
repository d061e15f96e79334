#include "fs/transfer/host_database.h"

#include "fs/base/clock.h"
#include "fs/base/io.h"
#include "fs/transfer/host.h"

#include <fcntl.h>

#define LOCK_TIMEOUT (250 * MILLISECOND)
#define LOCK_PAUSE (200 * MICROSECOND) /* a busy writer lets go only for an instant */

/* What cannot be read is no database here. Whoever goes on to copy it meets the error. */
struct host_source {
    struct database_source source;
    int top;
    int entered; /* owned; while it is -1, the source is at the top */
};

static int present_directory(struct database_source *source)
{
    const struct host_source *self = (struct host_source *)source;
    return self->entered < 0 ? self->top : self->entered;
}

static int enter(struct database_source *source, const char *directory)
{
    struct host_source *self = (struct host_source *)source;
    close_fd(&self->entered);
    self->entered = host_open_directory(self->top, directory);
    return self->entered >= 0;
}

static int look(struct database_source *source, const char *name, uint64_t *size)
{
    struct stat status;
    if (fstatat(present_directory(source), name, &status, AT_SYMLINK_NOFOLLOW) < 0)
        return 0;
    *size = (uint64_t)status.st_size;
    return (int)(status.st_mode & S_IFMT);
}

static ssize_t read_start(struct database_source *source, const char *name, void *out,
                          size_t length)
{
    AUTO_CLOSE int fd = host_open_file(present_directory(source), name);
    ssize_t n = fd < 0 ? 0 : pread_full(fd, out, length, 0);
    return n < 0 ? 0 : n;
}

static struct host_source host_source(int directory)
{
    return (struct host_source){{enter, look, read_start}, directory, -1};
}

int host_database_of_directory(int directory, struct database *out)
{
    struct host_source host = host_source(directory);
    return database_of_directory(&host.source, "", out);
}

int host_database_of_file(int directory, const char *name, struct database *out)
{
    struct host_source host = host_source(directory);
    return database_of_file(&host.source, name, out);
}

int host_database_classify(int directory, const char *path, struct database_memo *memo,
                           struct database *out)
{
    struct host_source host = host_source(directory);
    struct database_source *sources[] = {&host.source, NULL};
    int found = database_classify(&(struct database_search){sources, memo, false},
                                  (struct tree_path){AREA_PROJECT, path}, out);
    close_fd(&host.entered);
    return found;
}

static bool lock_soon(int fd, const struct reader_lock *wanted)
{
    struct flock lock = {.l_type = F_RDLCK,
                         .l_whence = SEEK_SET,
                         .l_start = (off_t)wanted->start,
                         .l_len = (off_t)wanted->length};
    int64_t deadline = clock_steady() + LOCK_TIMEOUT;
    while (fcntl(fd, F_OFD_SETLK, &lock) < 0) {
        if ((errno != EAGAIN && errno != EACCES) || clock_steady() > deadline)
            return false;
        clock_sleep(LOCK_PAUSE);
    }
    return true;
}

int reader_locks_take(struct ints *locks, int directory, const struct database *database)
{
    AUTO(reader_locks_release) struct ints held = *locks;
    AUTO_BUF struct buf path = {0};
    *locks = (struct ints){0};
    for (const struct reader_lock *lock = database->engine->reader_locks; lock && lock->ending;
         lock++) {
        TRY(database_member_path(database, lock->ending, &path));
        AUTO_CLOSE int fd = host_open_file(directory, path.data);
        if (fd < 0 || !lock_soon(fd, lock))
            continue;
        TRY(ARRAY_PUSH(locks, fd));
        steal_fd(&fd);
    }
    return 0;
}

void reader_locks_release(struct ints *locks)
{
    ARRAY_EACH (fd, locks)
        close_fd(fd);
    ARRAY_FREE(locks);
}

/* A remote in a directory, which may be shared over a network: it needs no lock, only rename(). */
#include "fs/base/directory.h"
#include "fs/base/clock.h"
#include "fs/base/io.h"
#include "fs/base/random.h"
#include "snapd/remote/remote.h"

#include <fcntl.h>
#include <inttypes.h>
#include <sys/stat.h>

#define STAGED ".staged-"
#define ABANDONED_AFTER 86400 /* seconds; no single file takes so long to write */

static int top_of(const struct remote *remote)
{
    return *(const int *)remote->state;
}

static int get(struct remote *remote, const char *key, struct span span, struct buf *out,
               struct error *error)
{
    (void)error;
    /* A FIFO in a file's place must not hold the transfer up. */
    AUTO_CLOSE int fd = openat(top_of(remote), key, O_RDONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);
    struct stat status;
    if (fd < 0 || fstat(fd, &status) < 0)
        return last_error();
    if (!S_ISREG(status.st_mode))
        return -ENOENT;
    uint64_t size = (uint64_t)status.st_size,
             length = min_u64(span.length, size - min_u64(size, span.offset));
    TRY(buf_reserve(out, length));
    ssize_t n = TRY(pread_full(fd, out->data + out->length, length, span.offset));
    buf_resize(out, out->length + (size_t)n);
    return 0;
}

/* The mode is set separately, as the daemon's umask is not the user's. */
static int make_folder(const struct remote *remote, int parent, const char *name)
{
    struct stat status;
    if (mkdirat(parent, name, 0700) < 0)
        return errno == EEXIST ? 0 : last_error();
    if (fstatat(parent, name, &status, 0) == 0)
        fchmodat(parent, name, (status.st_mode & S_ISGID) | (0777 & ~remote->umask), 0);
    return 0;
}

static int open_folder(const struct remote *remote, const char *key, size_t length)
{
    struct phrase name = phrase("./%.*s", (int)length, key);
    int fd = openat(top_of(remote), name.text, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    return fd < 0 ? last_error() : fd;
}

static int sync_folder(int fd)
{
    return fsync(fd) < 0 && errno != EINVAL ? last_error() : 0;
}

/* A folder or a pack may be from a pusher that has yet to sync it, or was killed. */
static int sync_before_name(const struct remote *remote)
{
    AUTO_CLOSE int packs = open_folder(remote, PACKS_FOLDER, strlen(PACKS_FOLDER));
    return packs < 0 ? packs : sync_folder(packs) ?: sync_folder(top_of(remote));
}

static int put(struct remote *remote, const char *key, const struct buf *bytes, struct error *error)
{
    (void)error;
    const char *slash = strchr(key, '/'), *name = slash ? slash + 1 : key;
    TRY(slash ? make_folder(remote, top_of(remote), phrase("%.*s", (int)(slash - key), key).text)
              : 0);
    AUTO_CLOSE int folder = open_folder(remote, key, (size_t)(name - key));
    TRY(folder);
    TRY(starts_with(key, NAMES_FOLDER) ? sync_before_name(remote) : 0);
    struct phrase staged = phrase(STAGED "%016" PRIx64, random_u64());
    AUTO_CLOSE int fd = openat(folder, staged.text, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    if (fd < 0)
        return last_error();
    fchmod(fd, 0666 & ~remote->umask); /* some filesystems have no modes */
    int r = write_all(fd, bytes->data, bytes->length);
    if (r == 0 && (fsync(fd) < 0 || renameat(folder, staged.text, folder, name) < 0))
        r = last_error();
    if (r < 0)
        unlinkat(folder, staged.text, 0);
    return r ?: sync_folder(folder);
}

static int list(struct remote *remote, const char *folder, remote_visitor *visit, void *context,
                struct error *error)
{
    (void)error;
    AUTO_CLOSE int fd = open_folder(remote, folder, strlen(folder));
    AUTO_STRINGS struct strings names = {0};
    TRY(fd == -ENOENT ? 0 : fd < 0 ? fd : list_directory(fd, &names));
    ARRAY_EACH (name, &names) {
        struct stat status;
        if (fstatat(fd, *name, &status, 0) < 0 || !S_ISREG(status.st_mode))
            continue;
        if (!starts_with(*name, STAGED))
            TRY(visit(context, *name, (uint64_t)status.st_size));
        else if (remote->writing && status.st_mtime < clock_now().tv_sec - ABANDONED_AFTER)
            unlinkat(fd, *name, 0);
    }
    return 0;
}

static void close_directory(void *state)
{
    close_fd(state);
    free(state);
}

/* A mistake such as `push ws .` must not fill a project with packs. */
static int check_unused(const struct remote *remote, struct error *error)
{
    AUTO_STRINGS struct strings names = {0};
    TRY(list_directory(top_of(remote), &names));
    struct stat status;
    if (fstatat(top_of(remote), FORMAT_KEY, &status, 0) == 0 && S_ISREG(status.st_mode))
        return 0;
    ARRAY_EACH (name, &names)
        if (**name != '.' && strcmp(*name, "lost+found") != 0 && strcmp(*name, "packs") != 0 &&
            strcmp(*name, "names") != 0)
            return FAIL_HINT(error, -EEXIST, "name a new or an empty directory",
                             "%s is not a remote, and holds other files", remote->address);
    return 0;
}

int directory_open(struct remote *remote, const char *path, struct error *error)
{
    static const struct remote_kind kind = {get, put, list, close_directory, false};
    int *top = remote->state = malloc(sizeof(*top));
    if (!top)
        return -ENOMEM;
    remote->kind = &kind;
    *top = -1;
    int r = remote->writing ? make_folder(remote, AT_FDCWD, path) ?: remote_sync_place(path) : 0;
    if (r < 0 || (*top = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC)) < 0)
        return FAIL_ERRNO(error, r ?: last_error(), "cannot open the remote %s", remote->address);
    return remote->writing ? check_unused(remote, error) : 0;
}

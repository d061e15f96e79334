#include "fs/base/glob.h"
#include "fs/base/io.h"
#include "fs/transfer/transfer.h"
#include "fs/tree/file.h"
#include "fs/tree/path.h"
#include "fs/tree/xattr.h"

#include <fcntl.h>
#include <limits.h>
#include <sys/xattr.h>

#define CHUNK MIB

/* A file with several names that has been imported under one of them. */
struct linked {
    struct table_link link; /* by inode number */
    dev_t device;
    file_id id;
};

struct importer {
    struct volume *volume;
    const struct import *import;
    struct progress *progress;
    struct buf path; /* on the host, of the file in hand; after a failure, of the culprit */
    size_t relative; /* where the part below the source begins */
    unsigned depth;
    bool store_failed; /* rather than the source */
    struct table linked;
    char chunk[CHUNK];
};

static int stored(struct importer *importer, int result)
{
    importer->store_failed |= result < 0;
    return result;
}

static int store_chunk(struct importer *importer, file_id id, uint64_t offset, size_t length)
{
    TRY(stored(importer, volume_make_room(importer->volume)));
    LOCKED_TREE(tree, importer->volume);
    return stored(importer, file_write(tree, id, offset, importer->chunk, length));
}

/* Chunks end at multiples of their size, so equal files give equal objects. */
static int copy_range(struct importer *importer, int fd, file_id id, uint64_t at, uint64_t end)
{
    while (at < end) {
        ssize_t n = pread_full(fd, importer->chunk, min_u64(end - at, CHUNK - at % CHUNK), at);
        if (n <= 0)
            return n < 0 ? (int)n : -ESTALE;
        TRY(store_chunk(importer, id, at, (size_t)n));
        TRY(progress_add(importer->progress, 0, (uint64_t)n));
        at += (uint64_t)n;
    }
    return 0;
}

static int copy_data(struct importer *importer, int fd, file_id id, const struct stat *status)
{
    if (status->st_size <= 4096 && status->st_blocks)
        return copy_range(importer, fd, id, 0, (uint64_t)status->st_size);
    for (off_t at = 0; at < status->st_size;) {
        off_t data = lseek(fd, at, SEEK_DATA);
        if (data < 0 && errno == ENXIO)
            break;
        at = data < 0 ? -1 : lseek(fd, data, SEEK_HOLE);
        if (at < 0)
            return errno == ENXIO ? -ESTALE : last_error();
        TRY(copy_range(importer, fd, id, (uint64_t)data,
                       min_u64((uint64_t)at, (uint64_t)status->st_size)));
    }
    return 0;
}

static int copy_xattrs(struct importer *importer, int fd, file_id id)
{
    char *names = importer->chunk, *value = names + XATTR_LIST_MAX;
    ssize_t size = flistxattr(fd, NULL, 0);
    if (size > 0)
        size = flistxattr(fd, names, XATTR_LIST_MAX);
    if (size < 0)
        return errno == ENOTSUP ? 0 : last_error();
    for (const char *name = names; name < names + size; name += strlen(name) + 1) {
        if (strncmp(name, "user.", 5) != 0)
            continue;
        ssize_t length = fgetxattr(fd, name, value, XATTR_SIZE_MAX);
        if (length < 0)
            return last_error();
        LOCKED_TREE(tree, importer->volume);
        TRY(stored(importer, xattr_set(tree, id, name, value, (size_t)length, 0)));
    }
    return 0;
}

/* Comes last, since adding data or entries sets the times. */
static int copy_attributes(struct importer *importer, file_id id, const struct stat *status)
{
    LOCKED_TREE(tree, importer->volume);
    struct inode inode;
    TRY(stored(importer, inode_get(tree, id, &inode)));
    if (S_ISREG(inode.mode))
        inode.size = max_u64(inode.size, (uint64_t)status->st_size);
    inode.mode = status->st_mode;
    inode.atime = status->st_atim;
    inode.mtime = status->st_mtim;
    inode.ctime = status->st_ctim;
    return stored(importer, inode_put(tree, &inode));
}

static int create(struct importer *importer, struct place place, const struct stat *status,
                  const char *target, file_id *out)
{
    TRY(stored(importer, volume_make_room(importer->volume)));
    LOCKED_TREE(tree, importer->volume);
    struct new_file file = own_file(tree, status->st_mode);
    file.device = status->st_rdev;
    file.target = target;
    struct inode inode;
    TRY(stored(importer, name_create(tree, place, &file, &inode)));
    *out = inode.id;
    return 0;
}

/* Gives 1 if the file was there under another name. */
static int link_if_known(struct importer *importer, struct place place, const struct stat *status,
                         file_id *out)
{
    TABLE_MATCHES (link, &importer->linked, status->st_ino) {
        const struct linked *known = (const struct linked *)link;
        if (known->device != status->st_dev)
            continue;
        LOCKED_TREE(tree, importer->volume);
        struct inode inode;
        *out = known->id;
        return stored(importer, name_link(tree, place, known->id, &inode)) ?: 1;
    }
    return 0;
}

static int remember(struct importer *importer, const struct stat *status, file_id id)
{
    struct linked *linked = malloc(sizeof(*linked));
    if (!linked)
        return -ENOMEM;
    *linked = (struct linked){.device = status->st_dev, .id = id};
    table_insert(&importer->linked, &linked->link, status->st_ino);
    return 0;
}

static int import_children(struct importer *importer, int fd, file_id id);

/* The name may have been given to something else since the stat: a FIFO must not block us. */
static int import_opened(struct importer *importer, int directory, struct place place,
                         struct stat *status, file_id *id)
{
    mode_t type = status->st_mode & S_IFMT;
    AUTO_CLOSE int fd =
        openat(directory, place.name, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);
    if (fd < 0 || fstat(fd, status) < 0)
        return last_error();
    if ((status->st_mode & S_IFMT) != type)
        return -ESTALE;
    TRY(create(importer, place, status, NULL, id));
    TRY(copy_xattrs(importer, fd, *id));
    return S_ISDIR(type) ? import_children(importer, fd, *id)
                         : copy_data(importer, fd, *id, status);
}

static int import_new(struct importer *importer, int directory, struct place place,
                      struct stat *status, file_id *id)
{
    if (S_ISDIR(status->st_mode) || S_ISREG(status->st_mode))
        return import_opened(importer, directory, place, status, id);
    if (!S_ISLNK(status->st_mode))
        return create(importer, place, status, NULL, id);
    ssize_t length = readlinkat(directory, place.name, importer->chunk, PATH_MAX);
    if (length < 0)
        return last_error();
    importer->chunk[length] = '\0';
    return create(importer, place, status, importer->chunk, id);
}

static bool is_excluded(const struct importer *importer, bool directory)
{
    for (char *const *glob = importer->import->excludes; *glob; glob++)
        if (glob_matches(*glob, importer->path.data + importer->relative, directory))
            return true;
    return false;
}

static bool is_skipped(const struct importer *importer)
{
    for (char *const *path = importer->import->skipped; *path; path++)
        if (strcmp(*path, importer->path.data) == 0)
            return true;
    return is_excluded(importer, false);
}

static int import_entry(struct importer *importer, int directory, struct place place)
{
    struct stat status;
    if (is_skipped(importer))
        return 0;
    if (fstatat(directory, place.name, &status, AT_SYMLINK_NOFOLLOW) < 0)
        return last_error();
    if (S_ISDIR(status.st_mode) && is_excluded(importer, true))
        return 0;
    bool shared = !S_ISDIR(status.st_mode) && status.st_nlink > 1;
    file_id id = 0;
    int known = shared ? link_if_known(importer, place, &status, &id) : 0;
    TRY(known);
    if (!known)
        TRY(import_new(importer, directory, place, &status, &id));
    if (!known && shared)
        TRY(remember(importer, &status, id));
    TRY(copy_attributes(importer, id, &status));
    return progress_add(importer->progress, !S_ISDIR(status.st_mode), 0);
}

static int import_children(struct importer *importer, int fd, file_id id)
{
    if (importer->depth++ > DEPTH_LIMIT)
        return -ETOODEEP;
    AUTO_STRINGS struct buf names = {0};
    TRY(list_directory(fd, &names));
    size_t length = importer->path.length;
    BUF_EACH (char *, name, &names) {
        TRY(path_join(&importer->path, *name));
        TRY(import_entry(importer, fd, (struct place){id, *name}));
        buf_resize(&importer->path, length);
    }
    importer->depth--;
    return 0;
}

static int import_root(struct importer *importer)
{
    TRY(buf_printf(&importer->path, "%s", importer->import->source));
    importer->relative = importer->path.length + 1;
    AUTO_CLOSE int fd = open(importer->path.data, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    struct stat status;
    if (fd < 0 || fstat(fd, &status) < 0)
        return last_error();
    TRY(copy_xattrs(importer, fd, area_root(AREA_PROJECT)));
    TRY(import_children(importer, fd, area_root(AREA_PROJECT)));
    return copy_attributes(importer, area_root(AREA_PROJECT), &status);
}

static int explain(const struct importer *importer, int result, struct error *error)
{
    const char *path = buf_text(&importer->path);
    if (importer->store_failed || result == -ENOMEM || result == -ECANCELED)
        return FAIL_ERRNO(error, result, "cannot store %s", path);
    if (result == -ENOENT || result == -ESTALE)
        return FAIL_HINT(error, -EBUSY,
                         "stop what is changing it and try again, or leave it out with --exclude",
                         "%s vanished or shrank while it was being imported", path);
    if (result == -ETOODEEP)
        return FAIL_HINT(error, result, "leave it out with --exclude",
                         "directories nest more than %d deep in %.200s...", DEPTH_LIMIT, path);
    error_format(error, result, "cannot read %s", path);
    error_hint(error, "make it readable%s",
               importer->depth ? ", or leave it out with --exclude" : "");
    return result;
}

int transfer_import(struct volume *volume, const struct import *import, struct progress *progress,
                    struct error *error)
{
    AUTO_FREE struct importer *importer = calloc(1, sizeof(*importer));
    if (!importer)
        return -ENOMEM;
    importer->volume = volume;
    importer->import = import;
    importer->progress = progress;
    int r = import_root(importer);
    if (r < 0)
        r = explain(importer, r, error);
    buf_free(&importer->path);
    table_clear(&importer->linked, free);
    return r;
}

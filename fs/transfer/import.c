/*
 * From a directory of the host into a tree. Each name is opened relative to its directory, and no
 * symlink is followed. The tree's lock is never held while the host is read, which may be slow.
 *
 * A first import must be faithful, so a file that vanishes or cannot be read fails it. A rescan
 * (rescan.c) meets a directory that is in use, and takes it as it comes.
 */
#include "fs/base/directory.h"
#include "fs/base/io.h"
#include "fs/transfer/gitlink.h"
#include "fs/transfer/host.h"
#include "fs/transfer/host_database.h"
#include "fs/transfer/importer.h"
#include "fs/tree/file.h"
#include "fs/tree/image_ids.h"
#include "fs/tree/xattr.h"

#include <fcntl.h>
#include <limits.h>
#include <sys/xattr.h>

enum {
    RESCAN_ATTEMPTS = 5 /* at a file that keeps changing as it is read */
};

/* A file with several names that has been imported under one of them. */
struct linked {
    struct table_link link; /* by inode number */
    struct linked_file file;
};

void importer_free(struct importer *importer)
{
    buf_free(&importer->path);
    table_clear(&importer->linked, free);
    findings_release(&importer->findings);
    map_free(&importer->databases);
    free(importer);
}

struct importer *importer_new(struct volume *volume, const struct import *import,
                              struct progress *progress)
{
    AUTO(importer_freep) struct importer *importer = calloc(1, sizeof(*importer));
    if (!importer || buf_printf(&importer->path, "%s", import->source) < 0)
        return NULL;
    importer->volume = volume;
    importer->import = import;
    importer->progress = progress;
    importer->relative = importer->path.length + 1;
    return STEAL(importer);
}

int importer_stored(struct importer *importer, int result)
{
    importer->store_failed |= result < 0;
    return result;
}

static int store_chunk(struct importer *importer, file_id id, uint64_t offset, size_t length)
{
    TRY(importer_stored(importer, volume_make_room(importer->volume)));
    LOCKED_TREE(tree, importer->volume);
    return importer_stored(importer, file_write(tree, id, offset, importer->chunk, length));
}

/* Chunks end at multiples of their size, so equal files give equal objects. */
static int copy_range(struct importer *importer, int fd, file_id id, uint64_t at, uint64_t end)
{
    while (at < end) {
        ssize_t n = TRY(pread_full(fd, importer->chunk, min_u64(end - at, CHUNK - at % CHUNK), at));
        if (n == 0)
            return -ESTALE;
        TRY(store_chunk(importer, id, at, (size_t)n));
        TRY(progress_add(importer->progress, 0, (uint64_t)n));
        at += (uint64_t)n;
    }
    return 0;
}

static int copy_data(struct importer *importer, int fd, file_id id, const struct stat *status)
{
    if (status->st_size)
        host_expose_mapped_writes(fd);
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

/* Returns 1 if the earlier import had the same file at this place, whose data is then shared. */
static int reuse_data(struct importer *importer, int fd, file_id id, const struct stat *status)
{
    const struct earlier_import *earlier = importer->import->earlier;
    if (!earlier || !host_times_tell(fd))
        return 0;
    LOCKED_TREE(tree, importer->volume);
    AUTO_BUF struct buf path = {0};
    struct inode old;
    TRY(importer_stored(importer, path_of(tree, id, &path)));
    if (path_lookup(earlier->tree, (struct tree_path){area_of(id), path.data}, &old) < 0 ||
        !host_is_unchanged(earlier, status, &old))
        return 0;
    struct file_range whole = {earlier->tree, old.id, 0, old.size};
    return importer_stored(importer, file_share(tree, id, 0, &whole)) ?: 1;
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
        if (!starts_with(name, "user."))
            continue;
        ssize_t length = fgetxattr(fd, name, value, XATTR_SIZE_MAX);
        if (length < 0)
            return last_error();
        LOCKED_TREE(tree, importer->volume);
        TRY(importer_stored(importer, xattr_set(tree, id, name, value, (size_t)length, 0)));
    }
    return 0;
}

/* The owner of an image's top directory is its root, and may begin a range in /etc/subuid. */
static uint32_t id_in_image(uint32_t id, uint32_t tops)
{
    const uint32_t usual_range = 65536;
    bool shifted = id == tops || (tops >= usual_range && id - tops < usual_range);
    return image_id(shifted ? id - tops : id);
}

int importer_copy_attributes(struct importer *importer, file_id id, const struct stat *status)
{
    LOCKED_TREE(tree, importer->volume);
    struct inode inode;
    TRY(importer_stored(importer, inode_get(tree, id, &inode)));
    if (S_ISREG(inode.mode))
        inode.size = max_u64(inode.size, (uint64_t)status->st_size);
    inode.mode = status->st_mode;
    if (area_of(id) == AREA_ROOT) {
        inode.uid = id_in_image(status->st_uid, importer->top.st_uid);
        inode.gid = id_in_image(status->st_gid, importer->top.st_gid);
    }
    inode.atime = status->st_atim;
    inode.mtime = status->st_mtim;
    inode.ctime = status->st_ctim;
    return importer_stored(importer, inode_put(tree, &inode));
}

static int clear(struct tree *tree, struct place place)
{
    return ok_if_missing(path_remove_all(tree, place));
}

int importer_clear(struct importer *importer, struct place place)
{
    LOCKED_TREE(tree, importer->volume);
    return importer_stored(importer, clear(tree, place));
}

/* What is there gives way, except that a directory stays for a directory. */
static int create_over(struct tree *tree, struct place place, const struct new_file *file,
                       struct inode *out)
{
    int r = name_create(tree, place, file, out);
    if (r != -EEXIST)
        return r;
    TRY(entry_lookup(tree, place.directory, place.name, out));
    if (S_ISDIR(out->mode) && S_ISDIR(file->mode))
        return 0;
    return clear(tree, place) ?: name_create(tree, place, file, out);
}

static int create(struct importer *importer, struct place place, const struct stat *status,
                  const char *target, file_id *out)
{
    TRY(importer_stored(importer, volume_make_room(importer->volume)));
    LOCKED_TREE(tree, importer->volume);
    struct new_file file = own_file(tree, status->st_mode);
    file.device = status->st_rdev;
    file.target = target;
    struct inode inode;
    TRY(importer_stored(importer, create_over(tree, place, &file, &inode)));
    *out = inode.id;
    return 0;
}

/* Returns 1 if a copy is still there, and of the file as it is now: a rescan may replace it. */
static int is_intact(const struct tree *tree, const struct linked_file *file,
                     const struct stat *status)
{
    struct inode copy;
    return TRY(was_found(inode_get(tree, file->copy.id, &copy))) &&
           copy.generation == file->copy.generation && same_time(file->ctime, status->st_ctim);
}

static int link_over(struct tree *tree, struct place place, file_id id)
{
    struct inode there;
    if (TRY(was_found(entry_lookup(tree, place.directory, place.name, &there))) && there.id == id)
        return 0;
    return clear(tree, place) ?: name_link(tree, place, id, &there);
}

/* Returns 1 if the file was there under another name. */
static int link_if_known(struct importer *importer, struct place place, const struct stat *status,
                         file_id *out)
{
    LOCKED_TREE(tree, importer->volume);
    TABLE_MATCHES (link, &importer->linked, status->st_ino) {
        const struct linked_file *known = &((const struct linked *)link)->file;
        if (known->device != status->st_dev ||
            !TRY(importer_stored(importer, is_intact(tree, known, status))))
            continue;
        *out = known->copy.id;
        return importer_stored(importer, link_over(tree, place, *out)) ?: 1;
    }
    return 0;
}

int importer_remember(struct importer *importer, struct linked_file file)
{
    struct linked *linked = malloc(sizeof(*linked));
    if (!linked)
        return -ENOMEM;
    linked->file = file;
    table_insert(&importer->linked, &linked->link, file.inode);
    return 0;
}

static int remember_copy(struct importer *importer, const struct stat *status, file_id id)
{
    LOCKED_TREE(tree, importer->volume);
    struct inode copy;
    TRY(importer_stored(importer, inode_get(tree, id, &copy)));
    importer->met_links = true;
    return importer_remember(importer,
                             (struct linked_file){status->st_dev, status->st_ino, status->st_ctim,
                                                  inode_summarize(&copy)});
}

static int import_children(struct importer *importer, int fd, file_id id);

/* The name may have been given to something else since the stat. */
static int import_opened(struct importer *importer, struct host_file from, struct place place,
                         struct stat *status, file_id *id)
{
    mode_t type = status->st_mode & S_IFMT;
    AUTO_CLOSE int fd = host_open_file(from.directory, from.name);
    TRY(fd);
    if (fstat(fd, status) < 0)
        return last_error();
    if ((status->st_mode & S_IFMT) != type)
        return -ESTALE;
    TRY(create(importer, place, status, NULL, id));
    TRY(copy_xattrs(importer, fd, *id));
    if (S_ISDIR(type))
        return importer->in_database ? 0 : import_children(importer, fd, *id);
    int reused = reuse_data(importer, fd, *id, status);
    return reused ?: copy_data(importer, fd, *id, status);
}

static int import_new(struct importer *importer, struct host_file from, struct place place,
                      struct stat *status, file_id *id)
{
    if (S_ISDIR(status->st_mode) || S_ISREG(status->st_mode))
        return import_opened(importer, from, place, status, id);
    if (!S_ISLNK(status->st_mode))
        return create(importer, place, status, NULL, id);
    ssize_t length = readlinkat(from.directory, from.name, importer->chunk, PATH_MAX);
    if (length < 0)
        return last_error();
    importer->chunk[length] = '\0';
    return create(importer, place, status, importer->chunk, id);
}

int importer_copy(struct importer *importer, struct host_file from, struct place place,
                  struct stat *status)
{
    bool shared = !S_ISDIR(status->st_mode) && status->st_nlink > 1 && !importer->in_database;
    file_id id = 0;
    bool known = shared && TRY(link_if_known(importer, place, status, &id));
    if (!known)
        TRY(import_new(importer, from, place, status, &id));
    if (!known && shared)
        TRY(remember_copy(importer, status, id));
    TRY(importer_copy_attributes(importer, id, status));
    return progress_add(importer->progress, !S_ISDIR(status->st_mode), 0);
}

bool importer_leaves_out(const struct importer *importer, bool directory)
{
    const char *path = importer->path.data;
    return import_leaves_out(importer->import, path, path + importer->relative, directory);
}

/* Returns 1 if the file in hand belongs to a database, after importing all of that. */
static int import_database_of_file(struct importer *importer, int directory, struct place place)
{
    AUTO_DATABASE struct database database = {0};
    if (!TRY(host_database_of_file(directory, place.name, &database)))
        return 0;
    buf_resize(&importer->path, importer->path.length - strlen(place.name) - 1);
    TRY(import_database(importer, directory, place.directory, &database));
    return path_join(&importer->path, place.name) ?: 1;
}

static int try_entry(struct importer *importer, int directory, struct place place)
{
    const char *path = importer->path.data;
    struct stat status;
    size_t stem = database_stem_length(path);
    if (host_is_staged(place.name) || importer_leaves_out(importer, false))
        return 0;
    if (fstatat(directory, place.name, &status, AT_SYMLINK_NOFOLLOW) < 0)
        return errno == ENOENT && importer_passes_database(importer, path, stem) ? 0 : last_error();
    if (S_ISDIR(status.st_mode) && importer_leaves_out(importer, true))
        return 0;
    if (strcmp(place.name, ".git") == 0)
        TRY(strings_add(&importer->findings.repositories, path + importer->relative));
    if (!S_ISDIR(status.st_mode) && database_may_include(place.name, (uint64_t)status.st_size) &&
        TRY(import_database_of_file(importer, directory, place)))
        return 0;
    if (importer->import->earlier && !S_ISDIR(status.st_mode) && status.st_nlink > 1)
        TRY(strings_add(&importer->findings.unsettled, importer->path.data + importer->relative));
    return importer_copy(importer, (struct host_file){directory, place.name}, place, &status);
}

int importer_take_entry(struct importer *importer, int directory, struct place place)
{
    size_t length = importer->path.length;
    int r = try_entry(importer, directory, place);
    for (int i = 1; r == -ESTALE && importer->import->earlier && i < RESCAN_ATTEMPTS &&
                    importer->path.length == length;
         i++)
        r = try_entry(importer, directory, place);
    if (!importer->import->earlier || importer->store_failed || (r != -ENOENT && r != -EACCES))
        return r;
    importer->progress->unreadable += r == -EACCES;
    return r == -ENOENT ? importer_clear(importer, place) : 0;
}

static int import_children(struct importer *importer, int fd, file_id id)
{
    if (importer->depth > DEPTH_LIMIT)
        return -ETOODEEP;
    AUTO_STRINGS struct strings names = {0};
    AUTO_DATABASE struct database database = {0};
    TRY(list_directory(fd, &names));
    importer->depth++;
    int is_database = host_database_of_directory(fd, &database);
    TRY(is_database <= 0 ? is_database : import_database(importer, fd, id, &database));
    size_t length = importer->path.length;
    ARRAY_EACH (name, &names) {
        if (is_database && database_role(&database, *name) != DATABASE_OUTSIDER)
            continue;
        TRY(path_join(&importer->path, *name));
        TRY(importer_take_entry(importer, fd, (struct place){id, *name}));
        buf_resize(&importer->path, length);
    }
    importer->depth--;
    return 0;
}

static int import_root(struct importer *importer, enum area area)
{
    AUTO_CLOSE int fd = open(importer->path.data, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    struct stat status;
    if (fd < 0 || fstat(fd, &status) < 0)
        return last_error();
    TRY(copy_xattrs(importer, fd, area_root(area)));
    TRY(import_children(importer, fd, area_root(area)));
    return importer_copy_attributes(importer, area_root(area), &status);
}

int importer_make_place(struct importer *importer, struct tree_path where, struct place *out)
{
    AUTO_BUF struct buf above = {0};
    struct inode parent;
    TRY(path_split(where.path, &above, &out->name));
    LOCKED_TREE(tree, importer->volume);
    TRY(importer_stored(importer, path_make_directories(
                                      tree, (struct tree_path){where.area, above.data}, &parent)));
    out->directory = parent.id;
    return 0;
}

/* Returns 1 if the source is a file of a database, which then comes with the rest. */
static int import_named_database(struct importer *importer, struct place place)
{
    const char *source = importer->import->source, *name = strrchr(source, '/') + 1;
    AUTO_FREE char *above = strndup(source, (size_t)(name - source));
    AUTO_CLOSE int directory = above ? open(above, O_RDONLY | O_DIRECTORY | O_CLOEXEC) : -1;
    if (directory < 0 || strcmp(name, place.name) != 0)
        return 0;
    importer->relative = (size_t)(name - source);
    return import_database_of_file(importer, directory, place);
}

static int import_at(struct importer *importer, struct tree_path where)
{
    if (!*where.path)
        return import_root(importer, where.area);
    struct host_file from = {AT_FDCWD, importer->import->source};
    struct place place;
    struct stat status;
    TRY(importer_make_place(importer, where, &place));
    if (lstat(from.name, &status) < 0)
        return last_error();
    bool done = S_ISREG(status.st_mode) && TRY(import_named_database(importer, place));
    return done ? 0 : importer_copy(importer, from, place, &status);
}

int importer_explain(const struct importer *importer, int result, struct error *error)
{
    const char *path = buf_text(&importer->path);
    if (importer->store_failed || result == -ENOMEM || result == -ECANCELED)
        return FAIL_ERRNO(error, result, "cannot store %s", path);
    if (importer->busy)
        return FAIL_HINT(
            error, -EBUSY,
            importer->import->earlier
                ? "stop what is writing to it and try again"
                : "stop what is writing to it and try again, or leave it out with --exclude",
            "the %s database %s is written too often to be copied", importer->busy->name, path);
    if (result == -ESTALE && importer->import->earlier)
        return FAIL_HINT(error, -EBUSY, "stop what is changing it and try again",
                         "%s shrank each time that it was read", path);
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

int importer_absorb_repositories(struct importer *importer, struct error *error)
{
    struct strings *repositories = &importer->findings.repositories;
    strings_sort_unique(repositories);
    ARRAY_EACH (dot_git, repositories)
        TRY(gitlink_absorb(importer->volume, importer->import, *dot_git, importer->progress,
                           error));
    return 0;
}

int transfer_import(struct volume *volume, const struct import *import, struct progress *progress,
                    struct error *error)
{
    AUTO(importer_freep) struct importer *importer = importer_new(volume, import, progress);
    if (!importer)
        return -ENOMEM;
    int r = import_root(importer, AREA_PROJECT);
    return r < 0 ? importer_explain(importer, r, error)
                 : importer_absorb_repositories(importer, error);
}

int transfer_import_at(struct volume *volume, const struct import *import, struct tree_path where,
                       struct progress *progress, struct error *error)
{
    AUTO(importer_freep) struct importer *importer = importer_new(volume, import, progress);
    if (!importer)
        return -ENOMEM;
    if (where.area == AREA_ROOT)
        stat(import->source, &importer->top); /* if this fails, so does the import */
    int r = import_at(importer, where);
    return r < 0 ? importer_explain(importer, r, error) : 0;
}

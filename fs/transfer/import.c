/*
 * From a directory of the host into a tree. Each name is opened relative to its directory, and no
 * symlink is followed. The tree's lock is never held while the host is read, which may be slow.
 *
 * A first import must be faithful, so a file that vanishes or cannot be read fails it. A rescan
 * visits only what the survey found stale, in a directory that is in use: what vanishes is removed,
 * and what cannot be read stays as it was.
 */
#include "fs/base/directory.h"
#include "fs/base/io.h"
#include "fs/transfer/gitlink.h"
#include "fs/transfer/host.h"
#include "fs/transfer/host_database.h"
#include "fs/transfer/importer.h"
#include "fs/tree/file.h"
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
    dev_t device;
    file_id id;
};

static void importer_free(struct importer *importer)
{
    buf_free(&importer->path);
    table_clear(&importer->linked, free);
    findings_release(&importer->findings);
    map_free(&importer->databases);
    free(importer);
}

DEFINE_CLEANUP(struct importer, importer_free)

static struct importer *importer_new(struct volume *volume, const struct import *import,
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

/* Comes last, since adding data or entries sets the times. */
static int copy_attributes(struct importer *importer, file_id id, const struct stat *status)
{
    LOCKED_TREE(tree, importer->volume);
    struct inode inode;
    TRY(importer_stored(importer, inode_get(tree, id, &inode)));
    if (S_ISREG(inode.mode))
        inode.size = max_u64(inode.size, (uint64_t)status->st_size);
    inode.mode = status->st_mode;
    inode.atime = status->st_atim;
    inode.mtime = status->st_mtim;
    inode.ctime = status->st_ctim;
    return importer_stored(importer, inode_put(tree, &inode));
}

static int clear(struct tree *tree, struct place place)
{
    int r = path_remove_all(tree, place);
    return r == -ENOENT ? 0 : r;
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

/* Returns 1 if the file was there under another name. */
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
        return importer_stored(importer,
                               clear(tree, place) ?: name_link(tree, place, known->id, &inode))
                   ?: 1;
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
    /* A rescan may replace a file that it has just read, so it keeps no list of them to link to. */
    bool shared = !S_ISDIR(status->st_mode) && status->st_nlink > 1 && !importer->import->earlier &&
                  !importer->in_database;
    file_id id = 0;
    bool known = shared && TRY(link_if_known(importer, place, status, &id));
    if (!known)
        TRY(import_new(importer, from, place, status, &id));
    if (!known && shared)
        TRY(remember(importer, status, id));
    TRY(copy_attributes(importer, id, status));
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
    return importer_copy(importer, (struct host_file){directory, place.name}, place, &status);
}

/* A rescan meets a directory that is in use, and takes it as it comes. */
static int import_entry(struct importer *importer, int directory, struct place place)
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
        TRY(import_entry(importer, fd, (struct place){id, *name}));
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
    return copy_attributes(importer, area_root(area), &status);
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

/* Returns 1 with the directory of the tree that holds a path, or 0 if that has been replaced. */
static int find_place(struct importer *importer, const char *path, struct place *out)
{
    AUTO_BUF struct buf above = {0};
    struct inode parent;
    TRY(path_split(path, &above, &out->name));
    LOCKED_TREE(tree, importer->volume);
    int r = path_lookup(tree, (struct tree_path){AREA_PROJECT, above.data}, &parent);
    if (r < 0)
        return r == -ENOENT || r == -ENOTDIR ? 0 : importer_stored(importer, r);
    out->directory = parent.id;
    return S_ISDIR(parent.mode);
}

static int import_stale(struct importer *importer, int root, const char *path)
{
    struct place place;
    if (!TRY(find_place(importer, path, &place)))
        return 0;
    buf_resize(&importer->path, importer->relative - 1);
    TRY(path_join(&importer->path, path));
    AUTO_CLOSE int directory = host_open_parent(root, path, &place.name);
    if (directory < 0)
        return directory == -ENOENT || directory == -ENOTDIR ? 0 : directory;
    return import_entry(importer, directory, place);
}

/* Returns 1 if a stale path belongs to a database, after importing all of that. */
static int import_stale_database(struct importer *importer, int root, const char *path,
                                 struct database_memo *memo)
{
    AUTO_DATABASE struct database database = {0};
    AUTO_BUF struct buf leader = {0}, holder = {0};
    struct place place;
    if (!TRY(host_database_classify(root, path, memo, &database)))
        return 0;
    TRY(database_leader_path(&database, &leader));
    if (!TRY(find_place(importer, leader.data, &place)))
        return 1;
    TRY(path_split(leader.data, &holder, &place.name));
    buf_resize(&importer->path, importer->relative - 1);
    TRY(holder.length ? path_join(&importer->path, holder.data) : 0);
    buf_remove(&database.path, 0,
               min_u64(database.path.length, (size_t)(place.name - leader.data)));
    AUTO_CLOSE int directory = host_open_directory(root, buf_text(&holder));
    if (directory < 0)
        return directory == -ENOENT || directory == -ENOTDIR ? 1 : directory;
    return import_database(importer, directory, place.directory, &database) ?: 1;
}

static int rescan_once(struct importer *importer, int root)
{
    AUTO(database_memo_release) struct database_memo memo = {0};
    TRY(survey_directory(root, importer->import, &importer->findings));
    importer->progress->unreadable += importer->findings.unreadable;
    ARRAY_EACH (path, &importer->findings.stale)
        TRY(import_stale_database(importer, root, *path, &memo)
                ?: import_stale(importer, root, *path));
    return 0;
}

/* Takes back all that the rescan did, so that it can start again without a busy database. */
static int start_again(struct importer *importer, struct strings *busy)
{
    struct tree_state earlier;
    TRY(strings_add(busy, importer->path.length < importer->relative
                              ? ""
                              : importer->path.data + importer->relative));
    map_free(&importer->databases);
    ARRAY_EACH (path, busy) {
        buf_resize(&importer->path, importer->relative - 1);
        TRY(**path ? path_join(&importer->path, *path) : 0);
        TRY(importer_pass_database(importer, &importer->path));
    }
    findings_release(&importer->findings);
    importer->busy = NULL;
    importer->depth = 0;
    TRY(importer_stored(importer, tree_seal(importer->import->earlier->tree, &earlier)));
    LOCKED_TREE(tree, importer->volume);
    tree_reset(tree, &earlier);
    return 0;
}

static int rescan(struct importer *importer, struct strings *busy)
{
    AUTO_CLOSE int root = open(importer->path.data, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (root < 0)
        return last_error();
    for (uint64_t unreadable = importer->progress->unreadable;;) {
        int r = rescan_once(importer, root);
        if (!importer->busy || !busy)
            return r;
        TRY(start_again(importer, busy));
        importer->progress->unreadable = unreadable;
    }
}

static int explain(const struct importer *importer, int result, struct error *error)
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

static int absorb_repositories(const struct importer *importer, struct error *error)
{
    ARRAY_EACH (dot_git, &importer->findings.repositories)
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
    return r < 0 ? explain(importer, r, error) : absorb_repositories(importer, error);
}

int transfer_import_at(struct volume *volume, const struct import *import, struct tree_path where,
                       struct progress *progress, struct error *error)
{
    AUTO(importer_freep) struct importer *importer = importer_new(volume, import, progress);
    if (!importer)
        return -ENOMEM;
    int r = import_at(importer, where);
    return r < 0 ? explain(importer, r, error) : 0;
}

int transfer_rescan(struct volume *volume, const struct import *import, struct strings *leftovers,
                    struct strings *busy, struct progress *progress, struct error *error)
{
    AUTO(importer_freep) struct importer *importer = importer_new(volume, import, progress);
    if (!importer)
        return -ENOMEM;
    importer->hurries = busy;
    int r = rescan(importer, busy);
    if (r < 0)
        return explain(importer, r, error);
    TRY(strings_add_all(leftovers, &importer->findings.leftovers));
    return absorb_repositories(importer, error);
}

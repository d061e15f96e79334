/*
 * Copying a database that may be in use. The copy is what a power cut would have left, from which
 * every engine recovers.
 *
 * A round lists the members, reads those that the tree does not have yet, and lists them again. If
 * no data file has changed in between, the tree has them all as they were at one instant. Logs may
 * have grown, since they are read after that instant, but may not have been restarted. Otherwise
 * another round follows, which reads only what has changed and so is likelier to succeed.
 *
 * From the second round on, the engine's own reader locks hold writers off the data files. They
 * only help a round to succeed: the second list alone says that it did.
 */
#include "fs/base/clock.h"
#include "fs/base/directory.h"
#include "fs/base/io.h"
#include "fs/database/in_tree.h"
#include "fs/transfer/host.h"
#include "fs/transfer/host_database.h"
#include "fs/transfer/importer.h"
#include "fs/tree/file.h"

#include <fcntl.h>

/* It gives up after this long, but not before LEAST_ROUNDS. */
#define TIMEOUT (3 * SECOND)
#define SHORT_TIMEOUT (SECOND / 2)
enum {
    LEAST_ROUNDS = 4,
    LOG_HEADER_SIZE = 32 /* a log that is restarted gets a new salt within these bytes */
};

struct member {
    char *path;
    enum database_role role;
    struct stat status;
};

DEFINE_ARRAY(members, struct member);

struct copier {
    struct importer *importer;
    const struct database *database;
    int directory;
    size_t length; /* of the directory's path on the host */
    enum area area;
    struct buf place;       /* its path in the tree */
    struct members members; /* as the round began; a directory before its entries */
    int64_t read_since;     /* what the tree has was read after this time */
    struct ints locks;      /* descriptors */
};

static void members_free(struct members *members)
{
    ARRAY_FREE_OWNING(members, path);
}

static void copier_release(struct copier *copier)
{
    copier->importer->in_database = false;
    buf_free(&copier->place);
    members_free(&copier->members);
    reader_locks_release(&copier->locks);
}

static bool holds_data(enum database_role role)
{
    return role == DATABASE_DATA || role == DATABASE_LOG;
}

static bool means_changed(int result)
{
    return result == -ESTALE || is_missing_path(result) || result == -ELOOP;
}

/* Makes a member the file in hand. */
static int turn_to(const struct copier *copier, const char *path)
{
    buf_resize(&copier->importer->path, copier->length);
    return *path ? path_join(&copier->importer->path, path) : 0;
}

static int list_below(const struct copier *copier, const char *path, struct members *members);

static int list_member(const struct copier *copier, struct host_file file, const char *path,
                       struct members *members)
{
    struct member member = {.role = database_role(copier->database, path)};
    TRY(turn_to(copier, path));
    if (member.role == DATABASE_OUTSIDER || host_is_staged(file.name) ||
        importer_leaves_out(copier->importer, false))
        return 0;
    if (fstatat(file.directory, file.name, &member.status, AT_SYMLINK_NOFOLLOW) < 0)
        return errno == ENOENT || errno == ENAMETOOLONG ? 0 : last_error();
    bool directory = S_ISDIR(member.status.st_mode);
    if (directory && importer_leaves_out(copier->importer, true))
        return 0;
    if (S_ISREG(member.status.st_mode) &&
        faccessat(file.directory, file.name, R_OK, AT_EACCESS) < 0)
        return last_error();
    member.path = strdup(path);
    TRY(ARRAY_PUSH_OWNING(members, path, member));
    return directory ? list_below(copier, path, members) : 0;
}

static int list_below(const struct copier *copier, const char *path, struct members *members)
{
    AUTO_CLOSE int fd = host_open_directory(copier->directory, path);
    AUTO_STRINGS struct strings names = {0};
    TRY(fd < 0 ? fd : list_directory(fd, &names));
    ARRAY_EACH (name, &names) {
        AUTO_BUF struct buf below = {0};
        TRY(buf_printf(&below, "%s%s%s", path, *path ? "/" : "", *name));
        TRY(below.length > 2 * (size_t)DEPTH_LIMIT ? -ETOODEEP : 0);
        TRY(list_member(copier, (struct host_file){fd, *name}, below.data, members));
    }
    return 0;
}

static int list_members(const struct copier *copier, struct members *members)
{
    AUTO_BUF struct buf name = {0};
    members_free(members);
    if (copier->database->engine->mark)
        return list_below(copier, "", members);
    for (const char *const *ending = copier->database->engine->endings; *ending; ending++) {
        TRY(database_member_path(copier->database, *ending, &name));
        TRY(list_member(copier, (struct host_file){copier->directory, name.data}, name.data,
                        members));
    }
    return 0;
}

static int path_in_tree(const struct copier *copier, const char *path, struct buf *out)
{
    return buf_printf(out, "%s%s%s", buf_text(&copier->place),
                      copier->place.length && *path ? "/" : "", path);
}

static int find_copy(const struct copier *copier, const char *path, struct inode *out)
{
    AUTO_BUF struct buf whole = {0};
    TRY(path_in_tree(copier, path, &whole));
    LOCKED_TREE(tree, copier->importer->volume);
    return importer_stored(
        copier->importer, database_lookup(tree, (struct tree_path){copier->area, whole.data}, out));
}

static int copy_member(const struct copier *copier, const struct member *member)
{
    AUTO_BUF struct buf whole = {0};
    struct host_file from;
    struct place place;
    struct stat status;
    struct inode copy;
    TRY(turn_to(copier, member->path));
    AUTO_CLOSE int parent = host_open_parent(copier->directory, member->path, &from.name);
    TRY(from.directory = parent);
    if (fstatat(parent, from.name, &status, AT_SYMLINK_NOFOLLOW) < 0)
        return last_error();
    TRY(find_copy(copier, member->path, &copy));
    if (S_ISDIR(status.st_mode)
            ? status.st_mode == copy.mode && same_time(status.st_ctim, copy.ctime)
            : host_is_unchanged(&(struct earlier_import){.began = copier->read_since}, &status,
                                &copy))
        return 0;
    TRY(path_in_tree(copier, member->path, &whole));
    TRY(importer_make_place(copier->importer, (struct tree_path){copier->area, whole.data},
                            &place));
    return importer_copy(copier->importer, from, place, &status);
}

/* Goes through all of them whatever changes, since `read_since` is to hold for each. */
static int copy_members(struct copier *copier)
{
    ARRAY_EACH (member, &copier->members)
        if (member->role == DATABASE_DATA && S_ISREG(member->status.st_mode))
            host_await_new_time(&member->status);
    int64_t began = clock_wall();
    int result = 0;
    ARRAY_EACH (member, &copier->members) {
        int r = copy_member(copier, member);
        if (!means_changed(r))
            TRY(r);
        else if (holds_data(member->role))
            result = -ESTALE;
    }
    copier->read_since = began;
    return result;
}

static int has_same_header(const struct copier *copier, const char *path)
{
    char copied[LOG_HEADER_SIZE], present[LOG_HEADER_SIZE];
    const char *name;
    struct inode copy;
    AUTO_CLOSE int parent = host_open_parent(copier->directory, path, &name);
    AUTO_CLOSE int fd = parent < 0 ? parent : host_open_file(parent, name);
    TRY(fd);
    TRY(find_copy(copier, path, &copy));
    ssize_t length = TRY(pread_full(fd, present, min_u64(copy.size, sizeof(present)), 0));
    LOCKED_TREE(tree, copier->importer->volume);
    ssize_t n = file_read(tree, copy.id, 0, copied, sizeof(copied));
    TRY(importer_stored(copier->importer, (int)n));
    return n == length && memcmp(copied, present, (size_t)n) == 0;
}

static int held_still(const struct copier *copier, const struct member *then,
                      const struct member *now)
{
    const struct stat *a = &then->status, *b = &now->status;
    if (strcmp(then->path, now->path) != 0 || a->st_ino != b->st_ino || a->st_mode != b->st_mode)
        return 0;
    if (!S_ISREG(a->st_mode))
        return 1;
    if (then->role == DATABASE_LOG)
        return b->st_size >= a->st_size ? has_same_header(copier, then->path) : 0;
    return a->st_size == b->st_size && same_time(a->st_ctim, b->st_ctim);
}

/* The first member from `*index` on that holds data, or NULL. */
static const struct member *next_with_data(const struct members *members, size_t *index)
{
    while (*index < members->count) {
        const struct member *member = &members->items[(*index)++];
        if (holds_data(member->role))
            return member;
    }
    return NULL;
}

static int check_still(const struct copier *copier)
{
    AUTO(members_free) struct members members = {0};
    TRY(list_members(copier, &members));
    for (size_t i = 0, j = 0;;) {
        const struct member *then = next_with_data(&copier->members, &i),
                            *now = next_with_data(&members, &j);
        if (!then || !now)
            return then || now ? -ESTALE : 0;
        if (!TRY(held_still(copier, then, now)))
            return -ESTALE;
    }
}

/* What the tree has from an earlier import or round, and the host has no more. */
static int remove_vanished(const struct copier *copier)
{
    AUTO_DATABASE struct database copy = {.engine = copier->database->engine};
    AUTO_STRINGS struct strings paths = {0};
    AUTO_MAP struct map listed = {0};
    AUTO_TREE struct tree tree;
    volume_view(copier->importer->volume, &tree);
    TRY(path_in_tree(copier, buf_text(&copier->database->path), &copy.path));
    TRY(importer_stored(copier->importer, database_list(&copy, &tree, copier->area, &paths)));
    ARRAY_EACH (member, &copier->members)
        TRY(map_set(&listed, path_hash(member->path), 1));
    for (size_t i = strings_count(&paths); i-- > 0;) {
        const char *whole = strings_array(&paths)[i],
                   *path = whole + copier->place.length + (copier->place.length > 0);
        struct place place;
        if (!map_get(&listed, path_hash(path)))
            TRY(importer_make_place(copier->importer, (struct tree_path){copier->area, whole},
                                    &place)
                    ?: importer_clear(copier->importer, place));
    }
    return 0;
}

/* Directories get their times last, since adding entries sets them. */
static int finish(struct copier *copier)
{
    reader_locks_release(&copier->locks);
    TRY(remove_vanished(copier));
    ARRAY_EACH (member, &copier->members) {
        int r = S_ISDIR(member->status.st_mode) ? copy_member(copier, member) : 0;
        TRY(means_changed(r) ? 0 : r);
    }
    return 0;
}

/* The last round's count stands for all of them. */
static void recount(const struct copier *copier, const struct progress *before)
{
    struct progress *progress = copier->importer->progress;
    progress->files = before->files;
    progress->bytes = before->bytes;
    ARRAY_EACH (member, &copier->members) {
        progress->files += !S_ISDIR(member->status.st_mode);
        progress->bytes += S_ISREG(member->status.st_mode) ? (uint64_t)member->status.st_size : 0;
    }
}

static int copy_in_rounds(struct copier *copier)
{
    struct importer *importer = copier->importer;
    int64_t deadline = clock_steady() + (importer->skips_busy ? SHORT_TIMEOUT : TIMEOUT);
    struct progress before = *importer->progress;
    for (int round = 0; round < LEAST_ROUNDS || clock_steady() < deadline; round++) {
        if (round)
            TRY(reader_locks_take(&copier->locks, copier->directory, copier->database));
        int r = list_members(copier, &copier->members);
        if (r == -EACCES && importer->import->earlier && !round) {
            importer->progress->unreadable++;
            return 0;
        }
        r = r ?: copy_members(copier) ?: check_still(copier);
        if (round)
            recount(copier, &before);
        if (!means_changed(r) || importer->store_failed)
            return r ?: finish(copier);
    }
    importer->busy = copier->database->engine;
    return turn_to(copier, buf_text(&copier->database->path)) ?: -EBUSY;
}

int importer_pass_database(struct importer *importer, const struct buf *path)
{
    return map_set(&importer->databases, path_hash_prefix(path->data, path->length), 1);
}

bool importer_passes_database(const struct importer *importer, const char *path, size_t length)
{
    return importer->databases.count &&
           map_get(&importer->databases, path_hash_prefix(path, length));
}

/* Returns 1 unless it has been dealt with, or the file by which it is known is left out. */
static int claim(const struct copier *copier)
{
    struct importer *importer = copier->importer;
    AUTO_BUF struct buf leader = {0};
    TRY(turn_to(copier, buf_text(&copier->database->path)));
    if (importer_passes_database(importer, importer->path.data, importer->path.length))
        return 0;
    TRY(importer_pass_database(importer, &importer->path));
    TRY(database_leader_path(copier->database, &leader));
    return turn_to(copier, leader.data) ?: !importer_leaves_out(importer, false);
}

static int locate(struct copier *copier, file_id id)
{
    const struct earlier_import *earlier = copier->importer->import->earlier;
    copier->area = area_of(id);
    copier->read_since = earlier && host_times_tell(copier->directory) ? earlier->began : 0;
    LOCKED_TREE(tree, copier->importer->volume);
    return importer_stored(copier->importer, path_of(tree, id, &copier->place));
}

int import_database(struct importer *importer, int directory, file_id id,
                    const struct database *database)
{
    AUTO(copier_release)
    struct copier copier = {.importer = importer,
                            .database = database,
                            .directory = directory,
                            .length = importer->path.length};
    importer->in_database = true;
    if (TRY(claim(&copier)))
        TRY(locate(&copier, id) ?: copy_in_rounds(&copier));
    return turn_to(&copier, "");
}

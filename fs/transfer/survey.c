/*
 * Nothing is written, so the directories of one depth are examined in parallel. A file is read only
 * if its status is the stored one but proves nothing: it is too recent, or its filesystem does not
 * time every write.
 */
#include "fs/transfer/survey.h"

#include "fs/base/glob.h"
#include "fs/base/map.h"
#include "fs/base/thread.h"
#include "fs/transfer/host.h"
#include "fs/transfer/host_database.h"

#include <fcntl.h>

struct pending {
    char *path;
    struct inode inode;
    const char *only; /* the one entry to examine, or NULL */
};

DEFINE_ARRAY(level, struct pending);

struct survey {
    int root;
    const struct import *import;
    struct level level;
    struct mutex lock;
    struct level next;    /* lock; the level below */
    struct findings *out; /* lock */
};

/* One directory being examined. */
struct visit {
    struct survey *survey;
    struct tree tree;
    const struct inode *directory;
    int fd;
    bool times_tell;
    struct buf path; /* absolute, of the entry in hand */
    size_t length;   /* of the directory's own */
    uint64_t known;  /* entries that the tree has too */
};

static bool is_excluded(const struct import *import, const char *relative, bool directory)
{
    for (char *const *glob = import->excludes; *glob; glob++)
        if (glob_matches(*glob, relative, directory))
            return true;
    return false;
}

/* A glob like *.log must not take the last commits from a database that is imported. */
static bool is_needed_log(const struct import *import, const char *relative)
{
    if (!database_may_be_log(relative))
        return false;
    AUTO_CLOSE int root = open(import->source, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    AUTO_DATABASE struct database database = {0};
    AUTO_BUF struct buf leader = {0};
    return host_database_classify(root, relative, NULL, &database) > 0 &&
           database_role(&database, relative) == DATABASE_LOG &&
           database_leader_path(&database, &leader) == 0 &&
           !is_excluded(import, leader.data, false);
}

bool import_leaves_out(const struct import *import, const char *path, const char *relative,
                       bool directory)
{
    for (char *const *skipped = import->skipped; *skipped; skipped++)
        if (strcmp(*skipped, path) == 0)
            return true;
    return is_excluded(import, relative, directory) &&
           (directory || !is_needed_log(import, relative));
}

void findings_release(struct findings *findings)
{
    strings_free(&findings->stale);
    strings_free(&findings->retouched);
    strings_free(&findings->repositories);
    strings_free(&findings->leftovers);
    strings_free(&findings->unsettled);
    ARRAY_FREE(&findings->linked);
    findings->unreadable = 0;
}

void suspects_release(struct suspects *suspects)
{
    strings_free(&suspects->paths);
    strings_free(&suspects->repositories);
}

static void visit_release(struct visit *visit)
{
    tree_release(&visit->tree);
    buf_free(&visit->path);
}

static const char *relative(const struct visit *visit)
{
    return visit->path.data + strlen(visit->survey->import->source) + 1;
}

static int turn_to(struct visit *visit, const char *name)
{
    buf_resize(&visit->path, visit->length);
    return path_join(&visit->path, name);
}

static int note(const struct visit *visit, struct strings *list)
{
    GUARD(&visit->survey->lock);
    return strings_add(list, relative(visit));
}

static int descend(struct survey *survey, const char *path, const struct inode *inode)
{
    GUARD(&survey->lock);
    return ARRAY_PUSH_OWNING(&survey->next, path, (struct pending){strdup(path), *inode, NULL});
}

static int note_linked(const struct visit *visit, const struct stat *status,
                       const struct inode *inode)
{
    struct findings *out = visit->survey->out;
    GUARD(&visit->survey->lock);
    TRY(strings_add(&out->unsettled, relative(visit)));
    return ARRAY_PUSH(&out->linked, (struct linked_file){status->st_dev, status->st_ino,
                                                         status->st_ctim, inode_summarize(inode)});
}

static bool is_current(const struct visit *visit, const char *name, const struct stat *status,
                       const struct inode *inode)
{
    if (S_ISDIR(status->st_mode))
        return status->st_mode == inode->mode;
    return (visit->times_tell &&
            host_is_unchanged(visit->survey->import->earlier, status, inode)) ||
           (same_time(status->st_ctim, inode->ctime) &&
            host_matches(visit->fd, name, status, &visit->tree, inode) > 0);
}

static int examine_entry(struct visit *visit, const char *name)
{
    struct survey *survey = visit->survey;
    struct stat status;
    struct inode inode;
    TRY(turn_to(visit, name));
    if (host_is_staged(name))
        return note(visit, &survey->out->leftovers);
    if (import_leaves_out(survey->import, visit->path.data, relative(visit), false))
        return 0;
    int r = entry_lookup(&visit->tree, visit->directory->id, name, &inode);
    TRY(ok_if_missing(r));
    visit->known += r == 0;
    if (r < 0 || fstatat(visit->fd, name, &status, AT_SYMLINK_NOFOLLOW) < 0)
        return note(visit, &survey->out->stale);
    if (S_ISDIR(status.st_mode) && S_ISDIR(inode.mode))
        TRY(descend(survey, relative(visit), &inode));
    if (!is_current(visit, name, &status, &inode))
        return note(visit, &survey->out->stale);
    if (!S_ISDIR(status.st_mode) && status.st_nlink > 1)
        TRY(note_linked(visit, &status, &inode));
    return strcmp(name, ".git") == 0 ? note(visit, &survey->out->repositories) : 0;
}

static int check_still_there(void *context, const struct entry *entry)
{
    struct visit *visit = context;
    struct stat status;
    TRY(turn_to(visit, entry->name));
    if (import_leaves_out(visit->survey->import, visit->path.data, relative(visit), false) ||
        fstatat(visit->fd, entry->name, &status, AT_SYMLINK_NOFOLLOW) == 0)
        return 0;
    return note(visit, &visit->survey->out->stale);
}

static int examine_entries(struct visit *visit, DIR *stream)
{
    for (struct dirent *entry; errno = 0, (entry = readdir(stream));)
        if (strcmp(entry->d_name, ".") != 0 && strcmp(entry->d_name, "..") != 0)
            TRY(examine_entry(visit, entry->d_name));
    if (errno)
        return last_error();
    return visit->known == visit->directory->size
               ? 0
               : entry_list(&visit->tree, visit->directory->id, 0, check_still_there, visit);
}

static int examine_attributes(const struct visit *visit, const char *path)
{
    struct stat status;
    if (fstat(visit->fd, &status) < 0)
        return last_error();
    if (status.st_mode == visit->directory->mode &&
        same_time(status.st_mtim, visit->directory->mtime))
        return 0;
    GUARD(&visit->survey->lock);
    return strings_add(&visit->survey->out->retouched, path);
}

static int cannot_open(struct survey *survey, const char *path, int result)
{
    GUARD(&survey->lock);
    if (is_missing_path(result))
        return strings_add(&survey->out->stale, path);
    survey->out->unreadable++;
    return result == -EACCES ? strings_add(&survey->out->unsettled, path) : result;
}

static int examine_directory(void *context, size_t index)
{
    struct survey *survey = context;
    const struct pending *pending = &survey->level.items[index];
    AUTO_CLOSE int fd = host_open_directory(survey->root, pending->path);
    if (fd < 0)
        return cannot_open(survey, pending->path, fd);
    AUTO(closedirp) DIR *stream = fdopendir(fd);
    if (!stream)
        return last_error();
    AUTO(visit_release)
    struct visit visit = {.survey = survey, .directory = &pending->inode, .fd = steal_fd(&fd)};
    visit.times_tell = host_times_tell(visit.fd);
    tree_clone(survey->import->earlier->tree, &visit.tree);
    TRY(buf_printf(&visit.path, "%s%s%s", survey->import->source, *pending->path ? "/" : "",
                   pending->path));
    visit.length = visit.path.length;
    TRY(examine_attributes(&visit, pending->path));
    return pending->only ? examine_entry(&visit, pending->only) : examine_entries(&visit, stream);
}

static bool is_below_another(const struct map *listed, const char *path)
{
    for (const char *slash = path; (slash = strchr(slash, '/')); slash++)
        if (map_get(listed, path_hash_prefix(path, (size_t)(slash - path))))
            return true;
    return false;
}

/* If the tree lacks its directory, then that is left out, or is a suspect itself. */
static int queue_suspect(struct survey *survey, const char *path)
{
    AUTO_BUF struct buf above = {0};
    struct pending pending;
    TRY(path_split(path, &above, &pending.only));
    int r = path_lookup(survey->import->earlier->tree,
                        (struct tree_path){AREA_PROJECT, buf_text(&above)}, &pending.inode);
    if (r < 0 || !S_ISDIR(pending.inode.mode))
        return is_missing_path(r) ? 0 : r;
    pending.path = strdup(buf_text(&above));
    return ARRAY_PUSH_OWNING(&survey->next, path, pending);
}

static int queue_suspects(struct survey *survey, const struct suspects *suspects)
{
    AUTO_MAP struct map listed = {0};
    ARRAY_EACH (path, &suspects->paths)
        TRY(map_set(&listed, path_hash(*path), (uintptr_t)*path));
    ARRAY_EACH (path, &suspects->paths)
        if (map_get(&listed, path_hash(*path)) == (uintptr_t)*path &&
            !is_below_another(&listed, *path))
            TRY(queue_suspect(survey, *path));
    return strings_add_all(&survey->out->repositories, &suspects->repositories);
}

int survey_directory(int root, const struct import *import, const struct suspects *suspects,
                     struct findings *out)
{
    struct survey survey = {.root = root, .import = import, .out = out};
    struct inode top;
    TRY(inode_get(import->earlier->tree, area_root(AREA_PROJECT), &top));
    int r = suspects ? queue_suspects(&survey, suspects) : descend(&survey, "", &top);
    while (r == 0 && survey.next.count) {
        survey.level = survey.next;
        survey.next = (struct level){0};
        r = parallel_for(survey.level.count, examine_directory, &survey);
        ARRAY_FREE_OWNING(&survey.level, path);
    }
    ARRAY_FREE_OWNING(&survey.next, path);
    strings_sort(&out->stale);
    return r;
}

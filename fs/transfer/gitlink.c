/*
 * A run sees nothing of the host but the project. So a .git file that points outside it becomes a
 * directory, which holds the shared data of the repository with this working tree's own on top, and
 * borrowed objects are copied in. The host is only read.
 */
#include "fs/transfer/gitlink.h"

#include "fs/base/directory.h"
#include "fs/base/io.h"
#include "fs/tree/file.h"

#include <fcntl.h>

enum {
    ALTERNATES_DEPTH = 5,               /* as in git */
    SMALL_FILE_LIMIT = 16 * 1024 * 1024 /* far above any link, list or configuration */
};

/* What the working trees of a repository share; see gitrepository-layout(5). */
static char *const shared_names[] = {"config", "description", "hooks",       "info",
                                     "lfs",    "logs",        "packed-refs", "objects",
                                     "refs",   "rr-cache",    "shallow"};
static char *const main_trees_own[] = {"/HEAD",      "/bisect",          "/worktree",
                                       "/rewritten", "/sparse-checkout", NULL};

/* Submodules get their data where they are checked out. */
static char *const links_back[] = {"/commondir", "/gitdir",    "/locked",
                                   "/modules",   "/worktrees", NULL};

struct absorber {
    struct volume *volume;
    const struct import *import;
    struct progress *progress;
    struct error *error;
};

void git_location_release(struct git_location *location)
{
    buf_free(&location->own);
    buf_free(&location->common);
}

/* Returns 1 with the content of a regular file, or 0 if there is none. */
static int read_small(const char *directory, const char *name, struct buf *out)
{
    AUTO_BUF struct buf path = {0};
    struct stat status;
    TRY(buf_printf(&path, "%s/%s", directory, name));
    if (stat(path.data, &status) < 0 || !S_ISREG(status.st_mode) ||
        status.st_size > SMALL_FILE_LIMIT)
        return 0;
    return read_file(AT_FDCWD, path.data, out) == 0;
}

/*
 * Appends where the first line of `text` leads from a directory. Returns 1 if that exists, else 0.
 */
static int resolve(const char *from, const char *text, struct buf *out)
{
    AUTO_BUF struct buf path = {0};
    TRY(buf_printf(&path, "%s/%.*s", *text == '/' ? "" : from, (int)strcspn(text, "\r\n"), text));
    AUTO_FREE char *real = realpath(path.data, NULL);
    return real ? buf_printf(out, "%s", real) ?: 1 : 0;
}

static bool holds(const struct buf *directory, const char *name)
{
    AUTO_BUF struct buf found = {0};
    return resolve(directory->data, name, &found) > 0;
}

int gitlink_locate(const char *worktree, struct git_location *out)
{
    static const char lead[] = "gitdir: ";
    AUTO_BUF struct buf link = {0}, common = {0};
    TRY(read_small(worktree, ".git", &link));
    bool is_link = starts_with(buf_text(&link), lead);
    int found = resolve(worktree, is_link ? buf_text(&link) + strlen(lead) : ".git", &out->own);
    if (found <= 0)
        return found;
    TRY(read_small(out->own.data, "commondir", &common));
    found = resolve(out->own.data, buf_text(&common), &out->common);
    return found <= 0 ? found : holds(&out->own, "HEAD") && holds(&out->common, "objects");
}

static int copy(const struct absorber *absorber, const char *source, char *const *excludes,
                const char *destination)
{
    for (char *const *skipped = absorber->import->skipped; *skipped; skipped++)
        if (path_is_within(source, *skipped))
            return FAIL_HINT(absorber->error, -EINVAL, "leave it out with --exclude .git",
                             "the git data at %s is in the store or in a mounted workspace",
                             source);
    struct import part = {source, excludes, absorber->import->skipped, absorber->import->earlier};
    return transfer_import_at(absorber->volume, &part,
                              (struct tree_path){AREA_PROJECT, destination}, absorber->progress,
                              absorber->error);
}

static int remove_path(const struct absorber *absorber, const char *directory, const char *name)
{
    LOCKED_TREE(tree, absorber->volume);
    struct inode parent;
    int r = path_lookup(tree, (struct tree_path){AREA_PROJECT, directory}, &parent)
                ?: path_remove_all(tree, (struct place){parent.id, name});
    return is_missing_path(r) ? 0 : r;
}

/* Returns 1 if there were objects to copy. */
static int copy_alternates(const struct absorber *absorber, const char *objects,
                           const char *destination, unsigned depth)
{
    AUTO_BUF struct buf list = {0};
    if (depth > ALTERNATES_DEPTH || read_small(objects, "info/alternates", &list) <= 0)
        return 0;
    for (char *rest = list.data, *line; (line = strsep(&rest, "\n"));) {
        AUTO_BUF struct buf other = {0};
        if (!*line || *line == '#' || resolve(objects, line, &other) <= 0 || !holds(&other, "pack"))
            continue;
        TRY(copy(absorber, other.data, (char *[]){"/info", "multi-pack-index*", NULL},
                 destination));
        TRY(copy_alternates(absorber, other.data, destination, depth + 1));
    }
    return 1;
}

static int absorb_alternates(const struct absorber *absorber, const char *common,
                             const char *inside)
{
    AUTO_BUF struct buf objects = {0}, destination = {0};
    TRY(buf_printf(&objects, "%s/objects", common));
    TRY(buf_printf(&destination, "%s/objects", inside));
    if (!TRY(copy_alternates(absorber, objects.data, destination.data, 0)))
        return 0;
    TRY(path_join(&destination, "info"));
    return remove_path(absorber, destination.data, "alternates");
}

static bool sets(const char *line, const char *key)
{
    line += strspn(line, " \t");
    return strncasecmp(line, key, strlen(key)) == 0 && strchr(" \t=\r", line[strlen(key)]);
}

/* Drops core.worktree and core.bare, which describe where the data used to be. */
static int localise_config(const struct absorber *absorber, const char *source, const char *inside,
                           const char *name)
{
    AUTO_BUF struct buf old = {0}, new = {0}, path = {0};
    if (read_small(source, name, &old) <= 0)
        return 0;
    bool in_core = false;
    for (char *rest = old.data, *line; (line = strsep(&rest, "\n"));) {
        const char *start = line + strspn(line, " \t");
        if (*start == '[')
            in_core = strncasecmp(start, "[core]", strlen("[core]")) == 0;
        if (!in_core || !(sets(line, "worktree") || sets(line, "bare")))
            TRY(buf_printf(&new, "%s%s", line, rest ? "\n" : ""));
    }
    TRY(buf_printf(&path, "%s/%s", inside, name));
    LOCKED_TREE(tree, absorber->volume);
    struct inode inode;
    TRY(path_lookup(tree, (struct tree_path){AREA_PROJECT, path.data}, &inode));
    if (!S_ISREG(inode.mode))
        return 0;
    TRY(file_truncate(tree, inode.id, 0));
    return file_write(tree, inode.id, 0, buf_text(&new), new.length);
}

static int copy_shared(const struct absorber *absorber, const char *common, const char *inside)
{
    for (size_t i = 0; i < COUNT_OF(shared_names); i++) {
        AUTO_BUF struct buf source = {0}, destination = {0};
        TRY(buf_printf(&destination, "%s/%s", inside, shared_names[i]));
        if (TRY(resolve(common, shared_names[i], &source)))
            TRY(copy(absorber, source.data, main_trees_own, destination.data));
    }
    return 0;
}

static int bring_inside(const struct absorber *absorber, const struct git_location *location,
                        const char *inside)
{
    bool linked = !buf_equal(&location->own, &location->common);
    /* Its HEAD and the shared refs are then in two stacks of tables, which cannot be joined. */
    if (linked && holds(&location->own, "reftable"))
        return FAIL_HINT(absorber->error, -ENOTSUP,
                         "import a clone, or leave it out with --exclude .git",
                         "%s/%s is a linked worktree whose refs are in a reftable",
                         absorber->import->source, inside);
    TRY(copy(absorber, location->own.data, links_back, inside));
    if (linked)
        TRY(copy_shared(absorber, location->common.data, inside));
    TRY(localise_config(absorber, location->common.data, inside, "config"));
    return localise_config(absorber, location->own.data, inside, "config.worktree");
}

/* A restore of the host's directory needs it. */
static int keep_original(const struct absorber *absorber, const char *dot_git)
{
    AUTO_BUF struct buf source = {0}, destination = {0};
    struct stat status;
    TRY(buf_printf(&source, "%s/%s", absorber->import->source, dot_git));
    if (lstat(source.data, &status) < 0 || S_ISDIR(status.st_mode))
        return 0;
    TRY(buf_printf(&destination, "%s/" GITLINK_ORIGINAL, dot_git));
    return copy(absorber, source.data, (char *[]){NULL}, destination.data);
}

static int find_directory(struct volume *volume, const char *path, struct inode *out)
{
    LOCKED_TREE(tree, volume);
    return path_lookup(tree, (struct tree_path){AREA_PROJECT, path}, out);
}

static int put_back_time(struct volume *volume, const struct inode *earlier)
{
    LOCKED_TREE(tree, volume);
    struct inode inode;
    TRY(inode_get(tree, earlier->id, &inode));
    inode.mtime = earlier->mtime;
    return inode_put(tree, &inode);
}

int gitlink_absorb(struct volume *volume, const struct import *import, const char *dot_git,
                   struct progress *progress, struct error *error)
{
    struct absorber absorber = {volume, import, progress, error};
    AUTO_BUF struct buf above = {0}, worktree = {0};
    AUTO_GIT_LOCATION struct git_location location = {0};
    const char *name;
    TRY(path_split(dot_git, &above, &name));
    TRY(buf_printf(&worktree, "%s/%s", import->source, buf_text(&above)));
    if (!TRY(gitlink_locate(worktree.data, &location)))
        return 0;
    const char *common = location.common.data, *below = common + strlen(import->source);
    if (path_is_within(common, import->source))
        return *below ? absorb_alternates(&absorber, common, below + 1) : 0;
    struct inode holder;
    if (!TRY(was_found(find_directory(volume, buf_text(&above), &holder))))
        return 0; /* it has only just been made, and the next scan finds it */
    TRY(remove_path(&absorber, buf_text(&above), name));
    TRY(bring_inside(&absorber, &location, dot_git));
    TRY(keep_original(&absorber, dot_git) ?: put_back_time(volume, &holder));
    return absorb_alternates(&absorber, common, dot_git);
}

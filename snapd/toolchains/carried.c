/*
 * A carried file is known by its mtime (generated.h), and nothing else is ever replaced. The mtime
 * also tells whether it is current, so a run starts without reading any of them.
 */
#include "snapd/toolchains/carried.h"

#include "fs/base/absolute_path.h"
#include "fs/base/directory.h"
#include "fs/merge/content.h"
#include "fs/tree/generated.h"

/* Without `changed`, the first change that is needed gives -ESTALE. */
struct update {
    const struct carried *carried;
    const struct tree *tree;
    struct tree *changed;
};

bool inode_is_carried(const struct inode *inode)
{
    return is_content(inode) && inode->mtime.tv_sec == GENERATED_CARRIED;
}

void carried_keep_present(struct carried *carried)
{
    ARRAY_EACH (file, &carried->files)
        free(file->content);
    ARRAY_FREE_OWNING(&carried->files, path);
    strings_free(&carried->scopes);
}

void carried_release(struct carried *carried)
{
    carried_keep_present(carried);
    free(STEAL(carried->home));
}

struct tree_path carried_locate(const char *home, const char *path)
{
    bool in_home = path_is_within(path, home);
    const char *top = in_home ? home : "/tmp";
    return (struct tree_path){
        in_home ? AREA_HOME : AREA_TMP,
        path_is_within(path, top) && path[strlen(top)] ? path + strlen(top) + 1 : NULL};
}

bool carried_can_hold(const struct carried *carried, const char *path)
{
    return carried_locate(carried->home, path).path;
}

const struct carried_file *carried_find(const struct carried *carried, const char *path)
{
    ARRAY_EACH (file, &carried->files)
        if (strcmp(file->path, path) == 0)
            return file;
    return NULL;
}

int carried_add(struct carried *carried, const char *path, const char *content, bool is_link)
{
    if (!carried_can_hold(carried, path) || carried_find(carried, path))
        return 0;
    AUTO_FREE char *own_path = strdup(path), *own_content = strdup(content);
    TRY(own_path && own_content ? ARRAY_RESERVE(&carried->files, 1) : -ENOMEM);
    return ARRAY_PUSH(&carried->files,
                      (struct carried_file){STEAL(own_path), STEAL(own_content), is_link});
}

static int remove_file(const struct update *update, struct tree_path where)
{
    AUTO_BUF struct buf above = {0};
    struct place place;
    struct inode directory;
    TRY(update->changed ? path_split(where.path, &above, &place.name) : -ESTALE);
    TRY(path_lookup(update->tree, (struct tree_path){where.area, buf_text(&above)}, &directory));
    place.directory = directory.id;
    return name_remove(update->changed, place, false, NULL);
}

static int create_file(const struct update *update, const struct generated_file *file)
{
    return update->changed ? generated_create(update->changed, file) : -ESTALE;
}

/* Returns 1 for what an earlier mount left behind. Those in format 1 stores have no mark. */
static int is_mount_point(const struct update *update, const struct carried_file *file,
                          struct tree_path where, const struct inode *inode)
{
    if (!S_ISREG(inode->mode) || inode->size)
        return 0;
    return file->is_link ? 1 : is_generated(update->tree, where, inode);
}

static int update_file(const struct update *update, const struct carried_file *file)
{
    struct tree_path where = carried_locate(update->carried->home, file->path);
    struct generated_file wanted = {GENERATED_CARRIED, where,
                                    file->is_link ? S_IFLNK | 0777 : S_IFREG | 0644, file->content};
    struct inode inode;
    int r = path_lookup(update->tree, where, &inode);
    if (r < 0)
        return r == -ENOENT ? create_file(update, &wanted) : r == -ENOTDIR ? 0 : r;
    if (!inode_is_carried(&inode) && !TRY(is_mount_point(update, file, where, &inode)))
        return 0;
    return inode_is_carried(&inode) && inode.mtime.tv_nsec == generated_mark(&wanted).tv_nsec
               ? 0
               : remove_file(update, where) ?: create_file(update, &wanted);
}

static int prune(const struct update *update, const char *path, bool descends)
{
    struct tree_path where = carried_locate(update->carried->home, path);
    struct inode inode;
    if (!where.path || carried_find(update->carried, path) ||
        path_lookup(update->tree, where, &inode) < 0)
        return 0;
    if (inode_is_carried(&inode))
        return remove_file(update, where);
    AUTO_STRINGS struct strings names = {0};
    TRY(descends && S_ISDIR(inode.mode) ? entry_names(update->tree, inode.id, &names) : 0);
    ARRAY_EACH (name, &names) {
        AUTO_BUF struct buf below = {0};
        TRY(buf_printf(&below, "%s/%s", path, *name) ?: prune(update, below.data, false));
    }
    return 0;
}

/* A link that was carried for a run with another PATH may lie at a mount point, or above it. */
static int clear_way(const struct update *update, const char *point)
{
    AUTO_BUF struct buf path = {0};
    TRY(buf_printf(&path, "%s", point));
    for (struct tree_path where; (where = carried_locate(update->carried->home, path.data)).path;
         absolute_path_drop_name(&path)) {
        struct inode inode;
        if (path_lookup(update->tree, where, &inode) == 0)
            return S_ISLNK(inode.mode) && inode_is_carried(&inode) ? remove_file(update, where) : 0;
    }
    return 0;
}

static bool is_mounted_over(const struct host_mounts *host_mounts, const char *path)
{
    ARRAY_EACH (host_mount, host_mounts)
        if (host_mount_is_extra(host_mount) && path_is_within(host_mount->path, path))
            return true;
    return false;
}

static int update_all(const struct update *update, const struct host_mounts *host_mounts)
{
    ARRAY_EACH (scope, &update->carried->scopes)
        TRY(prune(update, *scope, true));
    ARRAY_EACH (host_mount, host_mounts)
        TRY(host_mount_is_extra(host_mount) ? clear_way(update, host_mount->path) : 0);
    ARRAY_EACH (file, &update->carried->files)
        TRY(is_mounted_over(host_mounts, file->path) ? 0 : update_file(update, file));
    return 0;
}

bool carried_is_current(const struct carried *carried, const struct host_mounts *host_mounts,
                        const struct tree *tree)
{
    return !carried->home || update_all(&(struct update){carried, tree, NULL}, host_mounts) == 0;
}

int carried_update(const struct carried *carried, const struct host_mounts *host_mounts,
                   struct tree *tree)
{
    return carried->home ? update_all(&(struct update){carried, tree, tree}, host_mounts) : 0;
}

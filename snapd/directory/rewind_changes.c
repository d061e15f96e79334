/*
 * From two states of an origin to what must be done on the host. The host has no directory where a
 * state has git data from outside, only the link to it. Sockets and devices are removed, but never
 * made.
 */
#include "snapd/directory/rewind.h"

#include "fs/base/directory.h"
#include "fs/transfer/gitlink.h"
#include "fs/transfer/host.h"

#include <fcntl.h>

DEFINE_ARRAY(host_changes, struct host_change);

struct listing {
    const struct origin *origin;
    struct host_write *write;
    struct strings *paths;
    struct host_changes removals, additions; /* each directory before its entries */
};

static void listing_release(struct listing *listing)
{
    ARRAY_FREE(&listing->removals);
    ARRAY_FREE(&listing->additions);
}

static int retouch_parent(struct listing *listing, const char *path)
{
    struct strings *retouched = &listing->write->retouched;
    const char *slash = strrchr(path, '/');
    AUTO_FREE char *parent = strndup(path, slash ? (size_t)(slash - path) : 0);
    if (parent && retouched->count && strcmp(*ARRAY_LAST(retouched), parent) == 0)
        return 0;
    return parent ? strings_adopt(retouched, STEAL(parent)) : -ENOMEM;
}

static int add(struct listing *listing, const char *path, const struct inode *old,
               const struct inode *new)
{
    size_t index = listing->paths->count;
    TRY(strings_add(listing->paths, path) ?: retouch_parent(listing, path));
    return ARRAY_PUSH(is_present(new) ? &listing->additions : &listing->removals,
                      (struct host_change){listing->paths->items[index], inode_summarize(old),
                                           inode_summarize(new), 0});
}

static bool can_be_made(const struct inode *inode)
{
    return is_content(inode) || S_ISDIR(inode->mode) || S_ISFIFO(inode->mode);
}

static int compare_files(struct listing *listing, const char *path, const struct inode *old,
                         const struct inode *new)
{
    struct host_write *write = listing->write;
    bool has_links = old->links > 1 || new->links > 1;
    if (!has_links && TRY(diff_alike(write->old, old, write->new, new)))
        return same_time(old->mtime, new->mtime) ? 0 : strings_add(&write->retouched, path);
    return add(listing, path, old, new);
}

static int compare(struct listing *listing, const char *path, const struct inode *old,
                   const struct inode *new)
{
    if (S_ISDIR(new->mode))
        TRY(strings_add(&listing->write->retouched, path));
    if ((S_ISDIR(old->mode) && S_ISDIR(new->mode)) || (old->mode == new->mode && !can_be_made(new)))
        return 0;
    if (is_present(old) && can_be_made(new) && !S_ISDIR(old->mode) && !S_ISDIR(new->mode))
        return compare_files(listing, path, old, new);
    TRY(is_present(old) ? add(listing, path, old, &no_file) : 0);
    return can_be_made(new) ? add(listing, path, &no_file, new) : 0;
}

/* Returns 1 if a .git stands for a link. */
static int find_link(const struct tree *tree, const struct inode *dot_git, struct inode *out)
{
    *out = no_file;
    return S_ISDIR(dot_git->mode)
               ? was_found(entry_lookup(tree, dot_git->id, GITLINK_ORIGINAL, out))
               : 0;
}

/* Returns 1 if a path lies in a .git that is a link on either side. */
static int find_linked_repository(const struct host_write *write, const char *path, struct buf *top,
                                  struct inode *old, struct inode *new)
{
    for (const char *at = path; (at = strstr(at, ".git")); at++) {
        const char *end = at + strlen(".git");
        if ((at != path && at[-1] != '/') || (*end && *end != '/'))
            continue;
        struct inode was, is;
        buf_resize(top, 0);
        TRY(buf_add(top, path, (size_t)(end - path)));
        TRY(content_find(write->old, top->data, &was));
        TRY(content_find(write->new, top->data, &is));
        int was_link = TRY(find_link(write->old, &was, old));
        int is_link = TRY(find_link(write->new, &is, new));
        if (!was_link && !is_link)
            continue;
        /* A repository of its own on the other side stays as it is, or is not brought back. */
        if ((!was_link && is_present(&was)) || (!is_link && is_present(&is)))
            *old = *new = no_file;
        return 1;
    }
    return 0;
}

/* What has been mounted there since is not the project's, and may be all of a remote disk. */
static int check_mount_point(const struct listing *listing, const struct difference *difference)
{
    const struct origin *origin = listing->origin;
    const struct inode *old = difference->old, *new = difference->new;
    const char *path = difference->where.path;
    struct statx status;
    if (!*path || !old || !S_ISDIR(old->mode) || !old->size ||
        (new &&S_ISDIR(new->mode) && new->size) ||
        statx(origin->fd, path, AT_SYMLINK_NOFOLLOW, 0, &status) < 0 ||
        !(status.stx_attributes & STATX_ATTR_MOUNT_ROOT))
        return 0;
    return FAIL_HINT(
        origin->caller->error, -EBUSY, "unmount or empty it first, or name other paths after --",
        "that would empty the filesystem that is mounted at %s/%s", origin->path.data, path);
}

static int visit(void *context, const struct difference *difference)
{
    struct listing *listing = context;
    const char *path = difference->where.path;
    AUTO_BUF struct buf top = {0};
    struct inode old, new;
    ARRAY_EACH (skipped, &listing->origin->skipped)
        if (path_is_within(*skipped, listing->origin->path.data) &&
            strcmp(*skipped + listing->origin->path.length + 1, path) == 0)
            return DIFF_PRUNE;
    TRY(check_mount_point(listing, difference));
    if (!TRY(find_linked_repository(listing->write, path, &top, &old, &new)))
        return compare(listing, path, difference->old ?: &no_file, difference->new ?: &no_file);
    bool is_link = strcmp(path, top.data) == 0
                       ? !difference->old || !difference->new
                       : strcmp(path + top.length, "/" GITLINK_ORIGINAL) == 0;
    TRY(is_link ? compare(listing, top.data, &old, &new) : 0);
    return strcmp(path, top.data) == 0 && !is_link ? 0 : DIFF_PRUNE;
}

int rewind_list_changes(const struct origin *origin, struct host_write *write,
                        struct strings *paths)
{
    AUTO(listing_release)
    struct listing listing = {.origin = origin, .write = write, .paths = paths};
    TRY(diff_trees(write->old, write->new, (struct tree_path){AREA_PROJECT, ""}, DIFF_TIMES_TOO,
                   visit, &listing));
    for (size_t i = listing.removals.count; i-- > 0;)
        TRY(ARRAY_PUSH(&write->changes, listing.removals.items[i]));
    ARRAY_EACH (addition, &listing.additions)
        TRY(ARRAY_PUSH(&write->changes, *addition));
    return 0;
}

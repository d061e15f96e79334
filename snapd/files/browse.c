#include "snapd/files/browse.h"

#include "fs/image/areas.h"
#include "fs/merge/ignore.h"
#include "fs/tree/file.h"
#include "snapd/core/paths.h"
#include "snapd/workspace/refs.h"

enum {
    ENTRIES_LIMIT = 50000,
    TEXT_LIMIT = 4 * 1024 * 1024, /* of paths and targets, which then fit a frame however escaped */
    FULL = 1,
};

struct walk {
    const struct tree *tree;
    struct ignore ignore; /* names the directories that are not entered */
    struct buf path;
    json_t *entries;
    size_t text;
};

static void walk_release(struct walk *walk)
{
    ignore_release(&walk->ignore);
    buf_free(&walk->path);
    json_decref(walk->entries);
}

static const char *kind_of(mode_t mode)
{
    return S_ISREG(mode)   ? "file"
           : S_ISDIR(mode) ? "directory"
           : S_ISLNK(mode) ? "symlink"
                           : "other";
}

static int describe(struct walk *walk, const struct inode *inode)
{
    AUTO_BUF struct buf target = {0};
    TRY(S_ISLNK(inode->mode) ? file_read_link(walk->tree, inode->id, &target) : 0);
    walk->text += walk->path.length + target.length;
    if (json_array_size(walk->entries) == ENTRIES_LIMIT || walk->text > TEXT_LIMIT)
        return FULL;
    return json_push(walk->entries,
                     json_pack("{s:o, s:s, s:I, s:i, s:o}", "path",
                               json_bytes(walk->path.length ? walk->path.data : "."), "kind",
                               kind_of(inode->mode), "size", (json_int_t)inode->size, "mode",
                               (int)(inode->mode & 07777), "target", json_bytes(target.data)));
}

static int descend(struct walk *walk, file_id directory, json_int_t depth)
{
    AUTO_STRINGS struct strings names = {0};
    TRY(entry_names(walk->tree, directory, &names));
    strings_sort(&names);
    size_t length = walk->path.length;
    ARRAY_EACH (name, &names) {
        struct inode inode;
        buf_resize(&walk->path, length);
        TRY(path_join(&walk->path, *name));
        TRY(entry_lookup(walk->tree, directory, *name, &inode));
        int r = describe(walk, &inode);
        if (r == 0 && depth > 1 && S_ISDIR(inode.mode) && strcmp(*name, ".git") != 0) {
            int ignored = TRY(ignore_test(&walk->ignore, walk->path.data, true));
            r = ignored ? 0 : descend(walk, inode.id, depth - 1);
        }
        if (r != 0)
            return r;
    }
    return 0;
}

/* Whoever lists an ignored directory wants to see into it. */
static int heed_ignore_rules(struct walk *walk, struct tree_path where)
{
    walk->ignore.rules = where.area == AREA_PROJECT ? walk->tree : NULL;
    int ignored = ignore_test(&walk->ignore, where.path, true);
    if (ignored)
        walk->ignore.rules = NULL;
    return ignored;
}

static int walk_from(struct walk *walk, struct tree_path where, json_int_t depth)
{
    struct inode inode;
    TRY(path_lookup_following(walk->tree, where, &inode));
    TRY(buf_printf(&walk->path, "%s", where.path));
    return depth && S_ISDIR(inode.mode) ? descend(walk, inode.id, depth) : describe(walk, &inode);
}

int browse(const struct caller *caller, const char *ref, const char *path, json_int_t depth,
           bool skip_ignored, json_t **out)
{
    if (depth < 0 || depth > DEPTH_LIMIT)
        return FAIL(caller->error, -EINVAL, "the depth must be from 0 to %d", DEPTH_LIMIT);
    AUTO_REF struct opened_ref opened = {0};
    AUTO_BUF struct buf storage = {0};
    struct tree_path where;
    TRY(ref_open(caller, ref, &opened));
    TRY(ref_find_path(&opened, path, FOLLOW_LAST, &storage, &where, caller->error));
    AUTO(walk_release)
    struct walk walk = {.tree = &opened.tree, .entries = json_array()};
    TRY(skip_ignored ? heed_ignore_rules(&walk, where) : 0);
    int r = walk_from(&walk, where, depth);
    if (r == -EXDEV)
        return FAIL(caller->error, r, "%s is a symlink that leads out of the workspace", path);
    if (r < 0)
        return FAIL_ERRNO(caller->error, r, "cannot list %s in %s", path, ref);
    *out = json_pack("{s:s, s:o, s:s, s:O, s:b}", "workspace", opened.record.name, "origin",
                     json_bytes(opened.record.origin), "prefix", user_path_prefix(where.area),
                     "entries", walk.entries, "truncated", r == FULL);
    return 0;
}

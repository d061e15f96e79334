#include "snapd/up/setup.h"

#include "fs/base/hex.h"
#include "fs/tree/entry.h"
#include "fs/tree/file.h"
#include "snapd/workspace/refs.h"

#include <fnmatch.h>
#include <xxhash.h>

#define STAMP ".snapfs-setup"

static const char script[] = ": >/tmp/" STAMP "; sh -c \"$0\" && echo $1 >/tmp/" STAMP;

struct digest digest_of(const void *bytes, size_t length)
{
    XXH128_canonical_t hash;
    struct digest digest;
    XXH128_canonicalFromHash(&hash, XXH3_128bits(bytes, length));
    hex_write(hash.digest, sizeof(hash.digest), digest.text);
    return digest;
}

struct walk {
    const struct tree *tree;
    struct buf path;
    struct buf summary; /* the paths of the files so far, with digests of their content */
};

static void walk_release(struct walk *walk)
{
    buf_free(&walk->path);
    buf_free(&walk->summary);
}

static int add_file(struct walk *walk, const struct inode *inode)
{
    AUTO_BUF struct buf piece = {0};
    TRY(buf_add_string(&walk->summary, buf_text(&walk->path)) ?: buf_reserve(&piece, OBJECT_MAX));
    for (uint64_t at = 0; at < inode->size; at += OBJECT_MAX) {
        int r = file_seek(walk->tree, inode->id, at, SEEK_DATA, &at);
        if (r == -ENXIO)
            break;
        TRY(r);
        at -= at % OBJECT_MAX;
        ssize_t n = TRY(file_read(walk->tree, inode->id, at, piece.data, OBJECT_MAX));
        TRY(buf_add_string(&walk->summary, digest_of(piece.data, (size_t)n).text));
    }
    return 0;
}

/* Returns 1 if there is something at the path. A symlink that leads nowhere is nothing. */
static int look_up(const struct walk *walk, bool follows, struct inode *out)
{
    struct tree_path where = {AREA_PROJECT, buf_text(&walk->path)};
    int r = (follows ? path_lookup_following : path_lookup)(walk->tree, where, out);
    return r == -ENOTDIR || r == -EXDEV || r == -ELOOP || r == -ENAMETOOLONG ? 0 : was_found(r);
}

static int add_matches(struct walk *walk, const char *pattern, bool follows);

static int add_below(struct walk *walk, const char *name, const char *pattern, bool follows)
{
    size_t length = walk->path.length;
    TRY(length < PATH_MAX ? path_join(&walk->path, name) : -ENAMETOOLONG);
    int r = add_matches(walk, pattern, follows);
    buf_resize(&walk->path, length);
    return r;
}

/* What a setup installs must not make it due again, so ** passes over that. */
static bool is_searched(const char *name)
{
    return *name != '.' && strcmp(name, "node_modules") != 0;
}

static int add_entries(struct walk *walk, const struct inode *directory, const char *pattern)
{
    AUTO_STRINGS struct strings names = {0};
    struct phrase first = phrase("%.*s", (int)strcspn(pattern, "/"), pattern);
    const char *rest = pattern + strlen(first.text) + (pattern[strlen(first.text)] == '/');
    bool any_depth = strcmp(first.text, "**") == 0;
    if (*pattern && !strpbrk(first.text, "*?["))
        return add_below(walk, first.text, rest, true);
    TRY(any_depth && *rest ? add_matches(walk, rest, true) : 0);
    TRY(entry_names(walk->tree, directory->id, &names));
    strings_sort(&names);
    ARRAY_EACH (name, &names) {
        if (!*pattern || (any_depth && is_searched(*name)))
            TRY(add_below(walk, *name, *rest ? pattern : "", false));
        else if (!any_depth && fnmatch(first.text, *name, FNM_PERIOD) == 0)
            TRY(add_below(walk, *name, rest, true));
    }
    return 0;
}

/* An empty pattern matches the path itself, with all that is below it. */
static int add_matches(struct walk *walk, const char *pattern, bool follows)
{
    struct inode inode;
    if (!TRY(look_up(walk, true, &inode)))
        return 0;
    if (S_ISREG(inode.mode))
        return *pattern ? 0 : add_file(walk, &inode);
    struct inode link = inode;
    if (!follows && S_ISDIR(inode.mode))
        TRY(look_up(walk, false, &link));
    return S_ISDIR(inode.mode) && !S_ISLNK(link.mode) ? add_entries(walk, &inode, pattern) : 0;
}

static int has_stamp(const struct tree *tree, struct digest digest)
{
    struct inode inode;
    struct digest found = {""};
    if (!TRY(was_found(path_lookup(tree, (struct tree_path){AREA_TMP, STAMP}, &inode))) ||
        !S_ISREG(inode.mode))
        return 0;
    TRY(file_read(tree, inode.id, 0, found.text, sizeof(found.text) - 1));
    return strcmp(found.text, digest.text) == 0;
}

int setup_is_due(const struct caller *caller, const struct project *project, struct digest *out,
                 struct strings *notices)
{
    AUTO_REF struct opened_ref opened = {0};
    AUTO(walk_release) struct walk walk = {.tree = &opened.tree};
    *out = (struct digest){""};
    if (!project->file.setup)
        return 0;
    TRY(ref_open(caller, project->record.name, &opened));
    TRY(buf_add_string(&walk.summary, project->file.setup));
    ARRAY_EACH (input, &project->file.inputs) {
        size_t earlier = walk.summary.length;
        TRY(add_matches(&walk, *input, true));
        if (walk.summary.length == earlier)
            TRY(strings_printf(notices, "the input \"%s\" matches no file", *input));
    }
    *out = digest_of(walk.summary.data, walk.summary.length);
    return !TRY(has_stamp(&opened.tree, *out));
}

int setup_command(const struct project *project, struct digest digest, struct strings *out)
{
    return strings_add_array(out,
                             STRING_LIST("sh", "-c", script, project->file.setup, digest.text));
}

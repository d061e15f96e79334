#include "fs/merge/origin_branches.h"

#include "fs/merge/edit.h"
#include "fs/merge/repository.h"

/* The refs below one prefix, each as "NAME COMMIT" without it. No name holds a space. */
struct listing {
    const struct tree *tree;
    const char *repository, *prefix;
    struct strings refs;
};

static void listing_release(struct listing *listing)
{
    strings_free(&listing->refs);
}

static bool has_name_of(const struct strings *sorted, const char *ref)
{
    size_t length = strcspn(ref, " ") + 1;
    AUTO_FREE char *name = strndup(ref, length);
    return !name || starts_with(strings_first_from(sorted, name), name);
}

static int add_ref(struct strings *refs, const char *name, const char *value)
{
    size_t length = strspn(value, HEX_DIGITS);
    return length && repository_is_ref_name(name)
               ? strings_printf(refs, "%s %.*s", name, (int)length, value)
               : 0;
}

static int add_loose(void *context, const struct difference *difference)
{
    struct listing *listing = context;
    const char *ref = difference->where.path + strlen(listing->repository) + 1;
    AUTO_BUF struct buf value = {0};
    if (!S_ISREG(difference->new->mode) || !ref[strlen(listing->prefix)])
        return 0;
    TRY(content_read_at(listing->tree, listing->repository, ref, &value));
    return add_ref(&listing->refs, ref + strlen(listing->prefix) + 1, buf_text(&value));
}

/* The name of the ref in a line of packed-refs, if it lies below a prefix; or NULL. */
static const char *name_below(const char *line, const char *prefix)
{
    const char *ref = repository_packed_name(line);
    if (!ref || !starts_with(ref, prefix) || ref[strlen(prefix)] != '/')
        return NULL;
    return ref + strlen(prefix) + 1;
}

/* Sorted. A loose ref hides a packed one. */
static int list_refs(struct listing *listing)
{
    AUTO_BUF struct buf path = {0}, text = {0};
    AUTO_STRINGS struct strings packed = {0}, shown = {0};
    AUTO_TREE struct tree empty;
    tree_open(listing->tree->pool, NULL, &empty);
    TRY(buf_printf(&path, "%s/%s", listing->repository, listing->prefix));
    TRY(diff_trees(&empty, listing->tree, (struct tree_path){AREA_PROJECT, path.data}, DIFF_CONTENT,
                   add_loose, listing));
    strings_sort(&listing->refs);
    TRY(content_read_at(listing->tree, listing->repository, "packed-refs", &text));
    for (char *rest = text.data, *line; (line = strsep(&rest, "\n"));)
        if (name_below(line, listing->prefix))
            TRY(add_ref(&packed, name_below(line, listing->prefix), line));
    ARRAY_EACH (ref, &packed)
        TRY(has_name_of(&listing->refs, *ref) ? 0 : strings_add(&shown, *ref));
    TRY(strings_add_all(&listing->refs, &shown));
    strings_sort(&listing->refs);
    return 0;
}

static int loose_path(const char *repository, const char *ref, struct buf *out)
{
    return buf_printf(out, "%s/" ORIGIN_BRANCHES "/%.*s", repository, (int)strcspn(ref, " "), ref);
}

static int remove_loose(struct graft *graft, const char *repository, const char *ref)
{
    AUTO_BUF struct buf path = {0};
    struct inode inode;
    TRY(loose_path(repository, ref, &path));
    TRY(content_find(graft->tree, path.data, &inode));
    return is_content(&inode) ? edit_remove(graft, path.data) : 0;
}

/* Takes the branches that the origin no longer has out of packed-refs. */
static int remove_packed(struct graft *graft, const char *repository, const struct strings *theirs)
{
    AUTO_BUF struct buf text = {0}, kept = {0}, path = {0};
    TRY(content_read_at(graft->tree, repository, "packed-refs", &text));
    for (char *rest = text.data, *line; (line = strsep(&rest, "\n"));) {
        AUTO_BUF struct buf ref = {0};
        const char *name = name_below(line, ORIGIN_BRANCHES);
        TRY(name ? buf_printf(&ref, "%s ", name) : 0);
        if (!name || has_name_of(theirs, ref.data))
            TRY(buf_printf(&kept, "%s%s", line, rest ? "\n" : ""));
    }
    TRY(buf_printf(&path, "%s/packed-refs", repository));
    return kept.length == text.length ? 0 : edit_write(graft, path.data, S_IFREG | 0644, &kept);
}

static int write_loose(struct graft *graft, const char *repository, const char *ref)
{
    AUTO_BUF struct buf path = {0}, value = {0};
    TRY(loose_path(repository, ref, &path) ?: buf_printf(&value, "%s\n", strchr(ref, ' ') + 1));
    return TRY(edit_obstacle(graft->tree, path.data))
               ? 0
               : edit_write(graft, path.data, S_IFREG | 0644, &value);
}

/* Returns 1 if our HEAD is at another commit than the origin's, or one of its branches is. */
static int has_diverged(const struct tree *tree, const struct listing *theirs)
{
    AUTO(listing_release) struct listing local = {tree, theirs->repository, theirs->prefix, {0}};
    AUTO_BUF struct buf our_head = {0}, their_head = {0};
    TRY(repository_head(tree, theirs->repository, &our_head));
    TRY(repository_head(theirs->tree, theirs->repository, &their_head));
    TRY(list_refs(&local));
    ARRAY_EACH (ref, &theirs->refs)
        if (!strings_contain_sorted(&local.refs, *ref))
            return 1;
    return !buf_equal(&our_head, &their_head);
}

int origin_branches_offer(struct graft *graft, const char *repository)
{
    AUTO(listing_release) struct listing theirs = {graft->source, repository, "refs/heads", {0}};
    AUTO(listing_release) struct listing ours = {graft->tree, repository, ORIGIN_BRANCHES, {0}};
    TRY(list_refs(&theirs) ?: list_refs(&ours));
    if (!ours.refs.count && !TRY(has_diverged(graft->tree, &theirs)))
        return 0;
    bool any_gone = false;
    ARRAY_EACH (ref, &ours.refs) {
        if (!has_name_of(&theirs.refs, *ref)) {
            TRY(remove_loose(graft, repository, *ref));
            any_gone = true;
        }
    }
    TRY(any_gone ? remove_packed(graft, repository, &theirs.refs) : 0);
    ARRAY_EACH (ref, &theirs.refs)
        if (!strings_contain_sorted(&ours.refs, *ref))
            TRY(write_loose(graft, repository, *ref));
    return 0;
}

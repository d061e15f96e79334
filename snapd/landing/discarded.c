/*
 * An apply's change to a file is gone if reverting it would leave the file as it is. Where only
 * some are gone, the user has chosen, and they stay away. Where all are, and no commit in between
 * has had them, the apply was discarded, as by `git checkout .` or `git stash`. Those leave
 * untracked files behind, which therefore do not count once a tracked file's change is gone.
 *
 * An apply that names paths, or is made on another branch, brings every change that is gone.
 */
#include "snapd/landing/discarded.h"

#include "fs/merge/repository.h"
#include "snapd/catalog/ancestry.h"
#include "snapd/landing/committed.h"

struct earlier_apply {
    struct snapshot before, planned;
    bool is_wanted_again; /* whether or not all of it is gone */
    bool is_discarded;
    bool keeps_untracked, loses_tracked;
    struct buf then, now; /* the commit of its branch */
    struct strings gone;
};

DEFINE_ARRAY(earlier_applies, struct earlier_apply);

struct inquiry {
    const struct origin *origin;
    struct drafts *drafts;
    char *const *paths;
    struct map line;                /* the ids of the source and its first parents */
    struct earlier_applies applies; /* the oldest first */
    struct tree now;
    struct ignore index;
    struct map gone; /* the hashes of the paths in any `gone` so far */

    /* While one apply is judged. */
    struct earlier_apply *apply;
    const struct tree *before, *planned, *reverted;
    struct map conflicts; /* the hashes of the paths at which reverting it conflicts */
    struct map settled;   /* the same, of those that a later apply has kept */
};

static void earlier_apply_release(struct earlier_apply *apply)
{
    buf_free(&apply->then);
    buf_free(&apply->now);
    strings_free(&apply->gone);
}

static void inquiry_release(struct inquiry *inquiry)
{
    ARRAY_EACH (apply, &inquiry->applies)
        earlier_apply_release(apply);
    ARRAY_FREE(&inquiry->applies);
    map_free(&inquiry->line);
    ignore_release(&inquiry->index);
    tree_release(&inquiry->now);
    map_free(&inquiry->gone);
    map_free(&inquiry->conflicts);
    map_free(&inquiry->settled);
}

static int same_file(const struct tree *one, const struct tree *other, const char *path)
{
    struct inode first, second;
    TRY(content_find(one, path, &first));
    TRY(content_find(other, path, &second));
    const struct inode *a = is_content(&first) ? &first : &no_file,
                       *b = is_content(&second) ? &second : &no_file;
    return (a->mode ^ b->mode) & S_IXUSR ? 0 : content_equal(one, a, other, b);
}

struct file_walk {
    struct inquiry *inquiry;
    int (*visit)(struct inquiry *inquiry, const char *path);
};

static int visit_file(void *context, const struct difference *difference)
{
    const struct file_walk *walk = context;
    bool is_file = (difference->old && is_content(difference->old)) ||
                   (difference->new &&is_content(difference->new));
    return is_file ? walk->visit(walk->inquiry, difference->where.path) : 0;
}

/* Visits the files that an apply wrote, until `visit` gives something other than 0. */
static int each_written(struct inquiry *inquiry, struct earlier_apply *apply,
                        int (*visit)(struct inquiry *inquiry, const char *path))
{
    STORED_TREE(before, inquiry->now.pool, &apply->before.state);
    STORED_TREE(planned, inquiry->now.pool, &apply->planned.state);
    inquiry->apply = apply;
    inquiry->before = &before;
    inquiry->planned = &planned;
    int r = diff_trees(&before, &planned, (struct tree_path){AREA_PROJECT, ""}, DIFF_CONTENT,
                       visit_file, &(struct file_walk){inquiry, visit});
    inquiry->before = inquiry->planned = NULL;
    return r;
}

/* Gives 1 if a later apply found the file as this one did, so that it was gone by then. */
static int was_brought_again(const struct inquiry *inquiry, const char *path)
{
    int same = 0;
    const struct earlier_apply *last = ARRAY_LAST(&inquiry->applies);
    for (const struct earlier_apply *later = inquiry->apply + 1; later <= last && !same; later++) {
        STORED_TREE(found, inquiry->now.pool, &later->before.state);
        same = same_file(inquiry->before, &found, path);
    }
    return same;
}

/* Gives 1 if a change that is not gone shows that the user kept some of the apply. */
static int counts_as_kept(struct inquiry *inquiry, const char *path)
{
    int tracked = ignore_is_tracked(&inquiry->index, path);
    if (tracked <= 0)
        return tracked;
    int again = was_brought_again(inquiry, path);
    return again < 0 ? again : !again;
}

static int stop_at_changed(struct inquiry *inquiry, const char *path)
{
    int same = same_file(inquiry->planned, &inquiry->now, path);
    return same < 0 ? same : !same;
}

static int stop_at_kept(struct inquiry *inquiry, const char *path)
{
    int changed = stop_at_changed(inquiry, path);
    return changed ? changed < 0 ? changed : 0 : counts_as_kept(inquiry, path);
}

static int note_gone(struct inquiry *inquiry, const char *path)
{
    int tracked = ignore_is_tracked(&inquiry->index, path);
    TRY(tracked);
    inquiry->apply->loses_tracked |= tracked;
    return map_set(&inquiry->gone, path_hash(path), 1) ?: strings_add(&inquiry->apply->gone, path);
}

static int note_kept(struct inquiry *inquiry, const char *path)
{
    int tracked = ignore_is_tracked(&inquiry->index, path),
        again = was_brought_again(inquiry, path);
    TRY(tracked);
    TRY(again);
    inquiry->apply->is_discarded &= again || !tracked;
    inquiry->apply->keeps_untracked |= !again && !tracked;
    return 0;
}

/* Reverting conflicts where an earlier apply changed the same lines, and is gone too. */
static int classify(struct inquiry *inquiry, const char *path)
{
    int gone = stop_at_changed(inquiry, path);
    if (gone > 0)
        gone = map_get(&inquiry->conflicts, path_hash(path))
                   ? (int)map_get(&inquiry->gone, path_hash(path))
                   : same_file(inquiry->reverted, &inquiry->now, path);
    TRY(gone);
    return gone ? note_gone(inquiry, path) : note_kept(inquiry, path);
}

static int revert(struct inquiry *inquiry, const struct earlier_apply *apply,
                  struct tree_state *state)
{
    AUTO_THREE_WAY struct three_way back = {.base = apply->planned.state,
                                            .theirs = apply->before.state,
                                            .merge.labels = {"now", "before"}};
    TRY(drafts_graft(inquiry->drafts, three_way_grafting(&back), state));
    map_free(&inquiry->conflicts);
    ARRAY_EACH (conflict, &back.merge.conflicts)
        TRY(map_set(&inquiry->conflicts, path_hash(conflict->path), 1));
    return 0;
}

static int check_uncommitted(const struct inquiry *inquiry, struct earlier_apply *apply)
{
    STORED_TREE(before, inquiry->now.pool, &apply->before.state);
    STORED_TREE(planned, inquiry->now.pool, &apply->planned.state);
    strings_sort(&apply->gone);
    int found = committed_find(&(struct commit_search){inquiry->origin, buf_text(&apply->then),
                                                       buf_text(&apply->now), &before, &planned,
                                                       &apply->gone});
    apply->is_discarded = !found;
    return found < 0 ? found : 0;
}

static int judge(struct inquiry *inquiry, struct earlier_apply *apply)
{
    int kept = apply->is_wanted_again ? 0 : each_written(inquiry, apply, stop_at_kept);
    int changed = kept ? 0 : each_written(inquiry, apply, stop_at_changed);
    TRY(kept);
    if (changed <= 0)
        return changed;
    struct tree_state state = inquiry->origin->tip.state;
    TRY(revert(inquiry, apply, &state));
    STORED_TREE(reverted, inquiry->now.pool, &state);
    inquiry->reverted = &reverted;
    apply->is_discarded = true;
    int r = each_written(inquiry, apply, classify);
    inquiry->reverted = NULL;
    TRY(r);
    apply->is_discarded &= apply->loses_tracked || !apply->keeps_untracked;
    if (!apply->is_discarded || apply->is_wanted_again || !apply->gone.count ||
        buf_equal(&apply->then, &apply->now))
        return 0;
    return check_uncommitted(inquiry, apply);
}

/* Appends the commit of a branch, or of HEAD if that is "". */
static int find_commit(const struct tree *tree, const char *branch, struct buf *out)
{
    AUTO_BUF struct buf repository = {0};
    int found = repository_find(tree, "", &repository);
    return found <= 0 ? found
                      : repository_ref(tree, repository.data, *branch ? branch : "HEAD", out);
}

static int consider(struct inquiry *inquiry, const struct applied *applied,
                    enum discarded_for purpose)
{
    struct store *store = inquiry->drafts->daemon->store;
    AUTO(earlier_apply_release) struct earlier_apply apply = {0};
    TRY(snapshot_load(store, applied->before, &apply.before));
    TRY(snapshot_load(store, applied->planned, &apply.planned));
    if (apply.before.removed || apply.planned.removed)
        return 0;
    STORED_TREE(before, inquiry->now.pool, &apply.before.state);
    AUTO_BUF struct buf was = {0}, is = {0};
    TRY(origin_branch(store, &apply.before, &before, &was));
    TRY(origin_branch(store, &inquiry->origin->tip, &inquiry->now, &is));
    TRY(find_commit(&before, buf_text(&was), &apply.then));
    TRY(find_commit(&inquiry->now, buf_text(&was), &apply.now));
    apply.is_wanted_again = purpose == FOR_APPLY && (*inquiry->paths || !buf_equal(&was, &is));
    TRY(ARRAY_PUSH(&inquiry->applies, apply));
    apply = (struct earlier_apply){0};
    return 0;
}

/*
 * Judging takes a merge for each apply. So of those that commits have followed, only the ones since
 * the last commit before the latest are judged.
 */
static void forget_settled(struct earlier_applies *applies)
{
    for (size_t i = applies->count; i-- > 0;) {
        struct earlier_apply *apply = &applies->items[i];
        if (apply->is_wanted_again || buf_equal(&apply->then, &apply->now) ||
            buf_equal(&apply->then, &ARRAY_LAST(applies)->then))
            continue;
        earlier_apply_release(apply);
        ARRAY_REMOVE(applies, i, 1);
    }
}

static int add_to_line(void *line, const struct snapshot *snapshot)
{
    return map_set(line, id_number(snapshot->id), 1);
}

static int graft_gone(void *context, struct graft *graft, const struct tree *before)
{
    const struct inquiry *inquiry = context;
    (void)before;
    ARRAY_EACH (path, &inquiry->apply->gone)
        if (!map_get(&inquiry->settled, path_hash(*path)) &&
            !map_get(&inquiry->conflicts, path_hash(*path)))
            TRY(graft_path(graft, (struct tree_path){AREA_PROJECT, *path}));
    return 0;
}

static int settle(struct inquiry *inquiry, const char *path)
{
    return map_set(&inquiry->settled, path_hash(path), 1);
}

/* The latest apply that wrote a file decides about it. */
static int take_from_base(struct inquiry *inquiry, struct tree_state *base)
{
    for (size_t i = inquiry->applies.count; i-- > 0;) {
        struct earlier_apply *apply = &inquiry->applies.items[i];
        struct tree_state without = *base;
        inquiry->apply = apply;
        if (!apply->is_discarded && !apply->is_wanted_again)
            TRY(each_written(inquiry, apply, settle));
        else if (apply->gone.count)
            TRY(revert(inquiry, apply, &without)
                    ?: drafts_graft(inquiry->drafts,
                                    (struct grafting){&without, graft_gone, inquiry}, base));
    }
    return 0;
}

int discarded_take_from_base(const struct origin *origin, struct drafts *drafts, struct id source,
                             enum discarded_for purpose, struct three_way *three_way)
{
    if (!origin->applies.count)
        return 0;
    AUTO(inquiry_release)
    struct inquiry inquiry = {.origin = origin, .drafts = drafts, .paths = three_way->paths};
    tree_open(engine_pool(drafts->daemon->engine), &origin->tip.state, &inquiry.now);
    inquiry.index = (struct ignore){.rules = &inquiry.now, .outer = &origin->outer};
    TRY(ancestry_each_first_parent(drafts->daemon->store, source, add_to_line, &inquiry.line));
    ARRAY_EACH (applied, &origin->applies)
        if (map_get(&inquiry.line, id_number(applied->source)))
            TRY(consider(&inquiry, applied, purpose));
    forget_settled(&inquiry.applies);
    ARRAY_EACH (apply, &inquiry.applies)
        TRY(judge(&inquiry, apply));
    return inquiry.gone.count ? take_from_base(&inquiry, &three_way->base) : 0;
}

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
    bool is_touched; /* something other than these applies has since changed one of its files */
    bool is_discarded;
    bool keeps_untracked, loses_tracked;
    struct buf then, now; /* the commit of its branch */
    struct strings gone;
};

DEFINE_ARRAY(earlier_applies, struct earlier_apply);

struct discard_check {
    const struct origin *origin;
    struct drafts *drafts;
    char *const *paths;
    struct map ancestors;           /* the ids of the source and its first parents */
    struct earlier_applies applies; /* the oldest first */
    struct tree now;
    struct ignore index;
    struct map gone;                 /* the hashes of the paths in any `gone` so far */
    struct map next_writer, touched; /* by the hash of a path: an apply's index plus one; a flag */

    /* While one apply is checked. */
    struct earlier_apply *apply;
    const struct tree *before, *planned, *reverted;
    struct map conflicts; /* the hashes of the paths at which reverting it conflicts */
    struct map kept;      /* the same, of those that a later apply has kept */
};

static void earlier_apply_release(struct earlier_apply *apply)
{
    buf_free(&apply->then);
    buf_free(&apply->now);
    strings_free(&apply->gone);
}

static void check_release(struct discard_check *check)
{
    ARRAY_EACH (apply, &check->applies)
        earlier_apply_release(apply);
    ARRAY_FREE(&check->applies);
    map_free(&check->ancestors);
    ignore_release(&check->index);
    tree_release(&check->now);
    map_free(&check->gone);
    map_free(&check->next_writer);
    map_free(&check->touched);
    map_free(&check->conflicts);
    map_free(&check->kept);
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
    struct discard_check *check;
    int (*visit)(struct discard_check *check, const char *path);
};

static int visit_file(void *context, const struct difference *difference)
{
    const struct file_walk *walk = context;
    bool is_file = (difference->old && is_content(difference->old)) ||
                   (difference->new &&is_content(difference->new));
    return is_file ? walk->visit(walk->check, difference->where.path) : 0;
}

/* Visits the files that an apply wrote, until `visit` returns nonzero. */
static int each_written(struct discard_check *check, struct earlier_apply *apply,
                        int (*visit)(struct discard_check *check, const char *path))
{
    STORED_TREE(before, check->now.pool, &apply->before.state);
    STORED_TREE(planned, check->now.pool, &apply->planned.state);
    check->apply = apply;
    check->before = &before;
    check->planned = &planned;
    int r = diff_trees(&before, &planned, (struct tree_path){AREA_PROJECT, ""}, DIFF_CONTENT,
                       visit_file, &(struct file_walk){check, visit});
    check->before = check->planned = NULL;
    return r;
}

/* For the newest apply first: compares what it wrote with what the next one found, or is there. */
static int note_if_touched(struct discard_check *check, const char *path)
{
    uint64_t key = path_hash(path), next = map_get(&check->next_writer, key);
    STORED_TREE(found, check->now.pool,
                next ? &check->applies.items[next - 1].before.state : &check->origin->tip.state);
    if (map_get(&check->touched, key) || !TRY(same_file(check->planned, &found, path))) {
        check->apply->is_touched = true;
        return map_set(&check->touched, key, 1);
    }
    return map_set(&check->next_writer, key, (uint64_t)(check->apply - check->applies.items) + 1);
}

/* Returns 1 if a later apply found the file as this one did, so that it was gone by then. */
static int was_brought_again(const struct discard_check *check, const char *path)
{
    int same = 0;
    const struct earlier_apply *last = ARRAY_LAST(&check->applies);
    for (const struct earlier_apply *later = check->apply + 1; later <= last && !same; later++) {
        STORED_TREE(found, check->now.pool, &later->before.state);
        same = same_file(check->before, &found, path);
    }
    return same;
}

/* Returns 1 if a change that is not gone shows that the user kept some of the apply. */
static int counts_as_kept(struct discard_check *check, const char *path)
{
    int tracked = ignore_is_tracked(&check->index, path);
    if (tracked <= 0)
        return tracked;
    int again = was_brought_again(check, path);
    return again < 0 ? again : !again;
}

static int stop_at_changed(struct discard_check *check, const char *path)
{
    int same = same_file(check->planned, &check->now, path);
    return same < 0 ? same : !same;
}

static int stop_at_kept(struct discard_check *check, const char *path)
{
    int changed = stop_at_changed(check, path);
    return changed ? changed < 0 ? changed : 0 : counts_as_kept(check, path);
}

static int note_gone(struct discard_check *check, const char *path)
{
    int tracked = ignore_is_tracked(&check->index, path);
    TRY(tracked);
    check->apply->loses_tracked |= tracked;
    return map_set(&check->gone, path_hash(path), 1) ?: strings_add(&check->apply->gone, path);
}

static int note_kept(struct discard_check *check, const char *path)
{
    int tracked = ignore_is_tracked(&check->index, path), again = was_brought_again(check, path);
    TRY(tracked);
    TRY(again);
    check->apply->is_discarded &= again || !tracked;
    check->apply->keeps_untracked |= !again && !tracked;
    return 0;
}

/* Reverting conflicts where an earlier apply changed the same lines, and is gone too. */
static int classify(struct discard_check *check, const char *path)
{
    int gone = stop_at_changed(check, path);
    if (gone > 0)
        gone = map_get(&check->conflicts, path_hash(path))
                   ? (int)map_get(&check->gone, path_hash(path))
                   : same_file(check->reverted, &check->now, path);
    TRY(gone);
    return gone ? note_gone(check, path) : note_kept(check, path);
}

static int revert(struct discard_check *check, const struct earlier_apply *apply,
                  struct tree_state *state)
{
    AUTO_THREE_WAY struct three_way back = {.base = apply->planned.state,
                                            .theirs = apply->before.state,
                                            .merge.labels = {"now", "before"}};
    TRY(drafts_graft(check->drafts, three_way_grafting(&back), state));
    map_free(&check->conflicts);
    ARRAY_EACH (conflict, &back.merge.conflicts)
        TRY(map_set(&check->conflicts, path_hash(conflict->path), 1));
    return 0;
}

static int check_uncommitted(const struct discard_check *check, struct earlier_apply *apply)
{
    STORED_TREE(before, check->now.pool, &apply->before.state);
    STORED_TREE(planned, check->now.pool, &apply->planned.state);
    strings_sort(&apply->gone);
    int found = committed_find(&(struct commit_search){check->origin, buf_text(&apply->then),
                                                       buf_text(&apply->now), &before, &planned,
                                                       &apply->gone});
    apply->is_discarded = !found;
    return found < 0 ? found : 0;
}

static int check_apply(struct discard_check *check, struct earlier_apply *apply)
{
    int kept = apply->is_wanted_again ? 0 : each_written(check, apply, stop_at_kept);
    int changed = kept ? 0 : each_written(check, apply, stop_at_changed);
    TRY(kept);
    if (changed <= 0)
        return changed;
    struct tree_state state = check->origin->tip.state;
    TRY(revert(check, apply, &state));
    STORED_TREE(reverted, check->now.pool, &state);
    check->reverted = &reverted;
    apply->is_discarded = true;
    int r = each_written(check, apply, classify);
    check->reverted = NULL;
    TRY(r);
    apply->is_discarded &= apply->loses_tracked || !apply->keeps_untracked;
    if (!apply->is_discarded || apply->is_wanted_again || !apply->gone.count ||
        buf_equal(&apply->then, &apply->now))
        return 0;
    return check_uncommitted(check, apply);
}

/* Appends the commit of a branch, or of HEAD if that is "". */
static int find_commit(const struct tree *tree, const char *branch, struct buf *out)
{
    AUTO_BUF struct buf repository = {0};
    int found = repository_find(tree, "", &repository);
    return found <= 0 ? found
                      : repository_ref(tree, repository.data, *branch ? branch : "HEAD", out);
}

static int add_apply(struct discard_check *check, const struct apply_record *applied,
                     enum discarded_for purpose)
{
    struct store *store = check->drafts->daemon->store;
    AUTO(earlier_apply_release) struct earlier_apply apply = {0};
    TRY(snapshot_load(store, applied->before, &apply.before));
    TRY(snapshot_load(store, applied->planned, &apply.planned));
    if (apply.before.removed || apply.planned.removed)
        return 0;
    STORED_TREE(before, check->now.pool, &apply.before.state);
    AUTO_BUF struct buf was = {0}, is = {0};
    TRY(origin_branch(store, &apply.before, &before, &was));
    TRY(origin_branch(store, &check->origin->tip, &check->now, &is));
    TRY(find_commit(&before, buf_text(&was), &apply.then));
    TRY(find_commit(&check->now, buf_text(&was), &apply.now));
    apply.is_wanted_again = purpose == FOR_APPLY && (*check->paths || !buf_equal(&was, &is));
    TRY(ARRAY_APPEND(&check->applies, &apply, 1));
    apply = (struct earlier_apply){0};
    return 0;
}

/*
 * Checking an apply costs a merge. So an apply that commits have followed is checked only if it was
 * made at the same commit as the latest one.
 */
static void drop_old_applies(struct earlier_applies *applies)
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

static int add_ancestor(void *ancestors, const struct snapshot *snapshot)
{
    return map_set(ancestors, id_number(snapshot->id), 1);
}

static int graft_gone(void *context, struct graft *graft, const struct tree *before)
{
    const struct discard_check *check = context;
    (void)before;
    ARRAY_EACH (path, &check->apply->gone)
        if (!map_get(&check->kept, path_hash(*path)) &&
            !map_get(&check->conflicts, path_hash(*path)))
            TRY(graft_path(graft, (struct tree_path){AREA_PROJECT, *path}));
    return 0;
}

static int mark_kept(struct discard_check *check, const char *path)
{
    return map_set(&check->kept, path_hash(path), 1);
}

/* The latest apply that wrote a file decides about it. */
static int take_from_base(struct discard_check *check, struct tree_state *base)
{
    for (size_t i = check->applies.count; i-- > 0;) {
        struct earlier_apply *apply = &check->applies.items[i];
        struct tree_state without = *base;
        check->apply = apply;
        if (!apply->is_discarded && !apply->is_wanted_again)
            TRY(each_written(check, apply, mark_kept));
        else if (apply->gone.count)
            TRY(revert(check, apply, &without)
                    ?: drafts_graft(check->drafts, (struct grafting){&without, graft_gone, check},
                                    base));
    }
    return 0;
}

int discarded_take_from_base(const struct origin *origin, struct drafts *drafts, struct id source,
                             enum discarded_for purpose, struct three_way *three_way)
{
    if (!origin->record.applies.count)
        return 0;
    AUTO(check_release)
    struct discard_check check = {.origin = origin, .drafts = drafts, .paths = three_way->paths};
    tree_open(engine_pool(drafts->daemon->engine), &origin->tip.state, &check.now);
    check.index = (struct ignore){.rules = &check.now, .outer = &origin->outer};
    TRY(ancestry_each_first_parent(drafts->daemon->store, source, add_ancestor, &check.ancestors));
    ARRAY_EACH (applied, &origin->record.applies)
        if (map_get(&check.ancestors, id_number(applied->source)))
            TRY(add_apply(&check, applied, purpose));
    drop_old_applies(&check.applies);
    for (size_t i = check.applies.count; i-- > 0;)
        TRY(each_written(&check, &check.applies.items[i], note_if_touched));
    ARRAY_EACH (apply, &check.applies)
        TRY(apply->is_touched ? check_apply(&check, apply) : 0);
    return check.gone.count ? take_from_base(&check, &three_way->base) : 0;
}

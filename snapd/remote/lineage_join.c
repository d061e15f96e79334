/*
 * An ancestor that this store does not know gets a record without files. If it is pulled later, in
 * whatever order, that record gets them. So a merge finds the base that it would have found in one
 * store, or knows that it lacks it.
 *
 * A remote is not trusted. It changes neither the parents of a snapshot that is here, nor its
 * files. And since no new record may be an ancestor of one that came before it, it makes no cycle.
 *
 * A push of an earlier snapfs names no ids, and its pulls made up new ones. Such snapshots are
 * related by the roots of their projects: a twin that is here becomes a parent.
 */
#include "snapd/remote/lineage_join.h"

#include "fs/base/clock.h"
#include "snapd/catalog/ancestry.h"

struct join {
    struct store *store;
    const struct lineage *lineage;
    struct id workspace;
    struct id twins[ROOTS_LIMIT]; /* for each root, the oldest snapshot here that has it */
    json_int_t times[ROOTS_LIMIT];
    struct map seen; /* the nodes so far, and all that they descend from here */
    struct buf batch;
};

static void join_release(struct join *join)
{
    map_free(&join->seen);
    buf_free(&join->batch);
}

static size_t root_count(const struct join *join)
{
    return join->lineage->roots.count;
}

static const struct lineage_root *root_at(const struct join *join, size_t rank)
{
    return &join->lineage->roots.items[rank];
}

/* Of several with the same project, the oldest is the one that the others descend from. */
static int consider_twin(void *context, const struct snapshot *snapshot)
{
    struct join *join = context;
    for (size_t rank = 0; !snapshot->removed && rank < root_count(join); rank++) {
        if (!hash_equal(&root_at(join, rank)->project, &snapshot->state.roots[AREA_PROJECT]) ||
            (id_is_set(join->twins[rank]) && join->times[rank] <= snapshot->time))
            continue;
        join->twins[rank] = snapshot->id;
        join->times[rank] = snapshot->time;
    }
    return 0;
}

static bool is_seen(const struct join *join, struct id id)
{
    return id_is_set(id) && map_get(&join->seen, id_number(id));
}

/* A parent whose record is gone counts too. */
static int see_ancestors(struct join *join, struct id tip)
{
    AUTO_ARRAY struct ids ids = {0};
    TRY(ARRAY_PUSH(&ids, tip));
    for (size_t at = 0; at < ids.count; at++) {
        struct id id = ids.items[at];
        struct snapshot snapshot;
        if (!id_is_set(id) || is_seen(join, id))
            continue;
        int r = map_set(&join->seen, id_number(id), 1) ?: snapshot_load(join->store, id, &snapshot);
        TRY(r == -ENOENT ? 0 : r ?: ARRAY_APPEND(&ids, snapshot.parents, MAX_PARENTS));
    }
    return 0;
}

static int flush(struct join *join)
{
    TRY(join->batch.length ? store_apply(join->store, &join->batch) : 0);
    buf_resize(&join->batch, 0);
    return 0;
}

static struct snapshot new_record(const struct join *join, struct id id, enum step_kind kind)
{
    return (struct snapshot){.id = id,
                             .workspace = join->workspace,
                             .time = clock_wall(),
                             .kind = kind,
                             .removed = true};
}

/* Makes a twin that the lineage does not name a parent. */
static int adopt_twin(struct join *join, struct snapshot *snapshot)
{
    size_t rank = 0;
    while (rank < root_count(join) && !id_equal(root_at(join, rank)->id, snapshot->id))
        rank++;
    if (rank == root_count(join) || !id_is_set(join->twins[rank]) ||
        is_seen(join, join->twins[rank]) || id_is_set(snapshot->parents[1]))
        return 0;
    snapshot->parents[id_is_set(snapshot->parents[0])] = join->twins[rank];
    return see_ancestors(join, join->twins[rank]);
}

static int add_node(struct join *join, const struct lineage_node *node)
{
    struct snapshot snapshot;
    int r = snapshot_load(join->store, node->id, &snapshot);
    if (r != -ENOENT)
        return r ?: see_ancestors(join, node->id);
    snapshot = new_record(join, node->id, KIND_REMOTE);
    snapshot.cancels = node->cancels;
    for (size_t i = 0; i < MAX_PARENTS && id_is_set(node->parents[i]); i++) {
        TRY(is_seen(join, node->parents[i]) ? 0 : -EBADMSG);
        snapshot.parents[i] = node->parents[i];
    }
    TRY(adopt_twin(join, &snapshot));
    TRY(is_seen(join, node->id) ? -EBADMSG : map_set(&join->seen, id_number(node->id), 1));
    TRY(snapshot_put_merge(&join->batch, &snapshot, &node->scope));
    return catalog_apply_if_large(join->store, &join->batch);
}

static int give_files(struct join *join, struct snapshot *snapshot, const struct tree_state *state)
{
    snapshot->state = *state;
    snapshot->removed = snapshot->expired = false;
    snapshot->workspace = join->workspace;
    return snapshot_put(&join->batch, snapshot) ?: flush(join);
}

/* The files that are here may be more than came, as a push leaves some out. So they stay. */
static int place(struct join *join, const struct tree_state *state, struct id *id)
{
    struct snapshot known, snapshot = new_record(join, id_random(), KIND_REPULL);
    TRY(is_seen(join, *id) ? snapshot_load(join->store, *id, &known) : -EBADMSG);
    snapshot.parents[0] = *id;
    if (known.removed || known.kind == KIND_REMOTE) {
        snapshot = known;
        snapshot.time = clock_wall();
        snapshot.kind = KIND_PULL;
    }
    *id = snapshot.id;
    TRY(snapshot_put_left_out(&join->batch, *id, &join->lineage->left_out));
    return give_files(join, &snapshot, state);
}

/* Finds the files of a root here, which are those of any snapshot that the pusher had it in. */
static int find_twin(const struct join *join, size_t rank, struct snapshot *out)
{
    for (size_t other = 0; other < root_count(join); other++)
        if (hash_equal(&root_at(join, other)->project, &root_at(join, rank)->project) &&
            is_seen(join, root_at(join, other)->id) &&
            snapshot_load(join->store, root_at(join, other)->id, out) == 0 && !out->removed)
            return 0;
    return id_is_set(join->twins[rank]) ? snapshot_load(join->store, join->twins[rank], out)
                                        : -ENOENT;
}

static int fill_from_twins(struct join *join)
{
    for (size_t rank = 0; rank < root_count(join); rank++) {
        struct snapshot snapshot, twin;
        if (is_seen(join, root_at(join, rank)->id) &&
            snapshot_load(join->store, root_at(join, rank)->id, &snapshot) == 0 &&
            snapshot.removed && snapshot.kind == KIND_REMOTE && find_twin(join, rank, &twin) == 0)
            TRY(give_files(join, &snapshot, &twin.state));
    }
    return 0;
}

/* The latest twin, and one that has parted from it, as where two stores' pushes have crossed. */
static int choose_parents(const struct join *join, struct id out[MAX_PARENTS])
{
    AUTO(ancestry_release) struct ancestry ancestry = {0};
    TRY(ancestry_load(
        join->store, &(struct ids){(struct id *)join->twins, COUNT_OF(join->twins), 0}, &ancestry));
    for (size_t rank = 0, count = 0; rank < root_count(join) && count < MAX_PARENTS; rank++) {
        struct id twin = join->twins[rank];
        int wanted = TRY(!id_is_set(twin) ? 0
                         : !count         ? 1
                                          : ancestry_adds_to(&ancestry, out[0], twin));
        if (wanted)
            out[count++] = twin;
    }
    return 0;
}

static int join_without_ids(struct join *join, struct push_manifest *manifest)
{
    const struct tree_state *last = &manifest->trees[TREE_SNAPSHOT].state,
                            *first = manifest->has_run ? &manifest->trees[TREE_BEFORE].state : last;
    struct snapshot pulled = new_record(join, id_random(), KIND_PULL),
                    after = new_record(join, id_random(), KIND_PULL);
    TRY(choose_parents(join, pulled.parents) ?: give_files(join, &pulled, first));
    after.parents[0] = manifest->trees[TREE_BEFORE].id = manifest->trees[TREE_SNAPSHOT].id =
        pulled.id;
    if (tree_state_same_files(first, last))
        return 0;
    manifest->trees[TREE_SNAPSHOT].id = after.id;
    return give_files(join, &after, last);
}

int lineage_join(struct store *store, struct push_manifest *manifest, struct id workspace)
{
    ASSERT(holds_rank(LOCK_REMOVAL) && holds_rank(LOCK_UPKEEP));
    AUTO(join_release)
    struct join join = {.store = store, .lineage = &manifest->lineage, .workspace = workspace};
    struct pushed_tree *before = &manifest->trees[TREE_BEFORE],
                       *after = &manifest->trees[TREE_SNAPSHOT];
    TRY(snapshots_each(store, consider_twin, &join));
    if (!id_is_set(after->id))
        return join_without_ids(&join, manifest);
    ARRAY_EACH (node, &manifest->lineage.nodes)
        TRY(add_node(&join, node));
    TRY(flush(&join));
    bool unchanged = manifest->has_run && id_equal(before->id, after->id) &&
                     tree_state_same_files(&before->state, &after->state);
    TRY(manifest->has_run ? place(&join, &before->state, &before->id) : 0);
    if (unchanged)
        after->id = before->id;
    else
        TRY(place(&join, &after->state, &after->id));
    return fill_from_twins(&join);
}

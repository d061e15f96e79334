#include "snapd/remote/lineage.h"

#include "snapd/remote/parcel.h"

/* Of a long history, the latest and the first: the first is what a pull began with. */
int lineage_trace(struct store *store, struct id snapshot, struct buf *roots)
{
    for (struct snapshot at; id_is_set(snapshot); snapshot = at.parents[0]) {
        int r = snapshot_load(store, snapshot, &at);
        if (r < 0)
            return r == -ENOENT ? 0 : r;
        const struct hash *root = &at.state.roots[AREA_PROJECT],
                          *last = BUF_LAST(roots, struct hash);
        if (at.removed || (last && hash_equal(last, root)))
            continue;
        if (BUF_COUNT(roots, struct hash) == ANCESTORS_LIMIT)
            buf_resize(roots, roots->length - sizeof(*root));
        TRY(buf_add(roots, root, sizeof(*root)));
    }
    return 0;
}

struct search {
    const struct buf *roots;
    size_t rank; /* of the best so far */
    json_int_t time;
    struct id found;
};

/* Of several with the same project, the oldest is the one that the others descend from. */
static int consider(void *context, const struct snapshot *snapshot)
{
    struct search *search = context;
    const struct hash *roots = BUF_ITEMS(search->roots, struct hash);
    size_t rank = 0, count = BUF_COUNT(search->roots, struct hash);
    while (rank < count && !hash_equal(&roots[rank], &snapshot->state.roots[AREA_PROJECT]))
        rank++;
    if (!snapshot->removed && rank < count &&
        (rank < search->rank || (rank == search->rank && snapshot->time < search->time)))
        *search = (struct search){search->roots, rank, snapshot->time, snapshot->id};
    return 0;
}

int lineage_find(struct store *store, const struct buf *roots, struct id *out)
{
    struct search search = {.roots = roots, .rank = SIZE_MAX};
    TRY(snapshots_each(store, consider, &search));
    *out = search.found;
    return 0;
}

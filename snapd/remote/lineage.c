#include "snapd/remote/lineage.h"

#include "snapd/history/ancestry.h"
#include "snapd/remote/parcel.h"

enum {
    LATEST = ANCESTORS_LIMIT - 64 /* the other places are for what has travelled */
};

/* Whether it was pulled, or is kept as what was pushed is. */
static bool may_have_travelled(struct store *store, const struct snapshot *snapshot)
{
    AUTO_JSON json_t *taken = NULL;
    return strcmp(snapshot->kind, "pull") == 0 ||
           catalog_get(store, KEY_TAKEN(snapshot->workspace, snapshot->id), &taken) == 0;
}

/* The first is listed however long the history is, since a pull began with it. */
int lineage_trace(struct store *store, struct id snapshot, struct buf *roots)
{
    AUTO(ancestry_release) struct ancestry ancestry = {0};
    AUTO_BUF struct buf ids = {0};
    TRY(ancestry_load(store, &(struct buf){(char *)&snapshot, sizeof(snapshot), 0}, &ancestry));
    TRY(ancestry_list(&ancestry, snapshot, &ids));
    BUF_EACH (struct id, id, &ids) {
        struct snapshot at;
        TRY(snapshot_load(store, *id, &at));
        const struct hash *root = &at.state.roots[AREA_PROJECT],
                          *last = BUF_LAST(roots, struct hash);
        size_t count = BUF_COUNT(roots, struct hash);
        if (at.removed || (last && hash_equal(last, root)) ||
            (count >= LATEST && id != BUF_LAST(&ids, struct id) && !may_have_travelled(store, &at)))
            continue;
        if (count == ANCESTORS_LIMIT)
            buf_resize(roots, roots->length - sizeof(*root));
        TRY(buf_add(roots, root, sizeof(*root)));
    }
    return 0;
}

struct search {
    const struct buf *roots;
    struct id found[ANCESTORS_LIMIT]; /* for each of them */
    json_int_t times[ANCESTORS_LIMIT];
};

/* Of several with the same project, the oldest is the one that the others descend from. */
static int consider(void *context, const struct snapshot *snapshot)
{
    struct search *search = context;
    const struct hash *roots = BUF_ITEMS(search->roots, struct hash);
    size_t rank = 0, count = BUF_COUNT(search->roots, struct hash);
    while (rank < count && !hash_equal(&roots[rank], &snapshot->state.roots[AREA_PROJECT]))
        rank++;
    if (snapshot->removed || rank == count ||
        (id_is_set(search->found[rank]) && search->times[rank] <= snapshot->time))
        return 0;
    search->found[rank] = snapshot->id;
    search->times[rank] = snapshot->time;
    return 0;
}

int lineage_find(struct store *store, const struct buf *roots, struct id out[MAX_PARENTS])
{
    struct search search = {.roots = roots};
    AUTO(ancestry_release) struct ancestry ancestry = {0};
    TRY(snapshots_each(store, consider, &search));
    TRY(ancestry_load(store, &(struct buf){(char *)search.found, sizeof(search.found), 0},
                      &ancestry));
    for (size_t rank = 0, count = 0; rank < ANCESTORS_LIMIT && count < MAX_PARENTS; rank++) {
        struct id found = search.found[rank];
        int wanted = !id_is_set(found) ? 0
                     : !count          ? 1
                                       : ancestry_adds_to(&ancestry, out[0], found);
        TRY(wanted);
        if (wanted)
            out[count++] = found;
    }
    return 0;
}

/*
 * An expired snapshot keeps its record, since merges find their bases through it. But a tracked
 * directory makes thousands a day, and every merge would read them all. So a record goes where it
 * tells nothing: a scan that only one snapshot follows, and a sync or automatic snapshot that
 * only a sync follows, since that has brought all that an earlier one did.
 */
#include "snapd/gc/splice.h"

#include "snapd/gc/retention.h"

struct splice {
    struct store *store;
    struct snapshots all;
    struct map index;      /* by id: one more than the place in `all` */
    struct map references; /* by id: from other records */
    struct map gone;       /* by id */
    struct buf batch;
};

static void splice_release(struct splice *splice)
{
    ARRAY_FREE(&splice->all);
    map_free(&splice->index);
    map_free(&splice->references);
    map_free(&splice->gone);
    buf_free(&splice->batch);
}

static int count_reference(struct splice *splice, struct id id, int change)
{
    uint64_t key = id_number(id);
    return key ? map_set(&splice->references, key,
                         map_get(&splice->references, key) + (uint64_t)change)
               : 0;
}

static int add_snapshot(void *context, const struct snapshot *snapshot)
{
    struct splice *splice = context;
    TRY(ARRAY_PUSH(&splice->all, *snapshot));
    TRY(map_set(&splice->index, id_number(snapshot->id), splice->all.count));
    TRY(count_reference(splice, snapshot->parents[0], 1));
    TRY(count_reference(splice, snapshot->parents[1], 1));
    return count_reference(splice, snapshot->cancels, 1);
}

static bool is_whole_sync(const struct snapshot *snapshot)
{
    return snapshot->kind == KIND_SYNC && id_is_set(snapshot->parents[1]) && !snapshot->partial;
}

typedef bool needless_test(const struct snapshot *parent, const struct snapshot *child);

static bool precedes_sync(const struct snapshot *parent, const struct snapshot *child)
{
    return is_whole_sync(child) &&
           (is_whole_sync(parent) || parent->kind == KIND_AUTO || parent->kind == KIND_CHECKPOINT);
}

static bool is_scan(const struct snapshot *parent, const struct snapshot *child)
{
    (void)child;
    return parent->kind == KIND_ORIGIN;
}

/* Gives the first parent, if that passes the test and can go. */
static const struct snapshot *needless_parent(const struct splice *splice,
                                              const struct snapshot *child, needless_test *test)
{
    uint64_t key = id_number(child->parents[0]), place = key ? map_get(&splice->index, key) : 0;
    const struct snapshot *parent = place ? &splice->all.items[place - 1] : NULL;
    return parent && parent->expired && !parent->pushed && map_get(&splice->references, key) == 1 &&
                   test(parent, child)
               ? parent
               : NULL;
}

/* A record goes together with the change to its child, so the graph is whole wherever this stops.
 */
static int shorten(struct splice *splice, struct snapshot *child, needless_test *test)
{
    if (map_get(&splice->gone, id_number(child->id)))
        return 0;
    for (const struct snapshot *parent; (parent = needless_parent(splice, child, test));) {
        child->parents[0] = parent->parents[0];
        TRY(map_set(&splice->gone, id_number(parent->id), 1));
        TRY(count_reference(splice, parent->parents[1], -1));
        TRY(snapshot_put(&splice->batch, child));
        TRY(catalog_delete(&splice->batch, KEY_SNAPSHOT(parent->id.text)));
        TRY(catalog_apply_if_large(splice->store, &splice->batch));
    }
    return 0;
}

int splice_expired(struct daemon *daemon)
{
    ASSERT(holds_exclusively(&daemon->removal_lock));
    AUTO(splice_release) struct splice splice = {.store = daemon->store};
    TRY(snapshots_each(daemon->store, add_snapshot, &splice));
    ARRAY_EACH (snapshot, &splice.all)
        TRY(shorten(&splice, snapshot, precedes_sync));
    ARRAY_EACH (snapshot, &splice.all)
        TRY(shorten(&splice, snapshot, is_scan));
    return splice.batch.length ? store_apply(daemon->store, &splice.batch) : 0;
}

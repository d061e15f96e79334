/*
 * Garbage is never deleted from the index one by one: an entry whose pack is gone counts as absent.
 * So a pack can be removed the moment that its live objects are durable elsewhere, with no space
 * needed for the index first, and a crash at any point leaves at worst two copies of something.
 */
#include "fs/store/catalog_copy.h"

#define SMALL_PACK (64 * KIB) /* each collection closes a pack; these are folded into the next */

struct victim {
    uint32_t number;
    uint64_t live_bytes;
    size_t first, end; /* of its live objects, in the sorted map */
};

DEFINE_ARRAY(victims, struct victim);

int store_size(struct store *store, uint64_t *out)
{
    AUTO_ARRAY struct pack_sizes packs = {0};
    TRY(log_list(store->log, &packs));
    *out = 0;
    ARRAY_EACH (pack, &packs)
        *out += pack->bytes;
    return 0;
}

bool store_is_starved(struct store *store)
{
    return store->reserve.spent;
}

bool store_lost_a_sync(struct store *store)
{
    return log_lost_a_sync(store->log);
}

int store_collect_begin(struct store *store)
{
    {
        GUARD(&store->append_lock);
        uint64_t boundary;
        int r = log_roll(store->log, &boundary);
        TRY(reserve_spend(&store->reserve, r) ? log_roll(store->log, &boundary) : r);
        store->condemned_below = boundary;
    }
    /* The batches in those packs must be in the index, or later in the log, before any goes. */
    int r = store_checkpoint(store);
    if (is_for_lack_of_space(r))
        r = restate_pending(store);
    r = r ?: index_scan(store->index, "", NULL);
    if (r < 0)
        store_collect_end(store);
    return r;
}

void store_collect_end(struct store *store)
{
    store->condemned_below = 0;
    reserve_tend(&store->reserve);
}

static int compare_victims(const void *a, const void *b)
{
    return compare_u64(((const struct victim *)a)->live_bytes,
                       ((const struct victim *)b)->live_bytes);
}

/* The emptiest come first, so that on a full disk each makes room for the next. */
static int choose_victims(struct store *store, const struct map *live, unsigned percent,
                          struct victims *victims)
{
    AUTO_ARRAY struct pack_sizes packs = {0};
    TRY(log_list(store->log, &packs));
    size_t at = 0;
    ARRAY_EACH (pack, &packs) {
        if (pack_start(pack->number) >= store->condemned_below)
            break;
        while (at < live->count && pack_of(live->slots[at].key) < pack->number)
            at++;
        struct victim victim = {.number = pack->number, .first = at};
        for (; at < live->count && pack_of(live->slots[at].key) == pack->number; at++)
            victim.live_bytes += live->slots[at].value;
        victim.end = at;
        if (pack->bytes < SMALL_PACK || victim.live_bytes * 100 <= pack->bytes * (100 - percent))
            TRY(ARRAY_PUSH(victims, victim));
    }
    ARRAY_SORT(victims, compare_victims);
    return 0;
}

static int move_object(struct store *store, struct location where, struct buf *bytes)
{
    struct record record;
    struct location present;
    TRY(log_read(store->log, where, bytes));
    TRY(record_parse(bytes->data, &record));
    TRY(record.type == RECORD_BATCH ? -EBADMSG : store_locate(store, &record.name, &present));
    return present.position >= store->condemned_below ? 0
                                                      : append_encoded(store, &record, NULL, bytes);
}

static int empty_pack(struct store *store, const struct map *live, const struct victim *victim)
{
    AUTO_BUF struct buf bytes = {0};
    for (size_t i = victim->first; i < victim->end; i++)
        TRY(move_object(
            store, (struct location){live->slots[i].key, (uint32_t)live->slots[i].value}, &bytes));
    TRY(log_sync(store->log));
    return log_remove(store->log, victim->number);
}

/* Only a full disk excuses removing packs before the catalog's copy is up to date. */
int store_sweep(struct store *store, struct map *live, unsigned percent)
{
    map_sort(live);
    AUTO_ARRAY struct victims victims = {0};
    TRY(choose_victims(store, live, percent, &victims));
    if (victims.count == 0)
        return 0;
    int saved = catalog_copy_save(store), damage = 0;
    ARRAY_EACH (victim, &victims) {
        TRY(is_for_lack_of_space(saved) ? 0 : saved);
        int r = empty_pack(store, live, victim);
        if (r == -EBADMSG)
            damage = r; /* the pack stays, in case its bytes can still be rescued */
        else
            TRY(r);
        if (saved < 0)
            saved = catalog_copy_save(store);
    }
    int r = store_checkpoint(store) ?: rebuild_pruned(store);
    return is_for_lack_of_space(r) ? damage : r ?: damage;
}

#include "snapd/catalog/snapshot_cache.h"

#include "fs/base/lock.h"
#include "fs/base/table.h"

#define CACHE_LIMIT (12 * MIB) /* about 15,000 records */

struct decoded {
    struct table_link link; /* by the number of its id */
    struct snapshot snapshot;
    size_t length;
    char text[];
};

static struct mutex lock;
static struct table records; /* lock */
static size_t used;          /* lock */

static struct decoded *find(struct id id)
{
    return (struct decoded *)table_find(&records, id_number(id), NULL);
}

static void drop(struct decoded *record)
{
    table_remove(&records, &record->link);
    used -= sizeof(*record) + record->length;
    free(record);
}

bool snapshot_cache_find(struct id id, const char *text, size_t length, struct snapshot *out)
{
    GUARD(&lock);
    const struct decoded *record = find(id);
    if (!record || record->length != length || memcmp(record->text, text, length) != 0)
        return false;
    *out = record->snapshot;
    out->id = id;
    return true;
}

/* Ids are random, and so is the one that gives way. A walk longer than the cache still has hits. */
void snapshot_cache_add(const struct snapshot *snapshot, const char *text, size_t length)
{
    struct decoded *record = malloc(sizeof(*record) + length);
    if (!record)
        return;
    *record = (struct decoded){.snapshot = *snapshot, .length = length};
    memcpy(record->text, text, length);
    GUARD(&lock);
    struct decoded *earlier = find(snapshot->id);
    if (earlier)
        drop(earlier);
    table_insert(&records, &record->link, id_number(snapshot->id));
    used += sizeof(*record) + length;
    while (used > CACHE_LIMIT)
        drop((struct decoded *)(table_next(&records, &record->link) ?: table_next(&records, NULL)));
}

void snapshot_cache_clear(void)
{
    GUARD(&lock);
    table_clear(&records, free);
    used = 0;
}

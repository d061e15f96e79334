/*
 * Making a new index file. It is built beside the old one and renamed over it, so the file under
 * the index's name is always whole, and it is also how the file shrinks.
 *
 * Objects can always be found again in the packs. The catalog can be, from the copy that the last
 * collection saved and the batches that follow it.
 */
#include "fs/base/io.h"
#include "fs/store/catalog_copy.h"

#include <fcntl.h>
#include <stdio.h>

#define INDEX_FILE "index.mdb"
#define NEW_INDEX_FILE "index.new"
#define LOCK_SUFFIX "-lock"

struct builder {
    struct store *store;
    struct index *index;
    struct delta delta;
    uint64_t catalog_position; /* batches below it are in the catalog already */
    uint64_t end;              /* of the last record seen */
};

static int open_file(const struct store *store, const char *name, bool create, struct index **out)
{
    AUTO_BUF struct buf path = {0};
    TRY(buf_printf(&path, "%s/%s", store->path, name));
    return index_open(path.data, create, out);
}

static void discard_new_file(const struct store *store)
{
    unlinkat(store->directory, NEW_INDEX_FILE, 0);
    unlinkat(store->directory, NEW_INDEX_FILE LOCK_SUFFIX, 0);
}

static void builder_release(struct builder *builder)
{
    delta_clear(&builder->delta);
    index_close(builder->index);
    discard_new_file(builder->store);
}

static int builder_add(void *context, const struct record *record, const void *payload,
                       struct location where)
{
    struct builder *builder = context;
    builder->end = where.position + where.size;
    if (record->type == RECORD_BATCH && where.position < builder->catalog_position)
        return 0;
    TRY(delta_add(&builder->delta, record, payload, where));
    if (builder->delta.objects.count < 4 * (size_t)CHECKPOINT_ITEMS)
        return 0;
    TRY(index_absorb_objects(builder->index, &builder->delta));
    delta_clear_objects(&builder->delta);
    return 0;
}

/* Frees `catalog`, a copy that the new index starts from. */
static int builder_begin(struct builder *builder, struct buf *catalog)
{
    struct store *store = builder->store;
    AUTO_BUF struct buf copy = *catalog;
    *catalog = (struct buf){0};
    discard_new_file(store);
    TRY(open_file(store, NEW_INDEX_FILE, true, &builder->index));
    struct record batch = {.type = RECORD_BATCH,
                           .length = (uint32_t)(copy.length - CATALOG_COPY_HEADER)};
    builder->catalog_position = catalog_copy_position(&copy);
    return delta_add(&builder->delta, &batch, copy.data + CATALOG_COPY_HEADER,
                     (struct location){0});
}

static int builder_finish(struct builder *builder, uint64_t position)
{
    struct store *store = builder->store;
    builder->delta.end = position;
    TRY(index_absorb(builder->index, &builder->delta));
    if (renameat(store->directory, NEW_INDEX_FILE, store->directory, INDEX_FILE) < 0)
        return last_error();
    /* LMDB resets a lock file that nobody holds, so it may as well keep its old one. */
    renameat(store->directory, NEW_INDEX_FILE LOCK_SUFFIX, store->directory,
             INDEX_FILE LOCK_SUFFIX);
    if (store->index)
        index_exchange(store->index, builder->index);
    return fsync(store->directory) < 0 ? last_error() : 0;
}

static int keep_if_present(void *context, const struct hash *name, struct location where)
{
    struct builder *builder = context;
    return log_has(builder->store->log, where.position)
               ? builder_add(builder, &(struct record){.type = OBJECT_DATA, .name = *name}, NULL,
                             where)
               : 0;
}

int rebuild_pruned(struct store *store)
{
    GUARD(&store->checkpoint_lock);
    AUTO(builder_release) struct builder builder = {.store = store};
    AUTO_BUF struct buf catalog = {0};
    TRY(catalog_copy_of_index(store->index, &catalog) ?: builder_begin(&builder, &catalog));
    TRY(index_each_object(store->index, keep_if_present, &builder));
    return builder_finish(&builder, builder.catalog_position);
}

/* Covers the log up to `end`, or as far as it has whole records. */
static int rebuild_from_packs(struct store *store, struct buf *catalog, uint64_t end)
{
    AUTO(builder_release) struct builder builder = {.store = store};
    TRY(builder_begin(&builder, catalog));
    TRY(log_salvage(store->log, 0, end, builder_add, &builder));
    return builder_finish(&builder,
                          end == UINT64_MAX ? max_u64(builder.end, builder.catalog_position) : end);
}

/* What is appended meanwhile stays in the deltas, which a damaged index may have refused too. */
int store_repair(struct store *store)
{
    store_checkpoint(store);
    GUARD(&store->checkpoint_lock);
    AUTO_BUF struct buf catalog = {0};
    int r = catalog_copy_of_index(store->index, &catalog);
    TRY(r == -EBADMSG ? catalog_copy_find(store, &catalog) : r);
    return rebuild_from_packs(store, &catalog, index_position(store->index));
}

int store_explain_lost_catalog(const struct store *store, struct error *error)
{
    return FAIL_HINT(
        error, -EBADMSG,
        "its packs are left as they are; restore index.mdb or catalog from a backup",
        "the store in %s has no intact copy of its catalog, which names the workspaces",
        store->path);
}

/*
 * An index that a collection has passed by was put back from a backup, and lacks the batches of the
 * removed packs. Or else the disk was full, and the collection repeated those batches instead.
 */
static int replace_if_outdated(struct store *store)
{
    uint64_t position = index_position(store->index);
    int needed = catalog_copy_is_needed(store, position);
    if (needed <= 0)
        return needed;
    AUTO_BUF struct buf catalog = {0};
    int r = catalog_copy_find(store, &catalog);
    if (r == 0 && catalog_copy_position(&catalog) > position)
        r = rebuild_from_packs(store, &catalog, UINT64_MAX);
    return r == -ENODATA || is_for_lack_of_space(r) ? 0 : r;
}

/* For a new store, this makes the first index. */
int rebuild_open_index(struct store *store)
{
    int r = open_file(store, INDEX_FILE, false, &store->index);
    if (r != -ENOENT && r != -EBADMSG)
        return r ?: replace_if_outdated(store);
    AUTO_BUF struct buf catalog = {0};
    TRY(catalog_copy_find(store, &catalog) ?: rebuild_from_packs(store, &catalog, UINT64_MAX));
    return open_file(store, INDEX_FILE, false, &store->index);
}

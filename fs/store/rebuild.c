/*
 * Making a new index file. It is built beside the old one and renamed over it, so the file under
 * the index's name is always whole, and it is also how the file shrinks.
 *
 * Objects can always be found again in the packs. The catalog can be, from the copy that the last
 * collection saved and the batches that follow it.
 */
#include "fs/base/io.h"
#include "fs/store/internal.h"

#include <fcntl.h>
#include <stdio.h>
#include <xxhash.h>

#define INDEX_FILE "index.mdb"
#define NEW_INDEX_FILE "index.new"
#define CATALOG_FILE "catalog"
#define LOCK_SUFFIX "-lock"

/* The copy of the catalog: a checksum of the rest, the position that it covers, and a batch. */
enum {
    AT_POSITION = 8,
    CATALOG_HEADER = 16
};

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

/* Gives the catalog in the form of its copy. */
static int dump_catalog(struct index *index, struct buf *out)
{
    TRY(buf_add(out, (char[CATALOG_HEADER]){0}, CATALOG_HEADER));
    TRY(index_scan(index, "", out));
    put_le64(out->data + AT_POSITION, index_position(index));
    put_le64(out->data, XXH3_64bits(out->data + AT_POSITION, out->length - AT_POSITION));
    return 0;
}

int rebuild_save_catalog(struct store *store)
{
    GUARD(&store->checkpoint_lock);
    AUTO_BUF struct buf copy = {0};
    TRY(dump_catalog(store->index, &copy));
    return replace_file(store->directory, CATALOG_FILE, copy.data, copy.length);
}

/* Without a usable copy, the catalog is whatever the batches that are left say. */
static int read_catalog_copy(const struct store *store, struct buf *out)
{
    buf_resize(out, 0);
    int r = read_file(store->directory, CATALOG_FILE, out);
    TRY(r == -ENOENT ? 0 : r);
    if (out->length >= CATALOG_HEADER &&
        get_le64(out->data) == XXH3_64bits(out->data + AT_POSITION, out->length - AT_POSITION))
        return 0;
    buf_resize(out, 0);
    return buf_add(out, (char[CATALOG_HEADER]){0}, CATALOG_HEADER);
}

static int builder_begin(struct builder *builder)
{
    struct store *store = builder->store;
    AUTO_BUF struct buf catalog = {0};
    int r = store->index ? dump_catalog(store->index, &catalog) : -EBADMSG;
    TRY(r == -EBADMSG ? read_catalog_copy(store, &catalog) : r);
    discard_new_file(store);
    TRY(open_file(store, NEW_INDEX_FILE, true, &builder->index));
    struct record batch = {.type = RECORD_BATCH,
                           .length = (uint32_t)(catalog.length - CATALOG_HEADER)};
    builder->catalog_position = get_le64(catalog.data + AT_POSITION);
    return delta_add(&builder->delta, &batch, catalog.data + CATALOG_HEADER, (struct location){0});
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
    uint64_t position = index_position(store->index);
    TRY(builder_begin(&builder));
    if (builder.catalog_position != position)
        return -EBADMSG; /* the old catalog is damaged, and that is for a repair */
    TRY(index_each_object(store->index, keep_if_present, &builder));
    return builder_finish(&builder, position);
}

/* Covers the log up to `end`, or as far as it has whole records. */
static int rebuild_from_packs(struct store *store, uint64_t end)
{
    AUTO(builder_release) struct builder builder = {.store = store};
    TRY(builder_begin(&builder));
    TRY(log_salvage(store->log, end, builder_add, &builder));
    return builder_finish(&builder,
                          end == UINT64_MAX ? max_u64(builder.end, builder.catalog_position) : end);
}

/* What is appended meanwhile stays in the deltas, which a damaged index may have refused too. */
int store_repair(struct store *store)
{
    store_checkpoint(store);
    GUARD(&store->checkpoint_lock);
    return rebuild_from_packs(store, index_position(store->index));
}

/* For a new store, this makes the first index. */
int rebuild_open_index(struct store *store)
{
    int r = open_file(store, INDEX_FILE, false, &store->index);
    if (r != -ENOENT && r != -EBADMSG)
        return r;
    TRY(rebuild_from_packs(store, UINT64_MAX));
    return open_file(store, INDEX_FILE, false, &store->index);
}

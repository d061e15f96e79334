/*
 * The catalog is any copy of it plus the batches that follow that copy in the log. A collection
 * removes packs with their batches, so it first saves a copy in the file `catalog` and another in
 * the log. The packs alone are then enough to rebuild a store. A copy may also have changes from
 * after its position, since replaying those gives the same catalog.
 *
 * Packs are numbered without gaps, so a missing number shows that batches are gone. A catalog that
 * lacks them would lack workspaces, and the next collection would delete their files. No index is
 * built from such a one.
 *
 * In the log, a copy is the value of a key that one batch sets and then deletes, so that it never
 * enters the catalog.
 */
#include "fs/store/catalog_copy.h"

#include "fs/base/io.h"

#include <xxhash.h>
#include <zstd.h>

#define CATALOG_FILE "catalog"
#define COPY_KEY "catalog-copy"

enum {
    AT_POSITION = 8,
    COMPRESSION_LEVEL = 1,
};

static uint64_t checksum(const struct buf *copy)
{
    return XXH3_64bits(copy->data + AT_POSITION, copy->length - AT_POSITION);
}

static void seal(struct buf *copy, uint64_t position)
{
    put_le64(copy->data + AT_POSITION, position);
    put_le64(copy->data, checksum(copy));
}

static int start_copy(struct buf *out)
{
    buf_resize(out, 0);
    return buf_add(out, (char[CATALOG_COPY_HEADER]){0}, CATALOG_COPY_HEADER);
}

uint64_t catalog_copy_position(const struct buf *copy)
{
    return get_le64(copy->data + AT_POSITION);
}

int catalog_copy_of_index(struct index *index, struct buf *out)
{
    TRY(start_copy(out) ?: index_scan(index, "", out));
    seal(out, index_position(index));
    return 0;
}

/* On a full disk the index may be behind, so what it lacks is added. */
static int take_copy(struct store *store, struct buf *out)
{
    GUARD(&store->checkpoint_lock);
    TRY(start_copy(out) ?: index_scan(store->index, "", out) ?: list_pending(store, out));
    seal(out, max_u64(index_position(store->index), store->condemned_below));
    return 0;
}

/* A catalog that is too large for one record has its file alone. */
static int append_copy(struct store *store, const struct buf *copy)
{
    AUTO_BUF struct buf frame = {0}, batch = {0};
    size_t room = ZSTD_compressBound(copy->length);
    TRY(buf_reserve(&frame, room));
    size_t size = ZSTD_compress(frame.data, room, copy->data, copy->length, COMPRESSION_LEVEL);
    TRY(ZSTD_isError(size) ? -ENOMEM : batch_put(&batch, COPY_KEY, frame.data, size));
    TRY(batch_delete(&batch, COPY_KEY));
    if (batch.length > RECORD_MAX)
        return 0;
    return reserve_admit(&store->reserve, CLAIM_FRUGAL) ?: store_apply(store, &batch);
}

/* The checkpoint takes the index past the packs that may go, so that it does not look outdated. */
int catalog_copy_save(struct store *store)
{
    AUTO_BUF struct buf copy = {0};
    TRY(take_copy(store, &copy));
    TRY(log_sync(store->log)); /* a copy must have no change that a power cut could take back */
    TRY(replace_file(store->directory, CATALOG_FILE, copy.data, copy.length));
    TRY(append_copy(store, &copy));
    int r = store_checkpoint(store);
    return is_for_lack_of_space(r) ? 0 : r;
}

/* Gives the highest number that no pack has, below the last pack's; or 0. */
static int find_last_removed(struct log *log, uint32_t *out)
{
    AUTO_ARRAY struct pack_sizes packs = {0};
    TRY(log_list(log, &packs));
    uint32_t previous = *out = 0;
    ARRAY_EACH (pack, &packs) {
        if (pack->number != previous + 1)
            *out = pack->number - 1;
        previous = pack->number;
    }
    return 0;
}

int catalog_copy_is_needed(struct store *store, uint64_t position)
{
    uint32_t last_removed;
    TRY(find_last_removed(store->log, &last_removed));
    return last_removed && last_removed >= pack_of(position);
}

/* Exchanges `copy` for the best so far, if it is whole and covers more. */
static void offer(struct buf *best, struct buf *copy)
{
    if (copy->length < CATALOG_COPY_HEADER || get_le64(copy->data) != checksum(copy) ||
        catalog_copy_position(copy) <= catalog_copy_position(best))
        return;
    struct buf worse = *best;
    *best = *copy;
    *copy = worse;
}

static int offer_file(const struct store *store, struct buf *best)
{
    AUTO_BUF struct buf copy = {0};
    int r = read_file(store->directory, CATALOG_FILE, &copy);
    if (r == 0)
        offer(best, &copy);
    return ok_if_missing(r);
}

static int offer_record(void *best, const struct record *record, const void *payload,
                        struct location where)
{
    (void)where;
    const char *rest = payload;
    size_t length = record->length;
    struct change first;
    if (record->type != RECORD_BATCH || batch_next(&rest, &length, &first) <= 0 || !first.value ||
        strcmp(first.key, COPY_KEY) != 0)
        return 0;
    unsigned long long size = ZSTD_getFrameContentSize(first.value, first.length);
    if (size == ZSTD_CONTENTSIZE_UNKNOWN || size == ZSTD_CONTENTSIZE_ERROR)
        return 0;
    AUTO_BUF struct buf copy = {0};
    TRY(buf_reserve(&copy, size));
    if (ZSTD_decompress(copy.data, size, first.value, first.length) != size)
        return -ENOMEM; /* its record's checksum has held */
    buf_resize(&copy, size);
    offer(best, &copy);
    return 0;
}

/* A copy's position may be the very end of the last pack that its collection removed. */
int catalog_copy_find(struct store *store, struct buf *out)
{
    uint32_t last_removed;
    TRY(find_last_removed(store->log, &last_removed));
    TRY(start_copy(out) ?: offer_file(store, out));
    if (last_removed && last_removed >= pack_of(catalog_copy_position(out)))
        TRY(log_salvage(store->log, pack_start(last_removed + 1), UINT64_MAX, offer_record, out));
    return last_removed > pack_of(catalog_copy_position(out)) ? -ENODATA : 0;
}

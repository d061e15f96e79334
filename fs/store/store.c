/*
 * The log is the truth and LMDB is its index. Objects and catalog batches alike are appended to the
 * log, so any commit costs one flush. What the index does not cover yet is held in two deltas:
 * `recent` takes new records, while a checkpoint moves `older` into LMDB. A lookup asks recent,
 * older and LMDB, in that order. A checkpoint syncs the log first, so the index never points at
 * bytes that a power cut could take; opening replays the log from where the index ends.
 */
#include "fs/base/clock.h"
#include "fs/store/format.h"
#include "fs/store/internal.h"

#include <fcntl.h>

/* With CHECKPOINT_ITEMS, these bound the time that recovery takes. */
#define CHECKPOINT_INTERVAL (5 * SECOND)
#define CHECKPOINT_BYTES (128 * MIB)

static int checkpoint_older(struct store *store)
{
    ASSERT(holds_mutex(&store->checkpoint_lock));
    if (store->older.bytes == 0)
        return 0;
    TRY(log_sync(store->log));
    int r = index_absorb(store->index, &store->older);
    /* LMDB reports a write that a full disk cut short as an I/O error. */
    if (reserve_spend(&store->reserve, r == -EIO ? -ENOSPC : r))
        r = index_absorb(store->index, &store->older);
    TRY(r == -EIO && store->reserve.spent ? -ENOSPC : r);
    mutex_lock(&store->delta_lock);
    struct delta absorbed = store->older;
    store->older = (struct delta){0};
    mutex_unlock(&store->delta_lock);
    delta_clear(&absorbed);
    return 0;
}

int store_checkpoint(struct store *store)
{
    GUARD(&store->checkpoint_lock);
    TRY(checkpoint_older(store)); /* left by a checkpoint that failed */
    mutex_lock(&store->delta_lock);
    store->older = store->recent;
    store->recent = (struct delta){0};
    store->rotations++;
    mutex_unlock(&store->delta_lock);
    return checkpoint_older(store);
}

/* A failure loses nothing: the delta stays, and the next tick tries again. */
static void checkpoint_tick(void *context)
{
    struct store *store = context;
    store_checkpoint(store);
    reserve_tend(&store->reserve);
}

static int replay(void *delta, const struct record *record, const void *payload,
                  struct location where)
{
    return delta_add(delta, record, payload, where);
}

static int recover(struct store *store)
{
    size_t pack_target;
    TRY(reserve_open(&store->reserve, store->directory, &pack_target));
    TRY(log_open(store->directory, pack_target, &store->log));
    TRY(rebuild_open_index(store));
    TRY(log_recover(store->log, index_position(store->index), replay, &store->recent));
    if (fsync(store->directory) < 0)
        return last_error();
    return ticker_start(&store->checkpointer, CHECKPOINT_INTERVAL, checkpoint_tick, store);
}

DEFINE_CLEANUP(struct store, store_close)

int store_open(const char *path, struct store **out, struct error *error)
{
    AUTO(store_closep) struct store *store = calloc(1, sizeof(*store));
    if (!store)
        return -ENOMEM;
    store->checkpoint_lock.rank = LOCK_STORE_CHECKPOINT;
    store->append_lock.rank = LOCK_STORE_APPEND;
    store->delta_lock.rank = LOCK_STORE_DELTA;
    store->reserve.fd = -1;
    store->directory = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (store->directory < 0)
        return FAIL_ERRNO(error, last_error(), "cannot open the store in %s", path);
    TRY(format_check(store->directory, path, error));
    int r = (store->path = strdup(path)) ? recover(store) : -ENOMEM;
    if (r == -EPROTONOSUPPORT)
        return FAIL_HINT(error, -ENOTSUP, "upgrade snapfs",
                         "the store in %s has records of a later format than %d", path,
                         FORMAT_VERSION);
    if (r == -ENODATA)
        return store_explain_lost_catalog(store, error);
    if (r < 0)
        return FAIL_ERRNO(error, r, "cannot open the store in %s", path);
    *out = STEAL(store);
    return 0;
}

void store_close(struct store *store)
{
    if (!store)
        return;
    if (store->checkpointer.started) {
        ticker_stop(&store->checkpointer);
        store_checkpoint(store);
    }
    delta_clear(&store->recent);
    delta_clear(&store->older);
    log_close(store->log);
    index_close(store->index);
    close_fd(&store->reserve.fd);
    close_fd(&store->directory);
    free(store->path);
    free(store);
}

/* The caller holds append_lock. */
static int append_staged(struct store *store, uint8_t type, struct buf *encoded,
                         struct staged *staged)
{
    ASSERT(holds_mutex(&store->append_lock));
    struct location where;
    int r = log_append(store->log, encoded, &where);
    TRY(reserve_spend(&store->reserve, r) ? log_append(store->log, encoded, &where) : r);
    if (where.position == pack_start(pack_of(where.position)) && !store->reserve.spent)
        reserve_tend(&store->reserve);
    GUARD(&store->delta_lock);
    struct delta *delta = &store->recent;
    delta_adopt(delta, type, staged, where);
    if (delta->bytes > CHECKPOINT_BYTES || delta_count(delta) > CHECKPOINT_ITEMS)
        ticker_wake(&store->checkpointer);
    return 0;
}

int append_encoded(struct store *store, const struct record *record, const void *payload,
                   struct buf *encoded)
{
    AUTO(delta_unstage) struct staged staged = {0};
    TRY(delta_stage(record, payload, &staged));
    {
        GUARD(&store->append_lock);
        TRY(append_staged(store, record->type, encoded, &staged));
    }
    log_write_behind(store->log);
    return 0;
}

static int append(struct store *store, struct codec *codec, const struct record *record,
                  const void *bytes)
{
    TRY(codec ? record_encode(codec, record->type, &record->name, bytes, record->length) : -ENOMEM);
    return append_encoded(store, record, bytes, &codec->bytes);
}

void store_free_memory(struct store *store)
{
    index_free_memory(store->index);
}

int store_locate(struct store *store, const struct hash *name, struct location *out)
{
    mutex_lock(&store->delta_lock);
    const struct location *where =
        delta_find_object(&store->recent, name) ?: delta_find_object(&store->older, name);
    if (where)
        *out = *where;
    mutex_unlock(&store->delta_lock);
    if (!where)
        TRY(index_find_object(store->index, name, out));
    return log_has(store->log, out->position) ? 0 : -ENOENT;
}

/* Leaves an object's record in the codec's buffer, verified. */
static int read_object(struct store *store, const struct record *wanted, struct location where,
                       struct codec *codec, struct record *out)
{
    TRY(log_read(store->log, where, &codec->bytes));
    TRY(record_parse(codec->bytes.data, out));
    return out->type == wanted->type && hash_equal(&out->name, &wanted->name) ? 0 : -EBADMSG;
}

/* An older copy is read before it is trusted: if it has rotted, the new one heals its users too. */
static bool has_good_copy(struct store *store, const struct record *wanted, struct codec *codec)
{
    uint64_t condemned_below = store->condemned_below;
    struct location where;
    struct record found;
    return store_locate(store, &wanted->name, &where) == 0 && where.position >= condemned_below &&
           read_object(store, wanted, where, codec, &found) == 0;
}

int store_put(struct store *store, enum object_type type, const void *bytes, size_t length,
              struct hash *name)
{
    if (length > OBJECT_MAX)
        return -E2BIG;
    struct record record = {.type = (uint8_t)type, .length = (uint32_t)length};
    TRY(object_name(type, bytes, length, &record.name));
    AUTO_CODEC struct codec *codec = codec_take();
    /* A node holds times, so it is nearly always new, and a second copy is only garbage. */
    bool is_node = type == OBJECT_NODE,
         is_worth_seeking = !is_node || !index_is_large(store->index);
    if (!codec || !is_worth_seeking || !has_good_copy(store, &record, codec)) {
        /* On a full disk, deleting files takes new nodes, and a collection saves what it can. */
        bool collecting = store->condemned_below;
        TRY(reserve_admit(&store->reserve, is_node && collecting   ? CLAIM_URGENT
                                           : is_node || collecting ? CLAIM_FRUGAL
                                                                   : CLAIM_NONE));
        TRY(append(store, codec, &record, bytes));
    }
    *name = record.name;
    return 0;
}

static int find_object(struct store *store, const struct record *wanted, struct codec *codec,
                       struct location *where, struct record *out)
{
    int r = store_locate(store, &wanted->name, where);
    TRY(r == -ENOENT ? -EBADMSG : r);
    return read_object(store, wanted, *where, codec, out);
}

static ssize_t get(struct store *store, const struct record *wanted, bool reads_on, void *out,
                   size_t capacity)
{
    AUTO_CODEC struct codec *codec = codec_take();
    if (!codec)
        return -ENOMEM;
    struct record record;
    struct location where;
    bool was_near = reads_on && neighbors_find(&store->neighbors, &wanted->name, &where) &&
                    read_object(store, wanted, where, codec, &record) == 0;
    int r = was_near ? 0 : find_object(store, wanted, codec, &where, &record);
    /* A collection may have moved it between the lookup and the read. */
    TRY(r == -EBADMSG ? find_object(store, wanted, codec, &where, &record) : r);
    TRY(record.length <= capacity ? record_decode(codec, &record, out) : -EBADMSG);
    if (reads_on && !was_near)
        neighbors_note(&store->neighbors, store->log, where, &codec->bytes);
    return record.length;
}

ssize_t store_get(struct store *store, enum object_type type, const struct hash *name, void *out,
                  size_t capacity)
{
    return get(store, &(struct record){.type = (uint8_t)type, .name = *name}, false, out, capacity);
}

ssize_t store_read(struct store *store, enum object_type type, const struct hash *name, void *out,
                   size_t capacity)
{
    return get(store, &(struct record){.type = (uint8_t)type, .name = *name}, true, out, capacity);
}

int store_apply(struct store *store, const struct buf *batch)
{
    if (batch->length > RECORD_MAX)
        return -E2BIG;
    struct record record = {.type = RECORD_BATCH, .length = (uint32_t)batch->length};
    AUTO_CODEC struct codec *codec = codec_take();
    return batch->length ? append(store, codec, &record, batch->data) : 0;
}

static const struct change *pending_entry(struct store *store, const char *key)
{
    return delta_find_entry(&store->recent, key) ?: delta_find_entry(&store->older, key);
}

int store_lookup(struct store *store, const char *key, struct buf *value)
{
    {
        GUARD(&store->delta_lock);
        const struct change *change = pending_entry(store, key);
        if (change)
            return change->value ? buf_add(value, change->value, change->length) : -ENOENT;
    }
    return index_find_entry(store->index, key, value);
}

/* Adds those of a delta's entries to `batch` that match and have not been superseded. */
static int scan_delta(struct store *store, const struct delta *delta, const char *prefix,
                      struct buf *batch)
{
    size_t length = strlen(prefix);
    TABLE_EACH (link, &delta->entries) {
        const struct change *change = &((struct delta_entry *)link)->change;
        if (strncmp(change->key, prefix, length) == 0 &&
            pending_entry(store, change->key) == change)
            TRY(change->value ? batch_put(batch, change->key, change->value, change->length)
                              : batch_delete(batch, change->key));
    }
    return 0;
}

static int gather_pending(struct store *store, const char *prefix, struct buf *batch)
{
    return scan_delta(store, &store->recent, prefix, batch)
               ?: scan_delta(store, &store->older, prefix, batch);
}

int list_pending(struct store *store, struct buf *batch)
{
    GUARD(&store->delta_lock);
    return gather_pending(store, "", batch);
}

int restate_pending(struct store *store)
{
    AUTO_BUF struct buf batch = {0};
    AUTO_ARRAY struct staged none = {0};
    AUTO_CODEC struct codec *codec = codec_take();
    GUARD(&store->append_lock);
    TRY(codec ? list_pending(store, &batch) : -ENOMEM);
    TRY(record_encode(codec, RECORD_BATCH, &(struct hash){{0}}, batch.data, batch.length));
    return append_staged(store, RECORD_BATCH, &codec->bytes, &none);
}

/*
 * Leaves the pending changes in `batch`, followed by what the index has. The index is scanned with
 * no lock, and again under it if a checkpoint may have brought it later changes than those.
 */
static int gather(struct store *store, const char *prefix, struct buf *batch)
{
    mutex_lock(&store->delta_lock);
    uint64_t rotations = store->rotations;
    int r = gather_pending(store, prefix, batch);
    mutex_unlock(&store->delta_lock);
    TRY(r ?: index_scan(store->index, prefix, batch));

    GUARD(&store->delta_lock);
    if (store->rotations == rotations)
        return 0;
    buf_resize(batch, 0);
    TRY(gather_pending(store, prefix, batch));
    return index_scan(store->index, prefix, batch);
}

/* Of equal keys, the one that lies first in the batch is the newer. */
static int compare_changes(const void *left, const void *right)
{
    const struct change *a = left, *b = right;
    return strcmp(a->key, b->key) ?: compare_u64((uintptr_t)a->key, (uintptr_t)b->key);
}

int store_scan(struct store *store, const char *prefix,
               int (*visit)(void *context, const struct change *entry), void *context)
{
    AUTO_BUF struct buf batch = {0};
    TRY(gather(store, prefix, &batch));
    AUTO_ARRAY ARRAY(struct change) changes = {0};
    const char *rest = batch.data;
    size_t size = batch.length;
    for (struct change change; batch_next(&rest, &size, &change) > 0;)
        TRY(ARRAY_PUSH(&changes, change));
    ARRAY_SORT(&changes, compare_changes);

    const char *previous = "";
    ARRAY_EACH (change, &changes) {
        int r = change->value && strcmp(change->key, previous) != 0 ? visit(context, change) : 0;
        if (r != 0)
            return r;
        previous = change->key;
    }
    return 0;
}

int store_sync(struct store *store)
{
    return log_sync(store->log);
}

void store_borrow_begin(struct store *store)
{
    store->reserve.borrowers++;
}

void store_borrow_end(struct store *store)
{
    store->reserve.borrowers--;
}

uint64_t store_lendable(struct store *store)
{
    GUARD(&store->reserve.lock);
    return store->reserve.size / 8;
}

int store_statvfs(struct store *store, struct statvfs *out)
{
    return fstatvfs(store->directory, out) < 0 ? last_error() : 0;
}

/*
 * The log is the truth and LMDB is its index. Objects and catalog batches alike are appended to the
 * log, so any commit costs one flush. What the index does not cover yet is held in two deltas:
 * `recent` takes new records, while a checkpoint moves `older` into LMDB. A lookup asks recent,
 * older and LMDB, in that order. A checkpoint syncs the log first, so the index never points at
 * bytes that a power cut could take; opening replays the log from where the index ends.
 *
 * Lock order: checkpoint_lock or append_lock, then delta_lock.
 */
#include "fs/store/store.h"

#include "fs/base/clock.h"
#include "fs/base/thread.h"
#include "fs/store/format.h"
#include "fs/store/index.h"

#include <fcntl.h>

/* These bound both the memory of a delta and the time that recovery takes. */
#define CHECKPOINT_INTERVAL (5 * SECOND)
#define CHECKPOINT_BYTES (128 * MIB)
#define CHECKPOINT_ITEMS 32768

struct store {
    int directory;
    struct log *log;
    struct index *index;
    struct ticker checkpointer;
    pthread_mutex_t checkpoint_lock;
    pthread_mutex_t append_lock; /* keeps `recent` in the order of the log */
    pthread_mutex_t delta_lock;
    struct delta recent; /* delta_lock */
    struct delta older;  /* changed under delta_lock and checkpoint_lock, read under either */
};

static int checkpoint_older(struct store *store)
{
    if (store->older.bytes == 0)
        return 0;
    TRY(log_sync(store->log));
    TRY(index_absorb(store->index, &store->older));
    pthread_mutex_lock(&store->delta_lock);
    struct delta absorbed = store->older;
    store->older = (struct delta){0};
    pthread_mutex_unlock(&store->delta_lock);
    delta_clear(&absorbed);
    return 0;
}

int store_checkpoint(struct store *store)
{
    GUARD(&store->checkpoint_lock);
    TRY(checkpoint_older(store)); /* left by a checkpoint that failed */
    pthread_mutex_lock(&store->delta_lock);
    store->older = store->recent;
    store->recent = (struct delta){0};
    pthread_mutex_unlock(&store->delta_lock);
    return checkpoint_older(store);
}

/* A failure loses nothing: the delta stays, and the next tick tries again. */
static void checkpoint_tick(void *store)
{
    store_checkpoint(store);
}

static int replay(void *context, const struct record *record, const void *payload,
                  struct location where)
{
    struct store *store = context;
    AUTO(delta_unstage) struct buf staged = {0};
    TRY(delta_stage(record, payload, &staged));
    delta_adopt(&store->recent, record->type, &staged, where);
    return 0;
}

static int recover(struct store *store, const char *path)
{
    AUTO_BUF struct buf index_path = {0};
    TRY(buf_printf(&index_path, "%s/index.mdb", path));
    TRY(index_open(index_path.data, &store->index));
    TRY(log_open(store->directory, &store->log));
    if (fsync(store->directory) < 0)
        return last_error();
    uint64_t position;
    TRY(index_position(store->index, &position));
    TRY(log_recover(store->log, position, replay, store));
    return ticker_start(&store->checkpointer, CHECKPOINT_INTERVAL, checkpoint_tick, store);
}

DEFINE_CLEANUP(struct store, store_close)

int store_open(const char *path, struct store **out, struct error *error)
{
    AUTO(store_closep) struct store *store = calloc(1, sizeof(*store));
    if (!store)
        return -ENOMEM;
    pthread_mutex_init(&store->checkpoint_lock, NULL);
    pthread_mutex_init(&store->append_lock, NULL);
    pthread_mutex_init(&store->delta_lock, NULL);
    store->directory = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (store->directory < 0)
        return FAIL_ERRNO(error, last_error(), "cannot open the store in %s", path);
    TRY(format_check(store->directory, path, error));
    int r = recover(store, path);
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
    close_fd(&store->directory);
    free(store);
}

static int append_staged(struct store *store, uint8_t type, struct buf *encoded, struct buf *staged)
{
    GUARD(&store->append_lock);
    struct location where;
    TRY(log_append(store->log, encoded, &where));
    GUARD(&store->delta_lock);
    struct delta *delta = &store->recent;
    delta_adopt(delta, type, staged, where);
    if (delta->bytes > CHECKPOINT_BYTES ||
        delta->objects.count + delta->entries.count > CHECKPOINT_ITEMS)
        ticker_wake(&store->checkpointer);
    return 0;
}

static int append(struct store *store, const struct record *record, const void *bytes)
{
    AUTO_CODEC struct codec *codec = codec_take();
    if (!codec)
        return -ENOMEM;
    TRY(record_encode(codec, record->type, &record->name, bytes, record->length));
    AUTO(delta_unstage) struct buf staged = {0};
    TRY(delta_stage(record, bytes, &staged));
    TRY(append_staged(store, record->type, &codec->bytes, &staged));
    log_write_behind(store->log);
    return 0;
}

static int locate(struct store *store, const struct hash *name, struct location *out)
{
    pthread_mutex_lock(&store->delta_lock);
    const struct location *where =
        delta_find_object(&store->recent, name) ?: delta_find_object(&store->older, name);
    if (where)
        *out = *where;
    pthread_mutex_unlock(&store->delta_lock);
    return where ? 0 : index_find_object(store->index, name, out);
}

int store_put(struct store *store, enum object_type type, const void *bytes, size_t length,
              struct hash *name)
{
    if (length > OBJECT_MAX)
        return -E2BIG;
    struct record record = {.type = (uint8_t)type, .length = (uint32_t)length};
    TRY(object_name(type, bytes, length, &record.name));
    struct location where;
    int r = locate(store, &record.name, &where);
    TRY(r == -ENOENT ? append(store, &record, bytes) : r);
    *name = record.name;
    return 0;
}

ssize_t store_get(struct store *store, enum object_type type, const struct hash *name, void *out,
                  size_t capacity)
{
    struct location where;
    int r = locate(store, name, &where);
    TRY(r == -ENOENT ? -EBADMSG : r);
    AUTO_CODEC struct codec *codec = codec_take();
    if (!codec)
        return -ENOMEM;
    TRY(log_read(store->log, where, &codec->bytes));
    struct record record;
    TRY(record_parse(codec->bytes.data, &record));
    if (record.type != type || !hash_equal(&record.name, name) || record.length > capacity)
        return -EBADMSG;
    TRY(record_decode(codec, &record, out));
    return record.length;
}

int store_apply(struct store *store, const struct buf *batch)
{
    if (batch->length > RECORD_MAX)
        return -E2BIG;
    struct record record = {.type = RECORD_BATCH, .length = (uint32_t)batch->length};
    return batch->length ? append(store, &record, batch->data) : 0;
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

/* Leaves the pending changes in `batch`, followed by what the index has. */
static int gather(struct store *store, const char *prefix, struct buf *batch)
{
    GUARD(&store->delta_lock);
    TRY(scan_delta(store, &store->recent, prefix, batch));
    TRY(scan_delta(store, &store->older, prefix, batch));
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
    AUTO_BUF struct buf changes = {0};
    const char *rest = batch.data;
    size_t size = batch.length;
    for (struct change change; batch_next(&rest, &size, &change) > 0;)
        TRY(buf_add(&changes, &change, sizeof(change)));
    buf_sort(&changes, sizeof(struct change), compare_changes);

    const char *previous = "";
    BUF_EACH (struct change, change, &changes) {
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

int store_statvfs(struct store *store, struct statvfs *out)
{
    return fstatvfs(store->directory, out) < 0 ? last_error() : 0;
}

#include "fs/store/index.h"

#include <fcntl.h>
#include <lmdb.h>

#define FIRST_MAP_SIZE (64 * MIB) /* doubled whenever it is full */
enum {
    LOCATION_SIZE = 12,
    MAX_READERS = 2048
};

struct index {
    MDB_env *env;
    MDB_dbi objects, catalog, meta;
    pthread_rwlock_t map_lock; /* shared by each transaction: the map moves when it grows */
};

static const char position_key[] = "position";

DEFINE_CLEANUP(MDB_txn, mdb_txn_abort)
DEFINE_CLEANUP(MDB_cursor, mdb_cursor_close)
#define AUTO_TXN AUTO(mdb_txn_abortp)

/* -EOVERFLOW stands for a full map. */
static int checked(int code)
{
    switch (code) {
    case MDB_NOTFOUND:
        return -ENOENT;
    case MDB_MAP_FULL:
        return -EOVERFLOW;
    case MDB_READERS_FULL:
    case MDB_TXN_FULL:
        return -ENOMEM;
    default:
        return code >= 0 ? -code : -EBADMSG;
    }
}

static MDB_val text_value(const char *text)
{
    return (MDB_val){strlen(text), (void *)text};
}

static int open_tables(struct index *index)
{
    AUTO_TXN MDB_txn *txn = NULL;
    TRY(checked(mdb_txn_begin(index->env, NULL, 0, &txn)));
    TRY(checked(mdb_dbi_open(txn, "objects", MDB_CREATE, &index->objects)));
    TRY(checked(mdb_dbi_open(txn, "catalog", MDB_CREATE, &index->catalog)));
    TRY(checked(mdb_dbi_open(txn, "meta", MDB_CREATE, &index->meta)));
    return checked(mdb_txn_commit(STEAL(txn)));
}

static int grow_map(struct index *index)
{
    MDB_envinfo info;
    pthread_rwlock_wrlock(&index->map_lock);
    mdb_env_info(index->env, &info);
    int r = checked(mdb_env_set_mapsize(index->env, max_u64(info.me_mapsize * 2, FIRST_MAP_SIZE)));
    pthread_rwlock_unlock(&index->map_lock);
    return r;
}

static int open_environment(struct index *index, const char *path)
{
    TRY(checked(mdb_env_create(&index->env)));
    TRY(checked(mdb_env_set_maxdbs(index->env, 3)));
    TRY(checked(mdb_env_set_maxreaders(index->env, MAX_READERS)));
    TRY(checked(mdb_env_set_mapsize(index->env, FIRST_MAP_SIZE)));
    TRY(checked(mdb_env_open(index->env, path, MDB_NOSUBDIR | MDB_NOTLS, 0600)));
    int fd; /* LMDB leaves this one open across exec */
    TRY(checked(mdb_env_get_fd(index->env, &fd)));
    fcntl(fd, F_SETFD, FD_CLOEXEC);
    return open_tables(index);
}

int index_open(const char *path, struct index **out)
{
    struct index *index = calloc(1, sizeof(*index));
    if (!index)
        return -ENOMEM;
    pthread_rwlock_init(&index->map_lock, NULL);
    int r = open_environment(index, path);
    if (r < 0) {
        index_close(index);
        return r;
    }
    *out = index;
    return 0;
}

void index_close(struct index *index)
{
    if (index && index->env)
        mdb_env_close(index->env);
    free(index);
}

/* Reads a value into `fixed`, whose size it must have, or else onto `any`. */
static int find(struct index *index, MDB_dbi table, MDB_val key, MDB_val fixed, struct buf *any)
{
    GUARD_SHARED(&index->map_lock);
    AUTO_TXN MDB_txn *txn = NULL;
    TRY(checked(mdb_txn_begin(index->env, NULL, MDB_RDONLY, &txn)));
    MDB_val value;
    TRY(checked(mdb_get(txn, table, &key, &value)));
    if (!fixed.mv_data)
        return buf_add(any, value.mv_data, value.mv_size);
    if (value.mv_size != fixed.mv_size)
        return -EBADMSG;
    memcpy(fixed.mv_data, value.mv_data, value.mv_size);
    return 0;
}

int index_position(struct index *index, uint64_t *out)
{
    char bytes[8] = {0};
    int r =
        find(index, index->meta, text_value(position_key), (MDB_val){sizeof(bytes), bytes}, NULL);
    if (r < 0 && r != -ENOENT)
        return r;
    *out = get_le64(bytes);
    return 0;
}

int index_find_object(struct index *index, const struct hash *name, struct location *out)
{
    char bytes[LOCATION_SIZE];
    TRY(find(index, index->objects, (MDB_val){HASH_SIZE, (void *)name},
             (MDB_val){sizeof(bytes), bytes}, NULL));
    *out = (struct location){get_le64(bytes), get_le32(bytes + 8)};
    return 0;
}

int index_find_entry(struct index *index, const char *key, struct buf *value)
{
    if (strlen(key) > CATALOG_KEY_MAX)
        return -ENOENT;
    return find(index, index->catalog, text_value(key), (MDB_val){0}, value);
}

int index_scan(struct index *index, const char *prefix, struct buf *batch)
{
    GUARD_SHARED(&index->map_lock);
    AUTO_TXN MDB_txn *txn = NULL;
    TRY(checked(mdb_txn_begin(index->env, NULL, MDB_RDONLY, &txn)));
    AUTO(mdb_cursor_closep) MDB_cursor *cursor = NULL;
    TRY(checked(mdb_cursor_open(txn, index->catalog, &cursor)));

    size_t length = strlen(prefix);
    MDB_val key = text_value(prefix), value;
    int code = mdb_cursor_get(cursor, &key, &value, length ? MDB_SET_RANGE : MDB_FIRST);
    for (; code == 0; code = mdb_cursor_get(cursor, &key, &value, MDB_NEXT)) {
        if (key.mv_size < length || memcmp(key.mv_data, prefix, length) != 0)
            break;
        char text[CATALOG_KEY_MAX + 1] = {0};
        memcpy(text, key.mv_data, min_u64(key.mv_size, CATALOG_KEY_MAX));
        TRY(batch_put(batch, text, value.mv_data, value.mv_size));
    }
    return code == MDB_NOTFOUND ? 0 : checked(code);
}

static int compare_objects(const void *a, const void *b)
{
    return memcmp(&(*(struct delta_object *const *)a)->name,
                  &(*(struct delta_object *const *)b)->name, HASH_SIZE);
}

/* In key order, so that each page is visited once. */
static int put_objects(struct index *index, MDB_txn *txn, const struct delta *delta)
{
    AUTO_BUF struct buf sorted = {0};
    TABLE_EACH (link, &delta->objects)
        TRY(buf_add(&sorted, &link, sizeof(void *)));
    buf_sort(&sorted, sizeof(void *), compare_objects);
    BUF_EACH (struct delta_object *, object, &sorted) {
        char bytes[LOCATION_SIZE];
        put_le64(bytes, (*object)->where.position);
        put_le32(bytes + 8, (*object)->where.size);
        MDB_val key = {HASH_SIZE, &(*object)->name}, value = {sizeof(bytes), bytes};
        TRY(checked(mdb_put(txn, index->objects, &key, &value, 0)));
    }
    return 0;
}

static int put_entries(struct index *index, MDB_txn *txn, const struct delta *delta)
{
    TABLE_EACH (link, &delta->entries) {
        const struct change *change = &((struct delta_entry *)link)->change;
        MDB_val key = text_value(change->key), value = {change->length, (void *)change->value};
        int code = change->value ? mdb_put(txn, index->catalog, &key, &value, 0)
                                 : mdb_del(txn, index->catalog, &key, NULL);
        if (code != MDB_NOTFOUND)
            TRY(checked(code));
    }
    return 0;
}

static int absorb_once(struct index *index, const struct delta *delta)
{
    GUARD_SHARED(&index->map_lock);
    AUTO_TXN MDB_txn *txn = NULL;
    TRY(checked(mdb_txn_begin(index->env, NULL, 0, &txn)));
    TRY(put_objects(index, txn, delta));
    TRY(put_entries(index, txn, delta));
    char bytes[8];
    put_le64(bytes, delta->end);
    MDB_val key = text_value(position_key), value = {sizeof(bytes), bytes};
    TRY(checked(mdb_put(txn, index->meta, &key, &value, 0)));
    return checked(mdb_txn_commit(STEAL(txn)));
}

int index_absorb(struct index *index, const struct delta *delta)
{
    int r;
    while ((r = absorb_once(index, delta)) == -EOVERFLOW)
        TRY(grow_map(index));
    return r;
}

#include "fs/store/index.h"

#include "fs/base/thread.h"

#include <fcntl.h>
#include <lmdb.h>
#include <sys/stat.h>
#include <xxhash.h>

#define FIRST_MAP_SIZE (64 * MIB) /* doubled whenever it is full */
#define LOCK_FILE_SIZE (36 * KIB) /* has a slot for each of MAX_READERS */
enum {
    LOCATION_SIZE = 12,
    CHECKSUM_SIZE = 8,
    MAX_READERS = 512
};

struct tables {
    MDB_env *env;
    MDB_dbi objects, catalog, meta;
};

struct index {
    struct tables db;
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

/* LMDB has no checksums. A wrong location fails its record's; other values end in their own. */
static uint64_t checksum(MDB_val key, const void *value, size_t length)
{
    return XXH3_64bits_withSeed(value, length, XXH3_64bits(key.mv_data, key.mv_size));
}

static int strip_checksum(MDB_val key, MDB_val *value)
{
    if (value->mv_size < CHECKSUM_SIZE)
        return -EBADMSG;
    value->mv_size -= CHECKSUM_SIZE;
    return get_le64((char *)value->mv_data + value->mv_size) ==
                   checksum(key, value->mv_data, value->mv_size)
               ? 0
               : -EBADMSG;
}

static int put_with_checksum(MDB_txn *txn, MDB_dbi table, MDB_val key, const void *bytes,
                             size_t length)
{
    MDB_val value = {length + CHECKSUM_SIZE, NULL};
    TRY(checked(mdb_put(txn, table, &key, &value, MDB_RESERVE)));
    memcpy(value.mv_data, bytes, length);
    put_le64((char *)value.mv_data + length, checksum(key, bytes, length));
    return 0;
}

static int decode_location(MDB_val value, struct location *out)
{
    if (value.mv_size != LOCATION_SIZE)
        return -EBADMSG;
    *out = (struct location){get_le64(value.mv_data), get_le32((char *)value.mv_data + 8)};
    return 0;
}

static int open_tables(struct index *index, bool create)
{
    AUTO_TXN MDB_txn *txn = NULL;
    TRY(checked(mdb_txn_begin(index->db.env, NULL, create ? 0 : MDB_RDONLY, &txn)));
    unsigned flags = create ? MDB_CREATE : 0;
    TRY(checked(mdb_dbi_open(txn, "objects", flags, &index->db.objects)));
    TRY(checked(mdb_dbi_open(txn, "catalog", flags, &index->db.catalog)));
    TRY(checked(mdb_dbi_open(txn, "meta", flags, &index->db.meta)));
    return checked(mdb_txn_commit(STEAL(txn)));
}

static int grow_map(struct index *index)
{
    MDB_envinfo info;
    GUARD_EXCLUSIVE(&index->map_lock);
    mdb_env_info(index->db.env, &info);
    return checked(mdb_env_set_mapsize(index->db.env, info.me_mapsize * 2));
}

/* Touching a page past the end of the file would be fatal. */
static int check_length(struct index *index, int fd)
{
    MDB_envinfo info;
    MDB_stat pages;
    struct stat status;
    if (fstat(fd, &status) < 0)
        return last_error();
    mdb_env_info(index->db.env, &info);
    mdb_env_stat(index->db.env, &pages);
    return (uint64_t)status.st_size / pages.ms_psize > info.me_last_pgno ? 0 : -EBADMSG;
}

static int open_environment(struct index *index, const char *path, bool create)
{
    if (!create && access(path, F_OK) < 0)
        return last_error();
    TRY(checked(mdb_env_create(&index->db.env)));
    TRY(checked(mdb_env_set_maxdbs(index->db.env, 3)));
    TRY(checked(mdb_env_set_maxreaders(index->db.env, MAX_READERS)));
    TRY(checked(mdb_env_set_mapsize(index->db.env, FIRST_MAP_SIZE)));
    TRY(checked(mdb_env_open(index->db.env, path, MDB_NOSUBDIR | MDB_NOTLS, 0600)));
    int fd; /* LMDB leaves this one open across exec */
    TRY(checked(mdb_env_get_fd(index->db.env, &fd)));
    fcntl(fd, F_SETFD, FD_CLOEXEC);
    uint64_t position;
    return create ? open_tables(index, true) : check_length(index, fd) ?: open_tables(index, false) ?: index_position(index, &position);
}

/* LMDB maps its lock file without allocating it, which on a full disk ends in SIGBUS. */
static int allocate_lock_file(const char *path)
{
    AUTO_BUF struct buf lock = {0};
    TRY(buf_printf(&lock, "%s-lock", path));
    AUTO_CLOSE int fd = open(lock.data, O_RDWR | O_CREAT | O_CLOEXEC, 0600);
    return fd < 0 ? last_error() : -posix_fallocate(fd, 0, LOCK_FILE_SIZE);
}

int index_open(const char *path, bool create, struct index **out)
{
    struct index *index = calloc(1, sizeof(*index));
    if (!index)
        return -ENOMEM;
    rwlock_init_fair(&index->map_lock);
    int r = allocate_lock_file(path) ?: open_environment(index, path, create);
    if (r < 0) {
        index_close(index);
        return r;
    }
    *out = index;
    return 0;
}

void index_exchange(struct index *used, struct index *other)
{
    GUARD_EXCLUSIVE(&used->map_lock);
    struct tables old = used->db;
    used->db = other->db;
    other->db = old;
}

void index_close(struct index *index)
{
    if (index && index->db.env)
        mdb_env_close(index->db.env);
    free(index);
}

/* Begins a transaction, in which `value` stays valid. The caller shares map_lock. */
static int find(struct index *index, MDB_dbi table, MDB_val key, MDB_txn **txn, MDB_val *value)
{
    TRY(checked(mdb_txn_begin(index->db.env, NULL, MDB_RDONLY, txn)));
    return checked(mdb_get(*txn, table, &key, value));
}

int index_position(struct index *index, uint64_t *out)
{
    GUARD_SHARED(&index->map_lock);
    AUTO_TXN MDB_txn *txn = NULL;
    MDB_val key = text_value(position_key), value;
    int r = find(index, index->db.meta, key, &txn, &value) ?: strip_checksum(key, &value);
    TRY(r == -ENOENT || (r == 0 && value.mv_size != sizeof(*out)) ? -EBADMSG : r);
    *out = get_le64(value.mv_data);
    return 0;
}

int index_find_object(struct index *index, const struct hash *name, struct location *out)
{
    GUARD_SHARED(&index->map_lock);
    AUTO_TXN MDB_txn *txn = NULL;
    MDB_val value;
    TRY(find(index, index->db.objects, (MDB_val){HASH_SIZE, (void *)name}, &txn, &value));
    return decode_location(value, out);
}

int index_find_entry(struct index *index, const char *key, struct buf *value)
{
    if (strlen(key) > CATALOG_KEY_MAX)
        return -ENOENT;
    GUARD_SHARED(&index->map_lock);
    AUTO_TXN MDB_txn *txn = NULL;
    MDB_val found;
    TRY(find(index, index->db.catalog, text_value(key), &txn, &found));
    TRY(strip_checksum(text_value(key), &found));
    return buf_add(value, found.mv_data, found.mv_size);
}

typedef int pair_visitor(void *context, MDB_val key, MDB_val value);

/* The caller shares map_lock. */
static int scan(struct index *index, MDB_dbi table, const char *prefix, pair_visitor *visit,
                void *context)
{
    AUTO_TXN MDB_txn *txn = NULL;
    TRY(checked(mdb_txn_begin(index->db.env, NULL, MDB_RDONLY, &txn)));
    AUTO(mdb_cursor_closep) MDB_cursor *cursor = NULL;
    TRY(checked(mdb_cursor_open(txn, table, &cursor)));

    size_t length = strlen(prefix);
    MDB_val key = text_value(prefix), value;
    int code = mdb_cursor_get(cursor, &key, &value, length ? MDB_SET_RANGE : MDB_FIRST);
    for (; code == 0; code = mdb_cursor_get(cursor, &key, &value, MDB_NEXT)) {
        if (key.mv_size < length || memcmp(key.mv_data, prefix, length) != 0)
            break;
        TRY(visit(context, key, value));
    }
    return code == MDB_NOTFOUND ? 0 : checked(code);
}

static int add_entry(void *batch, MDB_val key, MDB_val value)
{
    char text[CATALOG_KEY_MAX + 1] = {0};
    TRY(key.mv_size <= CATALOG_KEY_MAX ? strip_checksum(key, &value) : -EBADMSG);
    memcpy(text, key.mv_data, key.mv_size);
    return batch_put(batch, text, value.mv_data, value.mv_size);
}

int index_scan(struct index *index, const char *prefix, struct buf *batch)
{
    GUARD_SHARED(&index->map_lock);
    return scan(index, index->db.catalog, prefix, add_entry, batch);
}

struct object_scan {
    int (*visit)(void *context, const struct hash *name, struct location where);
    void *context;
};

static int pass_object(void *context, MDB_val key, MDB_val value)
{
    const struct object_scan *objects = context;
    struct location where;
    TRY(key.mv_size == HASH_SIZE ? decode_location(value, &where) : -EBADMSG);
    return objects->visit(objects->context, key.mv_data, where);
}

int index_each_object(struct index *index,
                      int (*visit)(void *context, const struct hash *name, struct location where),
                      void *context)
{
    GUARD_SHARED(&index->map_lock);
    return scan(index, index->db.objects, "", pass_object, &(struct object_scan){visit, context});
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
        TRY(checked(mdb_put(txn, index->db.objects, &key, &value, 0)));
    }
    return 0;
}

static int put_entries(struct index *index, MDB_txn *txn, const struct delta *delta)
{
    TABLE_EACH (link, &delta->entries) {
        const struct change *change = &((struct delta_entry *)link)->change;
        MDB_val key = text_value(change->key);
        int r = change->value
                    ? put_with_checksum(txn, index->db.catalog, key, change->value, change->length)
                    : checked(mdb_del(txn, index->db.catalog, &key, NULL));
        TRY(r == -ENOENT ? 0 : r);
    }
    return 0;
}

static int absorb_once(struct index *index, const struct delta *delta)
{
    GUARD_SHARED(&index->map_lock);
    AUTO_TXN MDB_txn *txn = NULL;
    TRY(checked(mdb_txn_begin(index->db.env, NULL, 0, &txn)));
    TRY(put_objects(index, txn, delta));
    TRY(put_entries(index, txn, delta));
    char bytes[8];
    put_le64(bytes, delta->end);
    TRY(put_with_checksum(txn, index->db.meta, text_value(position_key), bytes, sizeof(bytes)));
    return checked(mdb_txn_commit(STEAL(txn)));
}

int index_absorb(struct index *index, const struct delta *delta)
{
    int r;
    while ((r = absorb_once(index, delta)) == -EOVERFLOW)
        TRY(grow_map(index));
    return r;
}

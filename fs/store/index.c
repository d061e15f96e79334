/*
 * LMDB has no checksums, and trusts its file. So:
 * - Each value ends in a checksum of itself and its key.
 * - The sum of the catalog's checksums is kept too, which shows an entry that has gone missing.
 * - A scan of the whole catalog also looks each key up. Rot in the pages above the leaves misleads
 *   searches alone, and a collection would take what the entries that they miss refer to.
 * - A file that crashes LMDB is set aside, to be rebuilt at the next start.
 */
#include "fs/store/index.h"

#include "fs/base/thread.h"
#include "fs/store/crash_guard.h"
#include "fs/store/mapping.h"

#include <fcntl.h>
#include <lmdb.h>
#include <stdatomic.h>
#include <sys/stat.h>
#include <xxhash.h>

#define FIRST_MAP_SIZE (64 * MIB) /* doubled whenever it is full */
#define LOCK_FILE_SIZE (36 * KIB) /* has a slot for each of MAX_READERS */
enum {
    LOCATION_SIZE = 12,
    CHECKSUM_SIZE = 8,
    STATE_SIZE = 16,
    MAX_READERS = 512,
    PAGES_PER_COMMIT = 2048, /* LMDB keeps each page that a transaction changes in memory */
    SMALL_PAGES = 4096,      /* a file of no more may all stay mapped */
    VISITS_PER_TRIM = 64,
};

struct tables {
    MDB_env *env;
    MDB_dbi objects, catalog, meta;
    struct mapping mapping;
    _Atomic uint64_t position;
};

struct index {
    struct tables db;       /* map_lock */
    struct rwlock map_lock; /* shared by each transaction: the map moves when it grows */
    atomic_uint visits;
    atomic_bool is_large;
    struct buf path, aside;
    struct guarded_file guarded;
};

struct state {
    uint64_t position, catalog_sum;
};

static const char state_key[] = "state";

#define USE(index)                    \
    GUARD_SHARED(&(index)->map_lock); \
    CRASH_GUARD(&(index)->guarded)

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

static int required(int result)
{
    return result == -ENOENT ? -EBADMSG : result;
}

static MDB_val text_value(const char *text)
{
    return (MDB_val){strlen(text), (void *)text};
}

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

static int read_state(struct index *index, MDB_txn *txn, struct state *out)
{
    MDB_val key = text_value(state_key), value;
    TRY(checked(mdb_get(txn, index->db.meta, &key, &value)));
    TRY(value.mv_size == STATE_SIZE + CHECKSUM_SIZE ? strip_checksum(key, &value) : -EBADMSG);
    *out = (struct state){get_le64(value.mv_data), get_le64((char *)value.mv_data + 8)};
    return 0;
}

/* LMDB does not say where its map is, but whatever it reads lies there. */
static int find_mapping(struct index *index)
{
    AUTO_TXN MDB_txn *txn = NULL;
    MDB_dbi tables;
    MDB_val key = text_value("meta"), value;
    TRY(checked(mdb_txn_begin(index->db.env, NULL, MDB_RDONLY, &txn)));
    TRY(checked(mdb_dbi_open(txn, NULL, 0, &tables)));
    TRY(checked(mdb_get(txn, tables, &key, &value)));
    index->db.mapping = mapping_around(value.mv_data);
    return 0;
}

static void count_visit(struct index *index)
{
    MDB_envinfo info;
    if (++index->visits % VISITS_PER_TRIM != 0 || mdb_env_info(index->db.env, &info) != 0)
        return;
    index->is_large = info.me_last_pgno > SMALL_PAGES;
    if (index->is_large)
        mapping_trim(index->db.mapping);
}

bool index_is_large(const struct index *index)
{
    return index->is_large;
}

static int open_tables(struct index *index, bool create)
{
    AUTO_TXN MDB_txn *txn = NULL;
    TRY(checked(mdb_txn_begin(index->db.env, NULL, create ? 0 : MDB_RDONLY, &txn)));
    unsigned flags = create ? MDB_CREATE : 0;
    TRY(checked(mdb_dbi_open(txn, "objects", flags, &index->db.objects)));
    TRY(checked(mdb_dbi_open(txn, "catalog", flags, &index->db.catalog)));
    TRY(checked(mdb_dbi_open(txn, "meta", flags, &index->db.meta)));
    struct state state = {0};
    TRY(create ? 0 : read_state(index, txn, &state));
    index->db.position = state.position;
    TRY(checked(mdb_txn_commit(STEAL(txn))));
    return find_mapping(index);
}

static int grow_map(struct index *index)
{
    MDB_envinfo info;
    GUARD_EXCLUSIVE(&index->map_lock);
    mdb_env_info(index->db.env, &info);
    index->db.mapping = (struct mapping){0};
    return checked(mdb_env_set_mapsize(index->db.env, info.me_mapsize * 2)) ?: find_mapping(index);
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
    CRASH_GUARD(&index->guarded);
    if (!create && access(path, F_OK) < 0)
        return last_error();
    TRY(checked(mdb_env_create(&index->db.env)));
    TRY(checked(mdb_env_set_maxdbs(index->db.env, 3)));
    TRY(checked(mdb_env_set_maxreaders(index->db.env, MAX_READERS)));
    TRY(checked(mdb_env_set_mapsize(index->db.env, FIRST_MAP_SIZE)));
    int r = checked(mdb_env_open(index->db.env, path, MDB_NOSUBDIR | MDB_NOTLS, 0600));
    /* LMDB maps as many pages as the file claims to have, which rot can make petabytes. */
    TRY(r == -ENOMEM && !create ? -EBADMSG : r);
    int fd; /* LMDB leaves this one open across exec */
    TRY(checked(mdb_env_get_fd(index->db.env, &fd)));
    fcntl(fd, F_SETFD, FD_CLOEXEC);
    TRY(create ? 0 : check_length(index, fd));
    return open_tables(index, create);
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
    rwlock_init_fair(&index->map_lock, LOCK_UNRANKED);
    int r = buf_printf(&index->path, "%s", path) ?: buf_printf(&index->aside, "%s.damaged", path);
    index->guarded = (struct guarded_file){index->path.data, index->aside.data};
    r = r ?: allocate_lock_file(path);
    r = r ?: open_environment(index, path, create);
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
    if (!index)
        return;
    if (index->db.env)
        mdb_env_close(index->db.env);
    buf_free(&index->path);
    buf_free(&index->aside);
    free(index);
}

/* Begins a transaction, in which `value` stays valid. The caller shares map_lock. */
static int find(struct index *index, MDB_dbi table, MDB_val key, MDB_txn **txn, MDB_val *value)
{
    TRY(checked(mdb_txn_begin(index->db.env, NULL, MDB_RDONLY, txn)));
    count_visit(index);
    TRY(checked(mdb_get(*txn, table, &key, value)));
    return strip_checksum(key, value);
}

uint64_t index_position(struct index *index)
{
    GUARD_SHARED(&index->map_lock);
    return index->db.position;
}

void index_free_memory(struct index *index)
{
    USE(index);
    mapping_let_go(index->db.mapping);
}

int index_find_object(struct index *index, const struct hash *name, struct location *out)
{
    USE(index);
    AUTO_TXN MDB_txn *txn = NULL;
    MDB_val value;
    TRY(find(index, index->db.objects, (MDB_val){HASH_SIZE, (void *)name}, &txn, &value));
    return decode_location(value, out);
}

int index_find_entry(struct index *index, const char *key, struct buf *value)
{
    if (strlen(key) > CATALOG_KEY_MAX)
        return -ENOENT;
    USE(index);
    AUTO_TXN MDB_txn *txn = NULL;
    MDB_val found;
    TRY(find(index, index->db.catalog, text_value(key), &txn, &found));
    return buf_add(value, found.mv_data, found.mv_size);
}

typedef int pair_visitor(void *context, MDB_val key, MDB_val value);

static int scan(struct index *index, MDB_txn *txn, MDB_dbi table, const char *prefix,
                pair_visitor *visit, void *context)
{
    AUTO(mdb_cursor_closep) MDB_cursor *cursor = NULL;
    TRY(checked(mdb_cursor_open(txn, table, &cursor)));
    size_t length = strlen(prefix);
    MDB_val key = text_value(prefix), value;
    int code = mdb_cursor_get(cursor, &key, &value, length ? MDB_SET_RANGE : MDB_FIRST);
    for (; code == 0; code = mdb_cursor_get(cursor, &key, &value, MDB_NEXT)) {
        if (key.mv_size < length || memcmp(key.mv_data, prefix, length) != 0)
            break;
        TRY(strip_checksum(key, &value));
        TRY(visit(context, key, value));
        count_visit(index);
    }
    return code == MDB_NOTFOUND ? 0 : checked(code);
}

static int add_entry(void *batch, MDB_val key, MDB_val value)
{
    char text[CATALOG_KEY_MAX + 1] = {0};
    if (key.mv_size > CATALOG_KEY_MAX)
        return -EBADMSG;
    memcpy(text, key.mv_data, key.mv_size);
    return batch ? batch_put(batch, text, value.mv_data, value.mv_size) : 0;
}

struct audit {
    MDB_txn *txn;
    MDB_dbi catalog;
    struct buf *batch;
    uint64_t sum;
};

static int audit_entry(void *context, MDB_val key, MDB_val value)
{
    struct audit *audit = context;
    MDB_val found;
    TRY(required(checked(mdb_get(audit->txn, audit->catalog, &key, &found))));
    if (found.mv_data != value.mv_data)
        return -EBADMSG;
    audit->sum += get_le64((char *)value.mv_data + value.mv_size);
    return add_entry(audit->batch, key, value);
}

int index_scan(struct index *index, const char *prefix, struct buf *batch)
{
    USE(index);
    AUTO_TXN MDB_txn *txn = NULL;
    TRY(checked(mdb_txn_begin(index->db.env, NULL, MDB_RDONLY, &txn)));
    if (*prefix)
        return scan(index, txn, index->db.catalog, prefix, add_entry, batch);
    struct audit audit = {txn, index->db.catalog, batch, 0};
    struct state state;
    TRY(scan(index, txn, index->db.catalog, "", audit_entry, &audit));
    TRY(required(read_state(index, txn, &state)));
    return state.catalog_sum == audit.sum ? 0 : -EBADMSG;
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
    USE(index);
    AUTO_TXN MDB_txn *txn = NULL;
    TRY(checked(mdb_txn_begin(index->db.env, NULL, MDB_RDONLY, &txn)));
    return scan(index, txn, index->db.objects, "", pass_object,
                &(struct object_scan){visit, context});
}

static int compare_objects(const void *a, const void *b)
{
    return memcmp(&(*(struct delta_object *const *)a)->name,
                  &(*(struct delta_object *const *)b)->name, HASH_SIZE);
}

/* The work of one transaction. */
struct portion {
    struct delta_object **objects;
    size_t count;
    const struct delta *delta; /* for the last: whose entries and position go in too */
};

static int put_objects(struct index *index, MDB_txn *txn, const struct portion *portion)
{
    for (size_t i = 0; i < portion->count; i++) {
        struct delta_object *object = portion->objects[i];
        char bytes[LOCATION_SIZE];
        put_le64(bytes, object->where.position);
        put_le32(bytes + 8, object->where.size);
        TRY(put_with_checksum(txn, index->db.objects, (MDB_val){HASH_SIZE, &object->name}, bytes,
                              sizeof(bytes)));
        count_visit(index);
    }
    return 0;
}

static int put_entry(struct index *index, MDB_txn *txn, const struct change *change, uint64_t *sum)
{
    MDB_val key = text_value(change->key), old;
    int r = checked(mdb_get(txn, index->db.catalog, &key, &old));
    if (r != -ENOENT) {
        TRY(r ?: strip_checksum(key, &old));
        *sum -= checksum(key, old.mv_data, old.mv_size);
    }
    if (!change->value)
        return r < 0 ? 0 : checked(mdb_del(txn, index->db.catalog, &key, NULL));
    *sum += checksum(key, change->value, change->length);
    return put_with_checksum(txn, index->db.catalog, key, change->value, change->length);
}

static int put_entries(struct index *index, MDB_txn *txn, const struct delta *delta)
{
    struct state state = {0};
    int r = read_state(index, txn, &state);
    TRY(ok_if_missing(r));
    TABLE_EACH (link, &delta->entries)
        TRY(put_entry(index, txn, &((struct delta_entry *)link)->change, &state.catalog_sum));
    char bytes[STATE_SIZE];
    put_le64(bytes, delta->end);
    put_le64(bytes + 8, state.catalog_sum);
    return put_with_checksum(txn, index->db.meta, text_value(state_key), bytes, sizeof(bytes));
}

static int commit_once(struct index *index, const struct portion *portion)
{
    USE(index);
    AUTO_TXN MDB_txn *txn = NULL;
    TRY(checked(mdb_txn_begin(index->db.env, NULL, 0, &txn)));
    TRY(put_objects(index, txn, portion));
    if (portion->delta)
        TRY(put_entries(index, txn, portion->delta));
    TRY(checked(mdb_txn_commit(STEAL(txn))));
    if (portion->delta)
        index->db.position = portion->delta->end;
    return 0;
}

static int commit(struct index *index, const struct portion *portion)
{
    int r;
    while ((r = commit_once(index, portion)) == -EOVERFLOW)
        TRY(grow_map(index));
    return r;
}

static size_t count_pages(struct index *index)
{
    USE(index);
    MDB_envinfo info;
    mdb_env_info(index->db.env, &info);
    return info.me_last_pgno;
}

/*
 * In key order, so that each page is changed once. Objects may go in ahead of the position, since
 * the log has them for good; a replay only adds them again.
 */
static int absorb(struct index *index, const struct delta *delta, bool whole)
{
    AUTO_ARRAY ARRAY(struct delta_object *) sorted = {0};
    TABLE_EACH (link, &delta->objects)
        TRY(ARRAY_PUSH(&sorted, (struct delta_object *)link));
    ARRAY_SORT(&sorted, compare_objects);
    struct portion portion = {.objects = sorted.items};
    size_t left = sorted.count;
    for (size_t parts = min_u64(left, count_pages(index)) / PAGES_PER_COMMIT + 1;; parts--) {
        portion.count = left / parts;
        portion.delta = whole && parts == 1 ? delta : NULL;
        TRY(commit(index, &portion));
        if (parts == 1)
            return 0;
        portion.objects += portion.count;
        left -= portion.count;
    }
}

int index_absorb(struct index *index, const struct delta *delta)
{
    return absorb(index, delta, true);
}

int index_absorb_objects(struct index *index, const struct delta *delta)
{
    return absorb(index, delta, false);
}

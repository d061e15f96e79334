/* Typed access to the catalog. docs/format.md lists the keys and their fields. */
#pragma once

#include "client/proto/schema.h"
#include "fs/base/phrase.h"
#include "fs/store/store.h"

/* Names a workspace or a snapshot for good: 16 random hex digits. Empty stands for none. */
enum {
    ID_LENGTH = 16
};

struct id {
    char text[ID_LENGTH + 1];
};

DEFINE_ARRAY(ids, struct id);

struct id id_random(void);

/* Empty unless `text` is an id. */
struct id id_parse(const char *text);

static inline bool id_is_set(struct id id)
{
    return id.text[0];
}

static inline bool id_equal(struct id a, struct id b)
{
    return strcmp(a.text, b.text) == 0;
}

bool ids_contain(const struct ids *ids, struct id wanted);

/* For maps and tables; 0 if it is empty. */
static inline uint64_t id_number(struct id id)
{
    return strtoull(id.text, NULL, 16);
}

struct id id_of_number(uint64_t number);

/* An id as records hold it, and a snapshot's as users see it. Null if it is empty. */
json_t *id_json(struct id id);
json_t *id_as_ref(struct id id);

extern const struct field_type id_type;
#define ID_FIELD(record, member, ...) FIELD_OF_TYPE(record, member, &id_type, __VA_ARGS__)

struct catalog_key {
    char text[CATALOG_KEY_MAX + 1];
};

struct catalog_key catalog_key(const char *format, ...) PRINTF_LIKE(1);

#define KEY_NAME(name) catalog_key("name/%s", name)
#define KEY_WORKSPACE(id) catalog_key("workspace/%s", (id).text)
#define KEY_ALL_WORKSPACES catalog_key("workspace/")
#define KEY_HEAD(id) catalog_key("head/%s", (id).text)
#define KEY_ALL_HEADS catalog_key("head/")
#define KEY_MOUNT(name) catalog_key("mount/%s", name)
#define KEY_SNAPSHOT(prefix) catalog_key("snapshot/%s", prefix)
#define KEY_LABEL(workspace, label) catalog_key("label/%s/%s", (workspace).text, label)
#define KEY_ALL_LABELS catalog_key("label/")
#define KEY_TAKEN(workspace, snapshot) catalog_key("taken/%s/%s", (workspace).text, (snapshot).text)
#define KEY_ALL_TAKEN catalog_key("taken/")
#define KEY_ORIGIN(root) catalog_key("origin/%s", (root).text)
#define KEY_ALL_ORIGINS catalog_key("origin/")
#define KEY_OUTSIDE(root) catalog_key("outside/%s", (root).text)
#define KEY_ORIGIN_METADATA(hash) catalog_key("surroundings/%s", (hash).text)
#define KEY_LEFT_OUT(snapshot) catalog_key("left-out/%s", (snapshot).text)
#define KEY_SCOPE(snapshot) catalog_key("scope/%s", (snapshot).text)
#define KEY_JOURNAL(workspace) catalog_key("journal/%s/", (workspace).text)
#define KEY_STEP(workspace, step) \
    catalog_key("journal/%s/%016llx", (workspace).text, (long long)(step))
#define KEY_GAPS(workspace) catalog_key("gaps/%s", (workspace).text)
#define KEY_SERVICES(workspace) catalog_key("services/%s", (workspace).text)
#define KEY_ALL_SERVICES catalog_key("services/")
#define KEY_TRUST(hash) catalog_key("trust/%s", hash)
#define KEY_RUN(number) catalog_key("run/%016llx", (long long)(number))
#define KEY_ALL_RUNS catalog_key("run/")
#define KEY_RUNNING(number) catalog_key("running/%016llx", (long long)(number))
#define KEY_ALL_RUNNING catalog_key("running/")
#define KEY_UNSETTLED(number) catalog_key("unsettled/%016llx", (long long)(number))
#define KEY_ALL_UNSETTLED catalog_key("unsettled/")
#define KEY_MARKS(run) catalog_key("marks/%016llx/", (long long)(run))
#define KEY_ALL_MARKS catalog_key("marks/")
#define KEY_LAST_RUN catalog_key("last-run")
#define KEY_LAST_EXPLORATION catalog_key("last-exploration")
#define KEY_LAST_COLLECTION catalog_key("last-collection")

/*
 * A value is a record, an id, a number or a list of strings. These return -ENOENT if the key is
 * missing. A record is empty before the call, and the caller releases it whatever the result.
 */
int catalog_load(struct store *store, struct catalog_key key, const struct schema *schema,
                 void *record);
int catalog_decode(const char *text, size_t length, const struct schema *schema, void *record);
int catalog_get_id(struct store *store, struct catalog_key key, struct id *out);
int catalog_get_number(struct store *store, struct catalog_key key, json_int_t *out);
int catalog_get_strings(struct store *store, struct catalog_key key, struct strings *out);

/* Returns 1 if the key exists. */
int catalog_has(struct store *store, struct catalog_key key);

/* These add a change to a batch, for store_apply(). */
int catalog_save(struct buf *batch, struct catalog_key key, const struct schema *schema,
                 const void *record);
int catalog_put_id(struct buf *batch, struct catalog_key key, struct id id);
int catalog_put_number(struct buf *batch, struct catalog_key key, json_int_t number);
int catalog_put_strings(struct buf *batch, struct catalog_key key, const struct strings *list);
int catalog_delete(struct buf *batch, struct catalog_key key);

/* Work that need not be atomic is cut into batches of this size, which fit the reserve of a full
 * disk. */
#define BATCH_TARGET (64 * KIB)

/* Applies and empties a batch that has reached that size. */
int catalog_apply_if_large(struct store *store, struct buf *batch);

/*
 * Visits the records whose keys start with `prefix`, in order, until `visit` returns nonzero. `key`
 * is the rest of the key. The record is released after the visit, unless the visitor moves it out
 * and zeroes it. Without a schema, only the keys are read.
 */
typedef int record_visitor(void *context, const char *key, void *record);
int catalog_scan(struct store *store, struct catalog_key prefix, const struct schema *schema,
                 record_visitor *visit, void *context);

/* The same for values that are ids. `record` points to a struct id. */
int catalog_scan_ids(struct store *store, struct catalog_key prefix, record_visitor *visit,
                     void *context);

/* Appends the rest of each key that starts with `prefix`. */
int catalog_list_keys(struct store *store, struct catalog_key prefix, struct strings *out);

/* The same for keys that end in a number, such as those of KEY_ALL_RUNNING. */
DEFINE_ARRAY(key_numbers, json_int_t);
int catalog_list_numbers(struct store *store, struct catalog_key prefix, struct key_numbers *out);

#include "snapd/catalog/catalog.h"

#include "fs/base/random.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>

struct id id_of_number(uint64_t number)
{
    struct id id;
    snprintf(id.text, sizeof(id.text), "%016" PRIx64, number);
    return id;
}

struct id id_random(void)
{
    return id_of_number(random_u64());
}

struct id id_parse(const char *text)
{
    struct id id = {""};
    if (text && strspn(text, "0123456789abcdef") == ID_LENGTH && !text[ID_LENGTH])
        memcpy(id.text, text, ID_LENGTH);
    return id;
}

bool ids_contain(const struct ids *ids, struct id wanted)
{
    ARRAY_EACH (id, ids)
        if (id_equal(*id, wanted))
            return true;
    return false;
}

json_t *id_json(struct id id)
{
    return json_bytes(id_is_set(id) ? id.text : NULL);
}

json_t *id_as_ref(struct id id)
{
    return id_is_set(id) ? json_sprintf("@%s", id.text) : json_null();
}

DECODER(decode_id)
{
    *(struct id *)value = id_parse(json_string_value(json));
    return 0;
}

ENCODER(encode_id)
{
    return id_json(*(const struct id *)value);
}

const struct field_type id_type = {decode_id, .encode = encode_id};

struct catalog_key catalog_key(const char *format, ...)
{
    struct catalog_key key;
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(key.text, sizeof(key.text), format, arguments);
    va_end(arguments);
    return key;
}

static int decode(const char *text, size_t length, json_t **out)
{
    int r = json_decode(text, length, out);
    return r == -EPROTO ? -EBADMSG : r;
}

static int catalog_get(struct store *store, struct catalog_key key, json_t **out)
{
    AUTO_BUF struct buf text = {0};
    TRY(store_lookup(store, key.text, &text));
    return decode(text.data, text.length, out);
}

int catalog_get_id(struct store *store, struct catalog_key key, struct id *out)
{
    AUTO_JSON json_t *value = NULL;
    TRY(catalog_get(store, key, &value));
    *out = id_parse(json_string_value(value));
    return id_is_set(*out) ? 0 : -EBADMSG;
}

int catalog_get_number(struct store *store, struct catalog_key key, json_int_t *out)
{
    AUTO_JSON json_t *value = NULL;
    TRY(catalog_get(store, key, &value));
    *out = json_integer_value(value);
    return 0;
}

int catalog_get_strings(struct store *store, struct catalog_key key, struct strings *out)
{
    AUTO_JSON json_t *value = NULL;
    return catalog_get(store, key, &value) ?: json_to_strings(value, out);
}

int catalog_decode(const char *text, size_t length, const struct schema *schema, void *record)
{
    AUTO_JSON json_t *value = NULL;
    return decode(text, length, &value) ?: schema_decode(schema, value, 0, record);
}

int catalog_load(struct store *store, struct catalog_key key, const struct schema *schema,
                 void *record)
{
    AUTO_BUF struct buf text = {0};
    TRY(store_lookup(store, key.text, &text));
    return catalog_decode(text.data, text.length, schema, record);
}

int catalog_has(struct store *store, struct catalog_key key)
{
    AUTO_BUF struct buf text = {0};
    return was_found(store_lookup(store, key.text, &text));
}

struct scan {
    size_t prefix_length;
    const struct schema *schema;
    record_visitor *visit;
    void *context, *record;
};

static int visit_entry(void *context, const struct change *entry)
{
    const struct scan *scan = context;
    const char *key = entry->key + scan->prefix_length;
    if (!scan->schema)
        return scan->visit(scan->context, key, NULL);
    memset(scan->record, 0, scan->schema->size);
    int r = catalog_decode(entry->value, entry->length, scan->schema, scan->record)
                ?: scan->visit(scan->context, key, scan->record);
    schema_release(scan->schema, scan->record);
    return r;
}

int catalog_scan(struct store *store, struct catalog_key prefix, const struct schema *schema,
                 record_visitor *visit, void *context)
{
    AUTO_FREE void *record = schema ? malloc(schema->size) : NULL;
    if (schema && !record)
        return -ENOMEM;
    return store_scan(store, prefix.text, visit_entry,
                      &(struct scan){strlen(prefix.text), schema, visit, context, record});
}

static int visit_id(void *context, const struct change *entry)
{
    const struct scan *scan = context;
    AUTO_JSON json_t *value = NULL;
    TRY(decode(entry->value, entry->length, &value));
    struct id id = id_parse(json_string_value(value));
    return scan->visit(scan->context, entry->key + scan->prefix_length, &id);
}

int catalog_scan_ids(struct store *store, struct catalog_key prefix, record_visitor *visit,
                     void *context)
{
    return store_scan(store, prefix.text, visit_id,
                      &(struct scan){strlen(prefix.text), .visit = visit, .context = context});
}

static int add_key(void *keys, const char *key, void *record)
{
    (void)record;
    return strings_add(keys, key);
}

int catalog_list_keys(struct store *store, struct catalog_key prefix, struct strings *out)
{
    return catalog_scan(store, prefix, NULL, add_key, out);
}

static int add_number(void *numbers, const char *key, void *record)
{
    (void)record;
    return ARRAY_PUSH((struct key_numbers *)numbers, (json_int_t)strtoull(key, NULL, 16));
}

int catalog_list_numbers(struct store *store, struct catalog_key prefix, struct key_numbers *out)
{
    return catalog_scan(store, prefix, NULL, add_number, out);
}

/* Takes over the reference to `value`. */
static int catalog_put(struct buf *batch, struct catalog_key key, json_t *value)
{
    AUTO_JSON json_t *owned = value;
    AUTO_BUF struct buf text = {0};
    TRY(json_encode(owned, &text));
    return batch_put(batch, key.text, text.data, text.length);
}

int catalog_save(struct buf *batch, struct catalog_key key, const struct schema *schema,
                 const void *record)
{
    return catalog_put(batch, key, schema_encode(schema, record, 0));
}

int catalog_put_id(struct buf *batch, struct catalog_key key, struct id id)
{
    return catalog_put(batch, key, id_json(id));
}

int catalog_put_number(struct buf *batch, struct catalog_key key, json_int_t number)
{
    return catalog_put(batch, key, json_integer(number));
}

int catalog_put_strings(struct buf *batch, struct catalog_key key, const struct strings *list)
{
    return catalog_put(batch, key, json_strings(list));
}

int catalog_delete(struct buf *batch, struct catalog_key key)
{
    return batch_delete(batch, key.text);
}

int catalog_apply_if_large(struct store *store, struct buf *batch)
{
    if (batch->length > BATCH_TARGET) {
        TRY(store_apply(store, batch));
        buf_resize(batch, 0);
    }
    return 0;
}

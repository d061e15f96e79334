#include "snapd/catalog/catalog.h"

#include "fs/base/random.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>

struct id id_random(void)
{
    struct id id;
    snprintf(id.text, sizeof(id.text), "%016" PRIx64, random_u64());
    return id;
}

struct id id_parse(const char *text)
{
    struct id id = {""};
    if (text && strspn(text, "0123456789abcdef") == ID_LENGTH && !text[ID_LENGTH])
        memcpy(id.text, text, ID_LENGTH);
    return id;
}

json_t *id_json(struct id id)
{
    return json_bytes(id_is_set(id) ? id.text : NULL);
}

json_t *id_as_ref(struct id id)
{
    return id_is_set(id) ? json_sprintf("@%s", id.text) : json_null();
}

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

int catalog_get(struct store *store, struct catalog_key key, json_t **out)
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

struct listing {
    size_t prefix_length;
    catalog_visitor *visit;
    void *context;
};

static int pass_record(void *context, const struct change *entry)
{
    const struct listing *listing = context;
    AUTO_JSON json_t *record = NULL;
    TRY(decode(entry->value, entry->length, &record));
    return listing->visit(listing->context, entry->key + listing->prefix_length, record);
}

int catalog_each(struct store *store, struct catalog_key prefix, catalog_visitor *visit,
                 void *context)
{
    return store_scan(store, prefix.text, pass_record,
                      &(struct listing){strlen(prefix.text), visit, context});
}

static int add_record(void *records, const char *key, json_t *record)
{
    return json_put(records, key, json_incref(record));
}

int catalog_list(struct store *store, struct catalog_key prefix, json_t **out)
{
    AUTO_JSON json_t *records = json_object();
    if (!records)
        return -ENOMEM;
    TRY(catalog_each(store, prefix, add_record, records));
    *out = STEAL(records);
    return 0;
}

int catalog_put(struct buf *batch, struct catalog_key key, json_t *value)
{
    AUTO_JSON json_t *owned = value;
    AUTO_BUF struct buf text = {0};
    TRY(json_encode(owned, &text));
    return batch_put(batch, key.text, text.data, text.length);
}

int catalog_delete(struct buf *batch, struct catalog_key key)
{
    return batch_delete(batch, key.text);
}

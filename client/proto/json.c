#include "client/proto/json.h"

#include "fs/base/utf8.h"

#include <stdint.h>
#include <string.h>

#define TWIN "_base64"

static const char alphabet[] = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";

typedef int converter(const char *bytes, size_t length, struct buf *out);

static int to_base64(const char *bytes, size_t length, struct buf *out)
{
    for (size_t at = 0; at < length; at += 3) {
        size_t count = length - at < 3 ? length - at : 3;
        uint32_t group = 0;
        for (size_t i = 0; i < count; i++)
            group |= (uint32_t)(uint8_t)bytes[at + i] << (16 - 8 * i);
        char digits[] = "====";
        for (size_t i = 0; i <= count; i++)
            digits[i] = alphabet[group >> (18 - 6 * i) & 63];
        TRY(buf_add(out, digits, 4));
    }
    return 0;
}

static int from_base64(const char *text, size_t length, struct buf *out)
{
    uint32_t group = 0;
    unsigned bits = 0;
    for (size_t at = 0; at < length && text[at] != '='; at++) {
        const char *digit = text[at] ? strchr(alphabet, text[at]) : NULL;
        if (!digit)
            return -EPROTO;
        group = (group & 0xff) << 6 | (uint32_t)(digit - alphabet);
        if ((bits += 6) >= 8) {
            bits -= 8;
            TRY(buf_add(out, &(uint8_t){(uint8_t)(group >> bits)}, 1));
        }
    }
    return 0;
}

/* Converts a string, or each string of an array. */
static int convert(const json_t *value, converter *how, json_t **out)
{
    if (json_is_string(value)) {
        AUTO_BUF struct buf text = {0};
        TRY(how(json_string_value(value), json_string_length(value), &text));
        *out = json_stringn_nocheck(buf_text(&text), text.length);
        return *out ? 0 : -ENOMEM;
    }
    if (!json_is_array(value))
        return -EPROTO;
    AUTO_JSON json_t *array = json_array();
    JSON_EACH (item, value) {
        json_t *converted;
        TRY(convert(item, how, &converted));
        TRY(json_push(array, converted));
    }
    *out = STEAL(array);
    return *out ? 0 : -ENOMEM;
}

static int put_converted(json_t *object, const char *key, const json_t *value, converter *how)
{
    json_t *converted;
    TRY(convert(value, how, &converted));
    return json_put(object, key, converted);
}

static bool needs_twin(const json_t *value)
{
    if (json_is_string(value))
        return !utf8_is_valid(json_string_value(value), json_string_length(value));
    JSON_EACH (item, value)
        if (needs_twin(item))
            return true;
    return false;
}

/* Calls `each` on every field at any depth. It may add fields, and remove the one it is given. */
static int walk(json_t *value, int (*each)(json_t *object, const char *key, json_t *field))
{
    JSON_EACH (item, value)
        TRY(walk(item, each));
    for (void *at = json_object_iter(value), *next; at; at = next) {
        next = json_object_iter_next(value, at);
        TRY(walk(json_object_iter_value(at), each));
        TRY(each(value, json_object_iter_key(at), json_object_iter_value(at)));
    }
    return 0;
}

static int add_twin(json_t *object, const char *key, json_t *field)
{
    if (!needs_twin(field))
        return 0;
    AUTO_BUF struct buf twin = {0};
    TRY(buf_printf(&twin, "%s" TWIN, key));
    TRY(put_converted(object, twin.data, field, to_base64));
    return put_converted(object, key, field, utf8_add_lossy);
}

static int absorb_twin(json_t *object, const char *key, json_t *field)
{
    size_t length = strlen(key);
    if (length == strlen(TWIN) || !ends_with(key, TWIN))
        return 0;
    AUTO_BUF struct buf plain = {0};
    TRY(buf_add(&plain, key, length - strlen(TWIN)));
    TRY(put_converted(object, plain.data, field, from_base64));
    json_object_del(object, key);
    return 0;
}

/* Jansson 2.14 overlooks some failures to allocate or to append, and goes on with bytes missing. */
static _Thread_local bool allocation_failed;

static void *allocate(size_t size)
{
    void *memory = malloc(size);
    allocation_failed |= !memory;
    return memory;
}

void json_prepare(void)
{
    json_set_alloc_funcs(allocate, free);
    json_object_seed(0);
}

static int append_text(const char *text, size_t length, void *out)
{
    allocation_failed |= buf_add(out, text, length) < 0;
    return allocation_failed ? -1 : 0;
}

int json_encode(json_t *value, struct buf *out)
{
    const size_t flags = JSON_COMPACT | JSON_ENCODE_ANY | JSON_REAL_PRECISION(15),
                 start = out->length;
    if (!value)
        return -ENOMEM;
    allocation_failed = false;
    if (json_dump_callback(value, append_text, out, flags) == 0 || allocation_failed)
        return allocation_failed ? -ENOMEM : 0;
    /* Jansson refuses what is not UTF-8, so the usual case needs no copy. */
    buf_resize(out, start);
    AUTO_JSON json_t *copy = json_deep_copy(value);
    TRY(copy ? walk(copy, add_twin) : -ENOMEM);
    return json_dump_callback(copy, append_text, out, flags) == 0 && !allocation_failed ? 0
                                                                                        : -ENOMEM;
}

int json_decode(const char *text, size_t length, json_t **out)
{
    json_error_t problem;
    allocation_failed = false;
    AUTO_JSON json_t *value =
        json_loadb(text ?: "", length, JSON_ALLOW_NUL | JSON_DECODE_ANY, &problem);
    if (!value || allocation_failed)
        return allocation_failed ? -ENOMEM : -EPROTO;
    TRY(walk(value, absorb_twin));
    *out = STEAL(value);
    return 0;
}

json_t *json_bytes(const char *text)
{
    return text ? json_string_nocheck(text) : json_null();
}

int json_put(json_t *object, const char *key, json_t *value)
{
    return json_object_set_new_nocheck(object, key, value) == 0 ? 0 : -ENOMEM;
}

int json_push(json_t *array, json_t *value)
{
    return json_array_append_new(array, value) == 0 ? 0 : -ENOMEM;
}

const char *json_text(const json_t *object, const char *key)
{
    return json_string_value(json_object_get(object, key));
}

json_int_t json_number(const json_t *object, const char *key)
{
    return json_integer_value(json_object_get(object, key));
}

bool json_flag(const json_t *object, const char *key)
{
    return json_is_true(json_object_get(object, key));
}

int json_to_strings(const json_t *array, struct strings *list)
{
    JSON_EACH (item, array)
        TRY(strings_add(list, json_string_value(item) ?: ""));
    return 0;
}

json_t *json_strings(const struct strings *list)
{
    return json_from_strings(strings_array(list));
}

json_t *json_from_strings(char *const *strings)
{
    AUTO_JSON json_t *array = json_array();
    for (; *strings; strings++)
        if (json_push(array, json_bytes(*strings)) < 0)
            return NULL;
    return STEAL(array);
}

bool json_is_text(const json_t *value)
{
    return json_is_string(value) && strlen(json_string_value(value)) == json_string_length(value);
}

bool json_is_texts(const json_t *value)
{
    JSON_EACH (item, value)
        if (!json_is_text(item))
            return false;
    return json_is_array(value);
}

#include "client/proto/schema.h"

#include <stdint.h>
#include <string.h>

#define COUNT_LIMIT (INT64_C(1) << 62)

/* Each conversion has the same parameters, and needs few of them. */
#pragma GCC diagnostic ignored "-Wunused-parameter"
/* NOLINTBEGIN(misc-unused-parameters) */

static bool is_wanted(const struct field *field, unsigned only)
{
    return !only || field->flags & only;
}

bool field_is_empty(const struct field *field, const void *record)
{
    const char *value = field_value(field, record);
    if (field->type->is_empty)
        return field->type->is_empty(field, value);
    return !*value && memcmp(value, value + 1, field->size - 1) == 0;
}

void field_clear(const struct field *field, void *record)
{
    if (field->type->release)
        field->type->release(field, field_value(field, record));
    memset(field_value(field, record), 0, field->size);
}

int field_copy(const struct field *field, const void *from, void *to)
{
    field_clear(field, to);
    if (field->type->copy)
        return field->type->copy(field, field_value(field, from), field_value(field, to));
    memcpy(field_value(field, to), field_value(field, from), field->size);
    return 0;
}

int schema_decode(const struct schema *schema, const json_t *json, unsigned only, void *record)
{
    if (!json_is_object(json))
        return -EBADMSG;
    EACH_FIELD (field, schema) {
        const json_t *value = is_wanted(field, only) ? json_object_get(json, field->name) : NULL;
        if (!value || json_is_null(value))
            continue;
        if (field->is_valid && !field->is_valid(value))
            return -EBADMSG;
        TRY(field->type->decode(field, value, only, field_value(field, record)));
    }
    return 0;
}

json_t *field_encode(const struct field *field, const void *record, unsigned only)
{
    return field->flags & WRITE_NULL && field_is_empty(field, record)
               ? json_null()
               : field->type->encode(field, field_value(field, record), only);
}

json_t *schema_encode(const struct schema *schema, const void *record, unsigned only)
{
    AUTO_JSON json_t *json = json_object();
    EACH_FIELD (field, schema) {
        bool is_written =
            field->flags & (WRITE_EMPTY | WRITE_NULL) || !field_is_empty(field, record);
        if (is_written && is_wanted(field, only) &&
            json_put(json, field->name, field_encode(field, record, only)) < 0)
            return NULL;
    }
    return STEAL(json);
}

bool schema_equal(const struct schema *schema, const void *a, const void *b)
{
    AUTO_JSON json_t *left = schema_encode(schema, a, 0), *right = schema_encode(schema, b, 0);
    return json_equal(left, right);
}

bool schema_is_empty(const struct schema *schema, const void *record)
{
    EACH_FIELD (field, schema)
        if (!field_is_empty(field, record))
            return false;
    return true;
}

int schema_copy(const struct schema *schema, const void *from, void *to)
{
    memcpy(to, from, schema->size); /* with the members that are not stored */
    EACH_FIELD (field, schema)
        memset(field_value(field, to), 0, field->size);
    EACH_FIELD (field, schema)
        TRY(field_copy(field, from, to));
    return 0;
}

void schema_release(const struct schema *schema, void *record)
{
    EACH_FIELD (field, schema)
        field_clear(field, record);
}

/* Flags and numbers */

DECODER(decode_flag)
{
    *(bool *)value = json_is_true(json);
    return json_is_boolean(json) ? 0 : -EBADMSG;
}

ENCODER(encode_flag)
{
    return json_boolean(*(const bool *)value);
}

DECODER(decode_number)
{
    json_int_t number = *(json_int_t *)value = json_integer_value(json);
    bool is_wild = only & TRAVELS && (number < 0 || number >= COUNT_LIMIT);
    return json_is_integer(json) && !is_wild ? 0 : -EBADMSG;
}

ENCODER(encode_number)
{
    return json_integer(*(const json_int_t *)value);
}

DECODER(decode_real)
{
    *(double *)value = json_number_value(json);
    return json_is_number(json) ? 0 : -EBADMSG;
}

ENCODER(encode_real)
{
    return json_real(*(const double *)value);
}

DECODER(decode_optional_flag)
{
    struct optional_flag *flag = value;
    flag->is_set = true;
    return decode_flag(field, json, only, &flag->value);
}

ENCODER(encode_optional_flag)
{
    const struct optional_flag *flag = value;
    return flag->is_set ? json_boolean(flag->value) : json_null();
}

DECODER(decode_optional_number)
{
    struct optional_number *number = value;
    number->is_set = true;
    return decode_number(field, json, only, &number->value);
}

ENCODER(encode_optional_number)
{
    const struct optional_number *number = value;
    return number->is_set ? json_integer(number->value) : json_null();
}

static bool starts_with_zero(const struct field *field, const void *value)
{
    return !*(const char *)value;
}

const struct field_type flag_type = {decode_flag, .encode = encode_flag},
                        number_type = {decode_number, .encode = encode_number},
                        real_type = {decode_real, .encode = encode_real},
                        optional_flag_type = {decode_optional_flag, encode_optional_flag,
                                              .is_empty = starts_with_zero},
                        optional_number_type = {decode_optional_number, encode_optional_number,
                                                .is_empty = starts_with_zero};

/* Text */

int text_set(char **field, const char *text)
{
    char *copy = text ? strdup(text) : NULL;
    if (text && !copy)
        return -ENOMEM;
    free(*field);
    *field = copy;
    return 0;
}

DECODER(decode_text)
{
    return json_is_text(json) ? text_set(value, json_string_value(json)) : -EBADMSG;
}

ENCODER(encode_text)
{
    return json_bytes(*(char *const *)value);
}

static int copy_text(const struct field *field, const void *from, void *to)
{
    return text_set(to, *(char *const *)from);
}

static void release_text(const struct field *field, void *value)
{
    free(*(char **)value);
}

DECODER(decode_chars)
{
    if (!json_is_text(json) || json_string_length(json) >= field->size)
        return -EBADMSG;
    memcpy(value, json_string_value(json), json_string_length(json) + 1);
    return 0;
}

ENCODER(encode_chars)
{
    return json_bytes(*(const char *)value ? value : NULL);
}

DECODER(decode_enum)
{
    for (int i = 0; json_is_text(json) && field->words[i]; i++)
        if (strcmp(field->words[i], json_string_value(json)) == 0)
            return *(int *)value = i, 0;
    return -EBADMSG;
}

ENCODER(encode_enum)
{
    return json_bytes(*(const int *)value ? field->words[*(const int *)value] : NULL);
}

DECODER(decode_texts)
{
    return json_is_texts(json) ? json_to_strings(json, value) : -EBADMSG;
}

ENCODER(encode_texts)
{
    return json_strings(value);
}

static bool has_no_texts(const struct field *field, const void *value)
{
    return !((const struct strings *)value)->count;
}

static int copy_texts(const struct field *field, const void *from, void *to)
{
    return strings_add_all(to, from);
}

static void release_texts(const struct field *field, void *value)
{
    strings_free(value);
}

const struct field_type text_type = {decode_text, encode_text, NULL, copy_text, release_text},
                        chars_type = {decode_chars, encode_chars, .is_empty = starts_with_zero},
                        enum_type = {decode_enum, .encode = encode_enum},
                        texts_type = {decode_texts, encode_texts, has_no_texts, copy_texts,
                                      release_texts};

/* Nested records */

DECODER(decode_record)
{
    return schema_decode(field->schema, json, only, value);
}

ENCODER(encode_record)
{
    return schema_encode(field->schema, value, only);
}

static bool is_empty_record(const struct field *field, const void *value)
{
    return schema_is_empty(field->schema, value);
}

static int copy_record(const struct field *field, const void *from, void *to)
{
    return schema_copy(field->schema, from, to);
}

static void release_record(const struct field *field, void *value)
{
    schema_release(field->schema, value);
}

const struct field_type record_type = {decode_record, encode_record, is_empty_record, copy_record,
                                       release_record};

/* Arrays */

/* Any array has this layout. */
struct __attribute__((may_alias)) list {
    char *items;
    size_t count, capacity;
};

static void *item_at(const struct field *field, const struct list *list, size_t index)
{
    return list->items + index * field->item_size;
}

static int allocate_list(const struct field *field, struct list *list, size_t count)
{
    if (count && !(list->items = calloc(count, field->item_size)))
        return -ENOMEM;
    list->count = list->capacity = count;
    return 0;
}

DECODER(decode_list)
{
    TRY(json_is_array(json) ? allocate_list(field, value, json_array_size(json)) : -EBADMSG);
    for (size_t i = 0; i < json_array_size(json); i++)
        TRY(field->item->decode(field, json_array_get(json, i), only, item_at(field, value, i)));
    return 0;
}

ENCODER(encode_list)
{
    const struct list *list = value;
    AUTO_JSON json_t *json = json_array();
    for (size_t i = 0; i < list->count; i++)
        if (json_push(json, field->item->encode(field, item_at(field, list, i), only)) < 0)
            return NULL;
    return STEAL(json);
}

static bool is_empty_list(const struct field *field, const void *value)
{
    return !((const struct list *)value)->count;
}

static int copy_list(const struct field *field, const void *from, void *to)
{
    const struct list *list = from;
    TRY(allocate_list(field, to, list->count));
    for (size_t i = 0; i < list->count; i++)
        if (field->item->copy)
            TRY(field->item->copy(field, item_at(field, list, i), item_at(field, to, i)));
        else
            memcpy(item_at(field, to, i), item_at(field, list, i), field->item_size);
    return 0;
}

static void release_list(const struct field *field, void *value)
{
    struct list *list = value;
    for (size_t i = 0; field->item->release && i < list->count; i++)
        field->item->release(field, item_at(field, list, i));
    free(list->items);
}

const struct field_type list_type = {decode_list, encode_list, is_empty_list, copy_list,
                                     release_list};

/* What the daemon keeps for a client, and does not read */

static int share_json(const struct field *field, const void *from, void *to)
{
    *(json_t **)to = json_incref(*(json_t *const *)from);
    return 0;
}

DECODER(decode_json)
{
    return share_json(field, &json, value);
}

ENCODER(encode_json)
{
    return json_incref(*(json_t *const *)value) ?: json_null();
}

static void release_json(const struct field *field, void *value)
{
    json_decref(*(json_t **)value);
}

const struct field_type json_type_as_is = {decode_json, encode_json, NULL, share_json,
                                           release_json};
/* NOLINTEND(misc-unused-parameters) */

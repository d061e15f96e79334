/*
 * Records are C structs. A schema is the one table of a record's fields, from which it is decoded,
 * encoded, copied and freed. No other code names a key.
 *
 * A record starts as all zeroes, and owns what its fields point to. An empty field (NULL, 0, false,
 * "" in an array of char, no items) is left out of the JSON; a missing or null one is read as
 * empty.
 */
#pragma once

#include "client/proto/json.h"

#include <stddef.h>

/* For where 0 or false differs from no value. */
struct optional_number {
    bool is_set;
    json_int_t value;
};

struct optional_flag {
    bool is_set, value;
};

#define SOME_NUMBER(number) ((struct optional_number){true, number})
#define SOME_FLAG(flag) ((struct optional_flag){true, flag})

enum {
    WRITE_EMPTY = 1, /* as 0, false or [], or else as null */
    WRITE_NULL = 2,  /* if it is empty */
    TRAVELS = 4,     /* a pull may bring it, if it is a number then from 0 to 2^62 */
    FIELD_FLAGS = 8, /* from here up, a schema may have flags of its own */
};

struct field {
    const char *name;
    size_t offset, size;
    const struct field_type *type;
    const struct field_type *item; /* of each one in an array */
    size_t item_size;
    const struct schema *schema; /* of a nested record, or of each one in an array */
    const char *const *words;    /* of an enum, by value, up to a NULL; that of 0 is "" */
    unsigned flags;
    bool (*is_valid)(const json_t *value); /* beyond its type; may be NULL */
};

struct schema {
    size_t size;
    const struct field *fields; /* up to a NULL name */
};

/* How values of one C type are converted. `only` is as in schema_decode(). */
struct field_type {
    int (*decode)(const struct field *field, const json_t *json, unsigned only, void *value);
    json_t *(*encode)(const struct field *field, const void *value, unsigned only);

    /* These are NULL for a type that is its bytes, and empty if those are zero. */
    bool (*is_empty)(const struct field *field, const void *value);
    int (*copy)(const struct field *field, const void *from, void *to);
    void (*release)(const struct field *field, void *value);
};

/* These begin the definitions of a type's conversions, few of which need every parameter. */
#define MAYBE_UNUSED __attribute__((unused))
#define DECODER(name)                                                           \
    static int name(MAYBE_UNUSED const struct field *field, const json_t *json, \
                    MAYBE_UNUSED unsigned only, void *value)
#define ENCODER(name)                                                              \
    static json_t *name(MAYBE_UNUSED const struct field *field, const void *value, \
                        MAYBE_UNUSED unsigned only)

extern const struct field_type flag_type, number_type, real_type, text_type, texts_type,
    optional_flag_type, optional_number_type, chars_type, enum_type, record_type, list_type,
    json_type_as_is;

/* clang-format off */
#define SCHEMA(record, ...) {sizeof(record), (const struct field[]){__VA_ARGS__, {0}}}

/* NOLINTBEGIN(bugprone-sizeof-expression): the member may be a pointer. */
#define NAMED_FIELD(key, record, member, conversion, ...) \
    {key, offsetof(record, member), sizeof(((record *)0)->member), .type = conversion, __VA_ARGS__}
/* NOLINTEND(bugprone-sizeof-expression) */
#define FIELD_OF_TYPE(record, member, ...) NAMED_FIELD(#member, record, member, __VA_ARGS__)

/* The key is the member's name, and the conversion follows from its type. */
#define FIELD(record, member, ...)                                          \
    FIELD_OF_TYPE(record, member, _Generic(&((record *)0)->member,          \
        bool *: &flag_type,                                                 \
        long long *: &number_type,                                          \
        double *: &real_type,                                               \
        const char **: &text_type,                                          \
        char **: &text_type,                                                \
        char (*)[]: &chars_type,                                            \
        struct strings *: &texts_type,                                      \
        struct optional_flag *: &optional_flag_type,                        \
        struct optional_number *: &optional_number_type,                    \
        json_t **: &json_type_as_is), __VA_ARGS__)
/* clang-format on */

#define ENUM_FIELD(record, member, names, ...) \
    FIELD_OF_TYPE(record, member, &enum_type, .words = names, __VA_ARGS__)
#define RECORD_FIELD(record, member, of, ...) \
    FIELD_OF_TYPE(record, member, &record_type, .schema = of, __VA_ARGS__)
#define LIST_FIELD(record, member, of, ...) /* for an array of fs/base/array.h */ \
    FIELD_OF_TYPE(record, member, &list_type, .item = of,                         \
                  .item_size = ARRAY_ITEM_SIZE(&((record *)0)->member), __VA_ARGS__)
#define RECORDS_FIELD(record, member, of, ...) \
    LIST_FIELD(record, member, &record_type, .schema = of, __VA_ARGS__)

/*
 * Fills an empty record, which the caller releases whatever the result. Unknown keys are ignored,
 * and a value of the wrong type gives -EBADMSG. If `only` is not 0, both functions take only the
 * fields, at any depth, that have one of those flags.
 */
int schema_decode(const struct schema *schema, const json_t *json, unsigned only, void *record);
json_t *schema_encode(const struct schema *schema, const void *record, unsigned only);

/* Overwrites `to`, which the caller releases whatever the result. */
int schema_copy(const struct schema *schema, const void *from, void *to);

/* These leave the record, or that field of it, empty. */
void schema_release(const struct schema *schema, void *record);
void field_clear(const struct field *field, void *record);

/* Defines a function that releases one type of record, as AUTO needs. */
#define DEFINE_RELEASE(function, type, schema)       \
    static inline void function(struct type *record) \
    {                                                \
        schema_release(&(schema), record);           \
    }

/* Without memory, no two are equal. */
bool schema_equal(const struct schema *schema, const void *a, const void *b);

bool schema_is_empty(const struct schema *schema, const void *record);
bool field_is_empty(const struct field *field, const void *record);

/* Encodes one field, even if it is empty. */
json_t *field_encode(const struct field *field, const void *record, unsigned only);

#define EACH_FIELD(each, schema) \
    for (const struct field *each = (schema)->fields; each->name; each++)

static inline void *field_value(const struct field *field, const void *record)
{
    return (char *)record + field->offset;
}

/* Replaces a field of `to` with a copy of that of `from`. */
int field_copy(const struct field *field, const void *from, void *to);

/* Replaces the text of a field with a copy of `text`, which may be NULL. */
int text_set(char **field, const char *text);

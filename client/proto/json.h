/*
 * JSON whose strings are bytes. In memory a string holds any bytes. In text, a field that is not
 * UTF-8 is given with U+FFFD for what is invalid, and again whole in a twin named FIELD_base64. The
 * twin of an array of strings is an array of all of them.
 */
#pragma once

#include "fs/base/buf.h"
#include "fs/base/utf8.h"

#include <jansson.h>

#define AUTO_JSON AUTO(json_decrefp)

/* Declares `item`, which is each value of an array in turn, and its position `item`_index. */
#define JSON_EACH(item, array)                                                   \
    for (size_t item##_index = 0, item##_once = 1; item##_once; item##_once = 0) \
        for (json_t * item; (item = json_array_get(array, item##_index)); item##_index++)

/*
 * Makes every failed allocation detectable. A program that stores JSON calls it before any thread.
 */
void json_prepare(void);

/* A string of any bytes; JSON's null for NULL. */
json_t *json_bytes(const char *text);

int json_encode(json_t *value, struct buf *out);

/* Returns -EPROTO for what is not JSON. */
int json_decode(const char *text, size_t length, json_t **out);

/* These take over the reference to `value`, and return -ENOMEM if it is NULL. */
int json_put(json_t *object, const char *key, json_t *value);
int json_push(json_t *array, json_t *value);

/* A field, or NULL, 0 or false if it is missing or of another type. */
const char *json_text(const json_t *object, const char *key);
json_int_t json_number(const json_t *object, const char *key);
bool json_flag(const json_t *object, const char *key);

/* Adds the strings of an array, which may be NULL, to a list of strings. */
int json_to_strings(const json_t *array, struct strings *list);

/* An array of a list of strings that ends with a NULL. */
json_t *json_strings(const struct strings *list);
json_t *json_from_strings(char *const *strings);

/* Whether a value is a string without a NUL, or an array of such. */
bool json_is_text(const json_t *value);
bool json_is_texts(const json_t *value);

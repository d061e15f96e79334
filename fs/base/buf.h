/* A growable run of bytes, and a list of strings. For both, all zeroes means empty. */
#pragma once

#include "fs/base/array.h"
#include "fs/base/error.h"

#include <stdbool.h>
#include <string.h>

struct buf {
    char *data; /* once anything was added, a NUL follows the last byte */
    size_t length;
    size_t capacity;
};

DEFINE_ARRAY(bufs, struct buf);

#define AUTO_BUF AUTO(buf_free)
void buf_free(struct buf *buf);
int buf_reserve(struct buf *buf, size_t extra);
int buf_add(struct buf *buf, const void *bytes, size_t length);
int buf_printf(struct buf *buf, const char *format, ...) PRINTF_LIKE(2);
int buf_add_string(struct buf *buf, const char *text); /* with its NUL */

/* Sets the length, which must not exceed what was reserved. */
void buf_resize(struct buf *buf, size_t length);
void buf_remove(struct buf *buf, size_t offset, size_t length);

bool buf_equal(const struct buf *a, const struct buf *b);

static inline const char *buf_text(const struct buf *buf)
{
    return buf->data ? buf->data : "";
}

static inline bool starts_with(const char *text, const char *start)
{
    return strncmp(text, start, strlen(start)) == 0;
}

static inline bool ends_with(const char *text, const char *end)
{
    size_t length = strlen(text);
    return length >= strlen(end) && strcmp(text + length - strlen(end), end) == 0;
}

/* Constant strings, up to a NULL. */
#define STRING_LIST(...) ((const char *const[]){__VA_ARGS__, NULL})

/* An array that owns its strings. Once anything was added, a NULL follows the last. */
DEFINE_ARRAY(strings, char *);

#define AUTO_STRINGS AUTO(strings_free)
void strings_free(struct strings *list);
int strings_add(struct strings *list, const char *text);
int strings_add_once(struct strings *list, const char *text);          /* unless the list has it */
int strings_add_array(struct strings *list, const char *const *texts); /* up to a NULL */
int strings_adopt(struct strings *list, char *text); /* takes over `text`, which is from malloc */
int strings_printf(struct strings *list, const char *format, ...) PRINTF_LIKE(2);
int strings_add_all(struct strings *list, const struct strings *more);
bool strings_contain(const struct strings *list, const char *text);
void strings_remove(struct strings *list, size_t index);
void strings_sort(struct strings *list);
void strings_sort_unique(struct strings *list); /* and frees the repeats */
void strings_pop(struct strings *list);         /* frees the last */
char **strings_array(const struct strings *list);

/* The first string of a sorted list that does not sort before `wanted`, or "". */
const char *strings_first_from(const struct strings *sorted, const char *wanted);
bool strings_contain_sorted(const struct strings *sorted, const char *text);

static inline size_t strings_count(const struct strings *list)
{
    return list->count;
}

/* A growable run of bytes, also used as an array of one type. All zeroes is an empty buffer. */
#pragma once

#include "fs/base/cleanup.h"
#include "fs/base/error.h"

#include <stdbool.h>

struct buf {
    char *data; /* once anything was added, a NUL follows the last byte */
    size_t length;
    size_t capacity;
};

#define AUTO_BUF AUTO(buf_free)
#define BUF_COUNT(buf, type) ((buf)->length / sizeof(type))
#define BUF_ITEMS(buf, type) ((type *)(void *)(buf)->data)
#define BUF_LAST(buf, type) ((buf)->length ? BUF_ITEMS(buf, type) + BUF_COUNT(buf, type) - 1 : NULL)
/* NOLINTBEGIN(bugprone-macro-parentheses): `type` and `item` form a declaration. */
#define BUF_EACH(type, item, buf)                                                               \
    for (type *item = BUF_ITEMS(buf, type); item && (char *)item < (buf)->data + (buf)->length; \
         item++)
/* NOLINTEND(bugprone-macro-parentheses) */

void buf_free(struct buf *buf);
int buf_reserve(struct buf *buf, size_t extra);
int buf_add(struct buf *buf, const void *bytes, size_t length);
int buf_printf(struct buf *buf, const char *format, ...) PRINTF_LIKE(2);

/* Sets the length, which must not exceed what was reserved. */
void buf_resize(struct buf *buf, size_t length);
void buf_remove(struct buf *buf, size_t offset, size_t length);
void buf_sort(struct buf *buf, size_t item_size, int (*compare)(const void *, const void *));

bool buf_equal(const struct buf *a, const struct buf *b);

static inline const char *buf_text(const struct buf *buf)
{
    return buf->data ? buf->data : "";
}

/* A list of strings: an array of `char *` that it owns, always followed by a NULL. */
#define AUTO_STRINGS AUTO(strings_free)
void strings_free(struct buf *list);
int strings_add(struct buf *list, const char *text);
int strings_adopt(struct buf *list, char *text); /* takes over `text`, which is from malloc */
int strings_printf(struct buf *list, const char *format, ...) PRINTF_LIKE(2);
void strings_sort(struct buf *list);
char **strings_array(const struct buf *list);

/* The first string of a sorted list that does not sort before `wanted`, or "". */
const char *strings_first_from(const struct buf *sorted, const char *wanted);

static inline size_t strings_count(const struct buf *list)
{
    return BUF_COUNT(list, char *);
}

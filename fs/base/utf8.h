/* Bytes that may be UTF-8. No locale is involved. */
#pragma once

#include "fs/base/buf.h"

#define UTF8_MARK "\xef\xbb\xbf"        /* the byte-order mark */
#define UTF8_REPLACEMENT "\xef\xbf\xbd" /* U+FFFD */

/* The length of the character at `bytes`, or 0 if none starts there. */
size_t utf8_length(const char *bytes, size_t available);
bool utf8_is_valid(const char *bytes, size_t length);

/* Appends bytes, with U+FFFD for each that is not UTF-8. */
int utf8_add_lossy(const char *bytes, size_t length, struct buf *out);

/* The length of the longest start of a text that has at most `limit` bytes and ends a character. */
size_t utf8_prefix(const char *text, size_t limit);

/* The length of the byte-order mark that a text starts with, or 0. */
static inline size_t utf8_mark_length(const char *text)
{
    return starts_with(text, UTF8_MARK) ? strlen(UTF8_MARK) : 0;
}

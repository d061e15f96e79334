/*
 * Random access to the bytes and lines of a file of any size, through a small cache.
 *
 * A read that fails gives zeroes and sets `failure`, as with ferror(). So callers need not check
 * each access, but must check `failure` before they trust what they have worked out.
 */
#pragma once

#include "fs/base/buf.h"
#include "fs/base/bytes.h"
#include "fs/text/spool.h"
#include "fs/tree/inode.h"

enum {
    TEXT_BLOCK = 64 * 1024,
    TEXT_SLOTS = 8,
};

/* All zeroes is an empty text. */
struct text {
    uint64_t size;
    const struct tree *tree; /* which must not change meanwhile; if NULL, `spool` is read */
    file_id id;
    const struct spool *spool;
    uint64_t start; /* in the spool */
    int failure;
    struct text_slot {
        uint64_t end; /* of the block that it holds, or 0 */
        char *bytes;
    } slots[TEXT_SLOTS];
};

#define AUTO_TEXT AUTO(text_release)

/* A file's bytes or a symlink's target. Any other inode gives an empty text. */
struct text text_of_file(const struct tree *tree, const struct inode *inode);

/* What a spool holds from `start` on. More may be added to it meanwhile. */
struct text text_of_spool(const struct spool *spool, uint64_t start);
void text_release(struct text *text);

/* The bytes from `start` up to `end`. A line includes its newline. */
struct slice {
    uint64_t start, end;
};

static inline uint64_t slice_length(struct slice slice)
{
    return slice.end - slice.start;
}

static inline struct slice text_whole(const struct text *text)
{
    return (struct slice){0, text->size};
}

/* The first bytes of a slice that is not empty. They last until the text is next used. */
const char *text_peek(struct text *text, struct slice slice, size_t *length);

/* Returns -1 beyond the end. */
int text_byte(struct text *text, uint64_t at);

/* Copies as much of a slice as fits, and a NUL. Returns the count of bytes before that. */
size_t text_string(struct text *text, struct slice slice, char *out, size_t capacity);

/* The rest of the line from `start` on, which is empty only at the end of the text. */
struct slice text_line(struct text *text, uint64_t start);

/* The line that ends at `end`, which is not 0, or as much of it as lies before that. */
struct slice text_line_before(struct text *text, uint64_t end);

/* Give the start of the line `count` lines away, or else that end of the text. */
uint64_t text_skip_lines(struct text *text, uint64_t start, uint64_t count);
uint64_t text_skip_lines_back(struct text *text, uint64_t start, uint64_t count);
uint64_t text_count_lines(struct text *text, struct slice slice);

/* These compare slices of two texts, which must not be the same object. They count bytes. */
uint64_t text_common_start(struct text *a, struct slice a_slice, struct text *b,
                           struct slice b_slice);
uint64_t text_common_end(struct text *a, struct slice a_slice, struct text *b,
                         struct slice b_slice);
bool text_equal(struct text *a, struct slice a_slice, struct text *b, struct slice b_slice);

/* Takes the lines that both slices start or end with off them. */
void text_trim_common(struct text *a, struct slice *a_slice, struct text *b, struct slice *b_slice);

bool text_starts_with(struct text *text, struct slice slice, const char *lead);

/* Take any of the bytes of `set` off one end. */
struct slice text_strip_start(struct text *text, struct slice slice, const char *set);
struct slice text_strip_end(struct text *text, struct slice slice, const char *set);

/* By git's rule: a NUL near the start. So UTF-16 is binary, and is never taken apart. */
enum {
    BINARY_PROBE = 8000
};
bool text_is_binary(struct text *text);

/* Where bytes go, piece by piece. */
struct sink {
    int (*take)(void *context, const char *bytes, size_t length);
    void *context;
};

static inline int sink_put(struct sink sink, const void *bytes, size_t length)
{
    return sink.take(sink.context, bytes, length);
}

struct sink sink_of_buf(struct buf *buf);
struct sink sink_of_spool(struct spool *spool);
int sink_printf(struct sink sink, const char *format, ...) PRINTF_LIKE(2);

int text_copy(struct text *text, struct slice slice, struct sink sink);

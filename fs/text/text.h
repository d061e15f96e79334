/*
 * Random access to the bytes and lines of a file of any size, through a small cache.
 *
 * A read that fails gives zeroes and sets `failure`, as with ferror(). So callers need not check
 * each access, but must check `failure` before they trust what they have worked out.
 */
#pragma once

#include "fs/base/buf.h"
#include "fs/base/bytes.h"
#include "fs/tree/inode.h"

enum {
    TEXT_BLOCK = 64 * 1024,
    TEXT_SLOTS = 8,
};

/* All zeroes is an empty text. */
struct text {
    uint64_t size;
    const struct tree *tree; /* which must not change meanwhile; if NULL, `fd` is read */
    file_id id;
    int fd;
    int failure;
    struct text_slot {
        uint64_t end; /* of the block that it holds, or 0 */
        char *bytes;
    } slots[TEXT_SLOTS];
};

#define AUTO_TEXT AUTO(text_release)

/* A file's bytes or a symlink's target. Any other inode gives an empty text. */
struct text text_of_file(const struct tree *tree, const struct inode *inode);
struct text text_of_descriptor(int fd, uint64_t size);
void text_release(struct text *text);

/* The bytes from `start` up to `end`. A line includes its newline. */
struct span {
    uint64_t start, end;
};

static inline uint64_t span_length(struct span span)
{
    return span.end - span.start;
}

static inline struct span text_whole(const struct text *text)
{
    return (struct span){0, text->size};
}

/* The first bytes of a span that is not empty. They last until the text is next used. */
const char *text_peek(struct text *text, struct span span, size_t *length);

/* Gives -1 beyond the end. */
int text_byte(struct text *text, uint64_t at);

/* Copies as much of a span as fits, and a NUL. Gives the count of bytes before that. */
size_t text_string(struct text *text, struct span span, char *out, size_t capacity);

/* The rest of the line from `start` on, which is empty only at the end of the text. */
struct span text_line(struct text *text, uint64_t start);

/* The line that ends at `end`, which is not 0. */
struct span text_line_before(struct text *text, uint64_t end);

/* Gives the start of the line `count` lines on, or the end of the text. */
uint64_t text_skip_lines(struct text *text, uint64_t start, uint64_t count);
uint64_t text_count_lines(struct text *text, struct span span);

/* The two texts must not be the same object. */
bool text_equal(struct text *a, struct span a_span, struct text *b, struct span b_span);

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
int sink_printf(struct sink sink, const char *format, ...) PRINTF_LIKE(2);

int text_copy(struct text *text, struct span span, struct sink sink);

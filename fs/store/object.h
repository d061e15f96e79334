/* Objects are immutable bytes, named by the SHA-256 of their type and content. */
#pragma once

#include "fs/base/array.h"
#include "fs/base/bytes.h"

#include <stdbool.h>

enum {
    HASH_SIZE = 32,
    OBJECT_MAX = 64 * 1024, /* the most that a small read has to decompress */
};

enum object_type {
    OBJECT_DATA = 1,
    OBJECT_NODE = 2,
};

/* All zeroes names no object. */
struct hash {
    uint8_t bytes[HASH_SIZE];
};

DEFINE_ARRAY(hashes, struct hash);

/* Where a record lies in the log. */
struct location {
    uint64_t position;
    uint32_t size; /* header included */
};

int object_name(enum object_type type, const void *bytes, size_t length, struct hash *out);

struct hash_text {
    char text[2 * HASH_SIZE + 1];
};

struct hash_text hash_text(const struct hash *hash);

/* Reads 64 hex digits, and gives what follows them, or NULL. */
const char *hash_parse(const char *text, struct hash *out);

static inline bool hash_equal(const struct hash *a, const struct hash *b)
{
    return memcmp(a, b, HASH_SIZE) == 0;
}

static inline bool hash_is_null(const struct hash *hash)
{
    return hash_equal(hash, &(struct hash){{0}});
}

/* A hash's key in a `struct table`. */
static inline uint64_t hash_prefix(const struct hash *hash)
{
    return get_le64(hash->bytes);
}

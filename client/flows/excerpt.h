/* A bounded part of a text of any length, which may arrive in pieces. */
#pragma once

#include "client/proto/json.h"

#include <stdint.h>

struct excerpt {
    size_t limit;        /* of what is given back, counted as bytes of JSON */
    uint64_t start;      /* bytes to skip; grows to the end of `skip_lines` */
    uint64_t skip_lines; /* lines to skip after those bytes */
    uint64_t size;       /* of all that was added */
    struct buf head, tail;
};

#define AUTO_EXCERPT AUTO(excerpt_release)

void excerpt_release(struct excerpt *excerpt);
int excerpt_add(struct excerpt *excerpt, const char *bytes, size_t length);

/* A snapfs_taker whose context is an excerpt. */
int excerpt_take(void *excerpt, int fd, const char *bytes, size_t length);

/* How much of each end fits the limit. Cuts fall between lines if they can, or else characters. */
struct cut {
    size_t head, tail; /* the first bytes of `head`, and the last of `tail` */
    uint64_t omitted;  /* between them */
};

struct cut excerpt_both_ends(const struct excerpt *excerpt);

/* The head alone, of no more than `lines` lines unless that is 0. */
struct cut excerpt_page(const struct excerpt *excerpt, uint64_t lines);

/* The length of the tail alone. */
size_t excerpt_tail(const struct excerpt *excerpt);

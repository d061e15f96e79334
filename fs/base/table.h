/*
 * A chained hash table of links that are embedded in the caller's objects. Insertion cannot fail:
 * without memory to grow, the chains get longer. All zeroes is an empty table.
 */
#pragma once

#include <stddef.h>
#include <stdint.h>

struct table_link {
    struct table_link *next;
    uint64_t hash;
};

struct table {
    struct table_link **buckets;
    struct table_link *only; /* the single bucket, while `buckets` is NULL */
    unsigned bits;
    size_t count;
};

void table_insert(struct table *table, struct table_link *link, uint64_t hash);
void table_remove(struct table *table, struct table_link *link);

/* The first link with this hash after `after` (NULL to begin), or NULL. */
struct table_link *table_find(const struct table *table, uint64_t hash,
                              const struct table_link *after);

/* The link that follows `after` (NULL to begin) in no particular order, or NULL. */
struct table_link *table_next(const struct table *table, const struct table_link *after);

/* Empties the table. `release`, unless NULL, is called on every link. */
void table_clear(struct table *table, void (*release)(void *link));

/* NOLINTBEGIN(bugprone-macro-parentheses): `link` is declared. */
#define TABLE_MATCHES(link, table, wanted)                                \
    for (struct table_link *link = table_find(table, wanted, NULL); link; \
         link = table_find(table, link->hash, link))

/* The body may remove the current link. */
#define TABLE_EACH(link, table)                                     \
    for (struct table_link *link = table_next(table, NULL), *next_; \
         link && (next_ = table_next(table, link), 1); link = next_)
/* NOLINTEND(bugprone-macro-parentheses) */

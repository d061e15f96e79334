#include "fs/base/table.h"

#include <stdlib.h>

static size_t bucket_count(const struct table *table)
{
    return (size_t)1 << table->bits;
}

/* Fibonacci hashing, so that consecutive numbers can serve as their own hashes. */
static size_t bucket_of(const struct table *table, uint64_t hash)
{
    return table->bits ? (hash * 0x9e3779b97f4a7c15ULL) >> (64 - table->bits) : 0;
}

static struct table_link **chain(const struct table *table, size_t bucket)
{
    return table->buckets ? &table->buckets[bucket] : (struct table_link **)&table->only;
}

static void push(struct table *table, struct table_link *link)
{
    struct table_link **head = chain(table, bucket_of(table, link->hash));
    link->next = *head;
    *head = link;
}

static void grow(struct table *table)
{
    struct table larger = {.bits = table->bits ? table->bits + 1 : 4, .count = table->count};
    larger.buckets = calloc(bucket_count(&larger), sizeof(void *));
    if (!larger.buckets)
        return;
    TABLE_EACH (link, table)
        push(&larger, link);
    free(table->buckets);
    *table = larger;
}

void table_insert(struct table *table, struct table_link *link, uint64_t hash)
{
    if (table->count > bucket_count(table))
        grow(table);
    link->hash = hash;
    push(table, link);
    table->count++;
}

void table_remove(struct table *table, struct table_link *link)
{
    struct table_link **at = chain(table, bucket_of(table, link->hash));
    while (*at != link)
        at = &(*at)->next;
    *at = link->next;
    table->count--;
}

struct table_link *table_find(const struct table *table, uint64_t hash,
                              const struct table_link *after)
{
    struct table_link *link = after ? after->next : *chain(table, bucket_of(table, hash));
    while (link && link->hash != hash)
        link = link->next;
    return link;
}

struct table_link *table_next(const struct table *table, const struct table_link *after)
{
    if (after && after->next)
        return after->next;
    for (size_t i = after ? bucket_of(table, after->hash) + 1 : 0; i < bucket_count(table); i++)
        if (*chain(table, i))
            return *chain(table, i);
    return NULL;
}

void table_clear(struct table *table, void (*release)(void *link))
{
    if (release)
        TABLE_EACH (link, table)
            release(link);
    free(table->buckets);
    *table = (struct table){0};
}

#include "fs/store/neighbors.h"

#define SPAN (16 * KIB)

static struct neighbor *slot_of(struct neighbors *neighbors, const struct hash *name)
{
    return &neighbors->slots[hash_prefix(name) % NEIGHBOR_SLOTS];
}

static uint32_t tag_of(const struct hash *name)
{
    return (uint32_t)(hash_prefix(name) >> 32);
}

bool neighbors_find(struct neighbors *neighbors, const struct hash *name, struct location *out)
{
    struct neighbor *slot = slot_of(neighbors, name);
    *out = (struct location){slot->position, slot->size};
    return slot->tag == tag_of(name) && out->size;
}

/* It goes from one header to the next, so a file's content is never taken for a record. */
void neighbors_note(struct neighbors *neighbors, struct log *log, struct location first,
                    struct buf *scratch)
{
    if (first.size > SPAN / 4 || log_peek(log, first.position, SPAN, scratch) < 0)
        return;
    struct record record;
    for (size_t at = 0;
         at + RECORD_HEADER <= scratch->length && record_parse(scratch->data + at, &record) == 0;
         at += RECORD_HEADER + record.stored_length) {
        if (record.type == RECORD_BATCH)
            continue;
        struct neighbor *slot = slot_of(neighbors, &record.name);
        atomic_store_explicit(&slot->position, first.position + at, memory_order_relaxed);
        atomic_store_explicit(&slot->size, RECORD_HEADER + record.stored_length,
                              memory_order_relaxed);
        atomic_store_explicit(&slot->tag, tag_of(&record.name), memory_order_relaxed);
    }
}

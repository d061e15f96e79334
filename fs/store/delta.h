/* What a stretch of the log adds to the index, held in memory until a checkpoint. No locking. */
#pragma once

#include "fs/base/table.h"
#include "fs/store/batch.h"
#include "fs/store/log.h"

DEFINE_ARRAY(staged, void *);

struct delta_object {
    struct table_link link;
    struct hash name;
    struct location where;
};

struct delta_entry {
    struct table_link link;
    struct change change; /* points into `text` */
    char text[];
};

struct delta {
    struct table objects;
    struct table entries;
    uint64_t bytes; /* the length of the stretch */
    uint64_t end;   /* the position that follows it */
};

/*
 * A record is added in two steps, so that the second cannot fail once the record is in the log.
 * delta_adopt() empties `staged`.
 */
int delta_stage(const struct record *record, const void *payload, struct staged *staged);
void delta_adopt(struct delta *delta, uint8_t type, struct staged *staged, struct location where);
void delta_unstage(struct staged *staged);

/* Both steps at once. */
int delta_add(struct delta *delta, const struct record *record, const void *payload,
              struct location where);

static inline size_t delta_count(const struct delta *delta)
{
    return delta->objects.count + delta->entries.count;
}

const struct location *delta_find_object(const struct delta *delta, const struct hash *name);
const struct change *delta_find_entry(const struct delta *delta, const char *key);
void delta_clear_objects(struct delta *delta);
void delta_clear(struct delta *delta);

#include "fs/store/delta.h"

#include <xxhash.h>

static uint64_t key_hash(const char *key)
{
    return XXH3_64bits(key, strlen(key));
}

static int stage(struct staged *staged, void *item)
{
    if (item && ARRAY_PUSH(staged, item) == 0)
        return 0;
    free(item);
    return -ENOMEM;
}

static struct delta_entry *entry_new(const struct change *change)
{
    size_t key_size = strlen(change->key) + 1;
    struct delta_entry *entry = malloc(sizeof(*entry) + key_size + change->length + 1);
    if (!entry)
        return NULL;
    entry->change =
        (struct change){memcpy(entry->text, change->key, key_size), NULL, change->length};
    if (change->value)
        entry->change.value = memcpy(entry->text + key_size, change->value, change->length + 1);
    return entry;
}

int delta_stage(const struct record *record, const void *payload, struct staged *staged)
{
    if (record->type != RECORD_BATCH) {
        struct delta_object *object = malloc(sizeof(*object));
        if (object)
            object->name = record->name;
        return stage(staged, object);
    }
    const char *rest = payload;
    size_t size = record->length;
    struct change change;
    int r;
    while ((r = batch_next(&rest, &size, &change)) > 0)
        TRY(stage(staged, entry_new(&change)));
    return r;
}

void delta_unstage(struct staged *staged)
{
    ARRAY_EACH (item, staged)
        free(*item);
    ARRAY_FREE(staged);
}

static struct delta_object *find_object(const struct delta *delta, const struct hash *name)
{
    TABLE_MATCHES (link, &delta->objects, hash_prefix(name))
        if (hash_equal(&((struct delta_object *)link)->name, name))
            return (struct delta_object *)link;
    return NULL;
}

static struct delta_entry *find_entry(const struct delta *delta, const char *key)
{
    TABLE_MATCHES (link, &delta->entries, key_hash(key))
        if (strcmp(((struct delta_entry *)link)->change.key, key) == 0)
            return (struct delta_entry *)link;
    return NULL;
}

static void replace(struct table *table, void *old, struct table_link *link, uint64_t hash)
{
    if (old)
        table_remove(table, old);
    free(old);
    table_insert(table, link, hash);
}

void delta_adopt(struct delta *delta, uint8_t type, struct staged *staged, struct location where)
{
    ARRAY_EACH (item, staged) {
        if (type == RECORD_BATCH) {
            struct delta_entry *entry = *item;
            const char *key = entry->change.key;
            replace(&delta->entries, find_entry(delta, key), &entry->link, key_hash(key));
        } else {
            struct delta_object *object = *item;
            object->where = where;
            replace(&delta->objects, find_object(delta, &object->name), &object->link,
                    hash_prefix(&object->name));
        }
    }
    staged->count = 0;
    delta->bytes += where.size;
    delta->end = where.position + where.size;
}

int delta_add(struct delta *delta, const struct record *record, const void *payload,
              struct location where)
{
    AUTO(delta_unstage) struct staged staged = {0};
    TRY(delta_stage(record, payload, &staged));
    delta_adopt(delta, record->type, &staged, where);
    return 0;
}

const struct location *delta_find_object(const struct delta *delta, const struct hash *name)
{
    const struct delta_object *object = find_object(delta, name);
    return object ? &object->where : NULL;
}

const struct change *delta_find_entry(const struct delta *delta, const char *key)
{
    const struct delta_entry *entry = find_entry(delta, key);
    return entry ? &entry->change : NULL;
}

void delta_clear_objects(struct delta *delta)
{
    table_clear(&delta->objects, free);
}

void delta_clear(struct delta *delta)
{
    delta_clear_objects(delta);
    table_clear(&delta->entries, free);
    *delta = (struct delta){0};
}

#include "snapd/core/string_map.h"

#include <errno.h>
#include <string.h>
#include <xxhash.h>

struct item {
    struct table_link link;
    int value;
    char key[];
};

static struct item *find(const struct string_map *map, const char *key)
{
    TABLE_MATCHES (link, &map->table, XXH3_64bits(key, strlen(key)))
        if (strcmp(((struct item *)link)->key, key) == 0)
            return (struct item *)link;
    return NULL;
}

void string_map_free(struct string_map *map)
{
    table_clear(&map->table, free);
}

int string_map_get(const struct string_map *map, const char *key)
{
    const struct item *item = find(map, key);
    return item ? item->value : 0;
}

int string_map_set(struct string_map *map, const char *key, int value)
{
    struct item *item = find(map, key);
    if (!item) {
        size_t length = strlen(key);
        if (!(item = malloc(sizeof(*item) + length + 1)))
            return -ENOMEM;
        memcpy(item->key, key, length + 1);
        table_insert(&map->table, &item->link, XXH3_64bits(key, length));
    }
    item->value = value;
    return 0;
}

int string_map_add(struct string_map *map, const char *key)
{
    return find(map, key) ? 0 : string_map_set(map, key, 1) ?: 1;
}

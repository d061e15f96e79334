#include "fs/base/map.h"

#include "fs/base/bytes.h"
#include "fs/base/cleanup.h"

void map_free(struct map *map)
{
    free(map->slots);
    *map = (struct map){0};
}

/* The key's slot, or the empty one where it belongs. */
static struct map_slot *find(const struct map *map, uint64_t key)
{
    size_t at = (size_t)((key * 0x9e3779b97f4a7c15ULL) >> 24) % map->capacity;
    while (map->slots[at].key && map->slots[at].key != key)
        at = at + 1 == map->capacity ? 0 : at + 1;
    return &map->slots[at];
}

uint64_t map_get(const struct map *map, uint64_t key)
{
    return map->capacity ? find(map, key)->value : 0;
}

static int grow(struct map *map)
{
    struct map larger = {.capacity = map->capacity + map->capacity / 2 + 61, .count = map->count};
    if (!(larger.slots = calloc(larger.capacity, sizeof(*larger.slots))))
        return -ENOMEM;
    for (size_t i = 0; i < map->capacity; i++)
        if (map->slots[i].key)
            *find(&larger, map->slots[i].key) = map->slots[i];
    free(map->slots);
    *map = larger;
    return 0;
}

int map_set(struct map *map, uint64_t key, uint64_t value)
{
    if (key == 0)
        return -EINVAL;
    if (map->count >= map->capacity / 5 * 4)
        TRY(grow(map));
    struct map_slot *slot = find(map, key);
    map->count += !slot->key;
    *slot = (struct map_slot){key, value};
    return 0;
}

static int compare_slots(const void *a, const void *b)
{
    return compare_u64(((const struct map_slot *)a)->key, ((const struct map_slot *)b)->key);
}

void map_sort(struct map *map)
{
    size_t used = 0;
    for (size_t i = 0; i < map->capacity; i++)
        if (map->slots[i].key)
            map->slots[used++] = map->slots[i];
    if (used)
        qsort(map->slots, used, sizeof(*map->slots), compare_slots);
}

/* A map from 64-bit keys, other than 0, to 64-bit values, compact enough for millions of them. */
#pragma once

#include <stddef.h>
#include <stdint.h>

struct map_slot {
    uint64_t key, value;
};

/* All zeroes is an empty map. */
struct map {
    struct map_slot *slots;
    size_t capacity, count;
};

#define AUTO_MAP AUTO(map_free)

void map_free(struct map *map);

/* Returns 0 for a key that is not there. */
uint64_t map_get(const struct map *map, uint64_t key);
int map_set(struct map *map, uint64_t key, uint64_t value);

/* Turns the first `count` slots into an array sorted by key. The map can then only be freed. */
void map_sort(struct map *map);

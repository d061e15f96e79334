/* A map from strings, which it copies, to numbers. All zeroes is an empty one. */
#pragma once

#include "fs/base/cleanup.h"
#include "fs/base/table.h"

struct string_map {
    struct table table;
};

#define AUTO_STRING_MAP AUTO(string_map_free)
void string_map_free(struct string_map *map);

/* Returns 0 for a key that is not there. */
int string_map_get(const struct string_map *map, const char *key);
int string_map_set(struct string_map *map, const char *key, int value);

/* For a map that serves as a set. Returns 1 if `key` is new, and 0 if it was there already. */
int string_map_add(struct string_map *map, const char *key);

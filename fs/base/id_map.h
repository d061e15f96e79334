/*
 * How an image's user or group ids lie in the daemon's user namespace for images. Id 0 there
 * stands for the image's USER, and 1 to `count` for the image's ids from 0.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

struct id_map {
    uint32_t count;
    uint32_t own; /* the id of the image's USER, which may be beyond `count` */
};

static inline bool id_map_has(struct id_map map, uint32_t id)
{
    return id < map.count || id == map.own;
}

/* An id that has no place is shown as nobody's. */
static inline uint32_t id_map_outer(struct id_map map, uint32_t id)
{
    const uint32_t nobody = 65534;
    if (!id_map_has(map, id))
        id = nobody < map.count ? nobody : map.count - 1;
    return id == map.own ? 0 : id + 1;
}

static inline uint32_t id_map_inner(struct id_map map, uint32_t outer)
{
    return outer && outer <= map.count ? outer - 1 : map.own;
}

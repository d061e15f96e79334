/*
 * The users and groups of an image. They have numbers of their own in a tree, so that none is ever
 * taken for an account of the host. What the store's user owns belongs to the image's USER.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#define IMAGE_IDS UINT32_C(0x80000000) /* the image's id 0 */
#define IMAGE_ID_LIMIT UINT32_C(0x7ffffffe)

enum id_kind {
    ID_USER,
    ID_GROUP
};

static inline uint32_t image_id(uint64_t number)
{
    const uint32_t nobody = 65534;
    return IMAGE_IDS + (number < IMAGE_ID_LIMIT ? (uint32_t)number : nobody);
}

static inline bool is_image_id(uint32_t id, uint32_t own)
{
    return id >= IMAGE_IDS && id != own;
}

static inline uint32_t id_on_host(uint32_t id, uint32_t own)
{
    return id >= IMAGE_IDS ? own : id;
}

/*
 * Growable arrays of one element type. All zeroes is an empty array. The macros take a pointer to
 * the array, and those that can fail give 0 or -ENOMEM. Growing an array moves its items.
 */
#pragma once

#include "fs/base/assert.h"
#include "fs/base/cleanup.h"

#define ARRAY_FIELDS(type)      \
    {                           \
        type *items;            \
        size_t count, capacity; \
    }

/* The type of an array that is not passed to any function. */
#define ARRAY(type) struct ARRAY_FIELDS(type)

/* Defines `struct name`, for an array that is. */
#define DEFINE_ARRAY(name, type) struct name ARRAY_FIELDS(type)

/* Frees the array, but nothing that its items point to. */
#define AUTO_ARRAY AUTO(array_free)
#define ARRAY_FREE(array) array_free(&(array)->items)

/* Declares `item`, a pointer to each item in turn. The array must not grow meanwhile. */
#define ARRAY_EACH(item, array)             \
    for (__auto_type item = (array)->items; \
         (array)->count && item < (array)->items + (array)->count; item++)

/* A pointer to the last item, or NULL. */
#define ARRAY_LAST(array) ((array)->count ? (array)->items + (array)->count - 1 : NULL)

/* The same for an array that cannot be empty, as after a push. */
#define ARRAY_TOP(array) ((array)->items + (array)->count - 1)

/* NOLINTBEGIN(bugprone-sizeof-expression): the items may be pointers. */

/* Makes room for `extra` more items, so that adding them cannot fail. */
#define ARRAY_RESERVE(array, extra) array_reserve(&(array)->items, ARRAY_ITEM_SIZE(array), extra)

#define ARRAY_PUSH(array, ...)                            \
    ({                                                    \
        __auto_type array_ = (array);                     \
        __typeof__(*array_->items) item_ = (__VA_ARGS__); \
        int reserved_ = ARRAY_RESERVE(array_, 1);         \
        if (reserved_ == 0)                               \
            array_->items[array_->count++] = item_;       \
        reserved_;                                        \
    })

/* For items that own one `field` from malloc. The push fails if it is NULL, and then frees it. */
#define ARRAY_PUSH_OWNING(array, field, ...)                              \
    ({                                                                    \
        __typeof__(*(array)->items) owner_ = (__VA_ARGS__);               \
        int pushed_ = owner_.field ? ARRAY_PUSH(array, owner_) : -ENOMEM; \
        if (pushed_ < 0)                                                  \
            free(owner_.field);                                           \
        pushed_;                                                          \
    })
#define ARRAY_FREE_OWNING(array, field) \
    do {                                \
        ARRAY_EACH (owner_, array)      \
            free(owner_->field);        \
        ARRAY_FREE(array);              \
    } while (0)

/* Adds `n` items, which must not lie in the array itself. */
#define ARRAY_APPEND(array, first, n) \
    array_append(&(array)->items, ARRAY_ITEM_SIZE(array), 1 ? (first) : (array)->items, n)

/* Removes `n` items from `index` on, and keeps the order of the rest. */
#define ARRAY_REMOVE(array, index, n) \
    array_remove(&(array)->items, ARRAY_ITEM_SIZE(array), index, n)

#define ARRAY_SORT(array, compare) array_sort(&(array)->items, ARRAY_ITEM_SIZE(array), compare)

/* The item of a sorted array that compares equal to `*key`, or NULL. */
#define ARRAY_FIND(array, key, compare)                                                         \
    ((array)->count                                                                             \
         ? (__typeof__((array)->items))bsearch(1 ? (key) : (array)->items, (array)->items,      \
                                               (array)->count, ARRAY_ITEM_SIZE(array), compare) \
         : NULL)

/* NOLINTEND(bugprone-sizeof-expression) */

/* For the macros above. */
#define ARRAY_ITEM_SIZE(array) sizeof(__typeof__(*(array)->items))
void array_free(void *array);
int array_reserve(void *array, size_t item_size, size_t extra);
int array_append(void *array, size_t item_size, const void *first, size_t n);
void array_remove(void *array, size_t item_size, size_t index, size_t n);
void array_sort(void *array, size_t item_size, int (*compare)(const void *, const void *));

DEFINE_ARRAY(ints, int);
DEFINE_ARRAY(pollfds, struct pollfd);

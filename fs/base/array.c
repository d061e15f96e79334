#include "fs/base/array.h"

#include <string.h>

#define FIRST_BYTES 128

/* The layout that all arrays share. */
struct __attribute__((may_alias)) any_array ARRAY_FIELDS(char);

void array_free(void *array)
{
    struct any_array *any = array;
    free(any->items);
    *any = (struct any_array){0};
}

int array_reserve(void *array, size_t item_size, size_t extra)
{
    struct any_array *any = array;
    if (any->items && extra <= any->capacity - any->count)
        return 0;
    size_t capacity = any->capacity * 2 ?: FIRST_BYTES / item_size ?: 1, needed, bytes;
    if (__builtin_add_overflow(any->count, extra, &needed))
        return -ENOMEM;
    if (capacity < needed)
        capacity = needed;
    if (__builtin_mul_overflow(capacity, item_size, &bytes))
        return -ENOMEM;
    char *items = realloc(any->items, bytes);
    if (!items)
        return -ENOMEM;
    any->items = items;
    any->capacity = capacity;
    return 0;
}

int array_append(void *array, size_t item_size, const void *first, size_t n)
{
    struct any_array *any = array;
    TRY(array_reserve(array, item_size, n));
    if (n)
        memcpy(any->items + any->count * item_size, first, n * item_size);
    any->count += n;
    return 0;
}

void array_remove(void *array, size_t item_size, size_t index, size_t n)
{
    struct any_array *any = array;
    ASSERT(index + n <= any->count);
    if (n == 0)
        return;
    char *gap = any->items + index * item_size;
    any->count -= n;
    memmove(gap, gap + n * item_size, (any->count - index) * item_size);
}

void array_sort(void *array, size_t item_size, int (*compare)(const void *, const void *))
{
    struct any_array *any = array;
    if (any->count)
        qsort(any->items, any->count, item_size, compare);
}

#include "fs/base/buf.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

void buf_free(struct buf *buf)
{
    free(buf->data);
    *buf = (struct buf){0};
}

int buf_reserve(struct buf *buf, size_t extra)
{
    size_t needed = buf->length + extra + 1;
    if (buf->data && needed <= buf->capacity)
        return 0;
    size_t capacity = buf->capacity ? buf->capacity * 2 : 128;
    if (capacity < needed)
        capacity = needed;
    char *data = realloc(buf->data, capacity);
    if (!data)
        return -ENOMEM;
    data[buf->length] = '\0';
    buf->data = data;
    buf->capacity = capacity;
    return 0;
}

void buf_resize(struct buf *buf, size_t length)
{
    ASSERT(length == 0 || length < buf->capacity);
    buf->length = length;
    if (buf->data)
        buf->data[length] = '\0';
}

void buf_remove(struct buf *buf, size_t offset, size_t length)
{
    memmove(buf->data + offset, buf->data + offset + length, buf->length - offset - length);
    buf_resize(buf, buf->length - length);
}

int buf_add(struct buf *buf, const void *bytes, size_t length)
{
    TRY(buf_reserve(buf, length));
    if (length)
        memcpy(buf->data + buf->length, bytes, length);
    buf_resize(buf, buf->length + length);
    return 0;
}

int buf_add_string(struct buf *buf, const char *text)
{
    return buf_add(buf, text, strlen(text) + 1);
}

static char *format_text(const char *format, va_list arguments)
{
    char *text;
    return vasprintf(&text, format, arguments) < 0 ? NULL : text;
}

int buf_printf(struct buf *buf, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    AUTO_FREE char *text = format_text(format, arguments);
    va_end(arguments);
    return text ? buf_add(buf, text, strlen(text)) : -ENOMEM;
}

bool buf_equal(const struct buf *a, const struct buf *b)
{
    return a->length == b->length && memcmp(buf_text(a), buf_text(b), a->length) == 0;
}

void strings_free(struct strings *list)
{
    ARRAY_EACH (text, list)
        free(*text);
    ARRAY_FREE(list);
}

int strings_adopt(struct strings *list, char *text)
{
    if (!text || ARRAY_RESERVE(list, 2) < 0) {
        free(text);
        return -ENOMEM;
    }
    list->items[list->count++] = text;
    list->items[list->count] = NULL;
    return 0;
}

int strings_add(struct strings *list, const char *text)
{
    return strings_adopt(list, strdup(text));
}

int strings_add_once(struct strings *list, const char *text)
{
    return strings_contain(list, text) ? 0 : strings_add(list, text);
}

int strings_add_array(struct strings *list, const char *const *texts)
{
    for (; *texts; texts++)
        TRY(strings_add(list, *texts));
    return 0;
}

int strings_printf(struct strings *list, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    char *text = format_text(format, arguments);
    va_end(arguments);
    return strings_adopt(list, text);
}

int strings_add_all(struct strings *list, const struct strings *more)
{
    ARRAY_EACH (text, more)
        TRY(strings_add(list, *text));
    return 0;
}

bool strings_contain(const struct strings *list, const char *text)
{
    ARRAY_EACH (each, list)
        if (strcmp(*each, text) == 0)
            return true;
    return false;
}

void strings_remove(struct strings *list, size_t index)
{
    free(list->items[index]);
    ARRAY_REMOVE(list, index, 1);
    list->items[list->count] = NULL;
}

static int compare_strings(const void *a, const void *b)
{
    return strcmp(*(char *const *)a, *(char *const *)b);
}

void strings_sort(struct strings *list)
{
    ARRAY_SORT(list, compare_strings);
}

void strings_sort_unique(struct strings *list)
{
    size_t kept = 0;
    strings_sort(list);
    ARRAY_EACH (text, list) {
        if (kept && strcmp(list->items[kept - 1], *text) == 0)
            free(*text);
        else
            list->items[kept++] = *text;
    }
    list->count = kept;
    if (list->items)
        list->items[kept] = NULL;
}

void strings_pop(struct strings *list)
{
    char **last = &list->items[--list->count];
    free(STEAL(*last));
}

char **strings_array(const struct strings *list)
{
    static char *empty[] = {NULL};
    return list->items ?: empty;
}

const char *strings_first_from(const struct strings *sorted, const char *wanted)
{
    size_t low = 0, high = strings_count(sorted);
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (strcmp(strings_array(sorted)[middle], wanted) < 0)
            low = middle + 1;
        else
            high = middle;
    }
    return strings_array(sorted)[low] ?: "";
}

bool strings_contain_sorted(const struct strings *sorted, const char *text)
{
    return ARRAY_FIND(sorted, &(char *){(char *)text}, compare_strings);
}

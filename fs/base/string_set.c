#include "fs/base/string_set.h"

#include <errno.h>
#include <search.h>
#include <string.h>

static int compare(const void *a, const void *b)
{
    return strcmp(a, b);
}

void string_set_free(struct string_set *set)
{
    tdestroy(STEAL(set->root), free);
}

int string_set_add(struct string_set *set, const char *text)
{
    if (tfind(text, &set->root, compare))
        return 0;
    char *copy = strdup(text);
    if (copy && tsearch(copy, &set->root, compare))
        return 1;
    free(copy);
    return -ENOMEM;
}

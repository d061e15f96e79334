/* A set of strings. All zeroes is an empty one. */
#pragma once

#include "fs/base/cleanup.h"

struct string_set {
    void *root; /* for tsearch() */
};

#define AUTO_STRING_SET AUTO(string_set_free)
void string_set_free(struct string_set *set);

/* Returns 1 if `text` is new, and 0 if the set had it already. */
int string_set_add(struct string_set *set, const char *text);

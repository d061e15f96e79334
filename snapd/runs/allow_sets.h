/* `--allow @npm` and its like: the registries that a package manager uses on the host. */
#pragma once

#include "fs/base/buf.h"

struct allow_set_search {
    char *const *variables; /* the caller's, up to a NULL */
    char *const *origins;   /* the directories that `apply` can write, up to a NULL */
};

/* Adds each rule, or for a set the HOST:PORT of each of its registries. */
int allow_sets_expand(char *const *rules, const struct allow_set_search *search,
                      struct strings *out, struct error *error);

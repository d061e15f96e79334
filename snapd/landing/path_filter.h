/* The paths that a user limits a diff, merge or apply to. */
#pragma once

#include "snapd/workspace/refs.h"

struct path_check {
    const struct tree *trees[3]; /* a path must be in one of them; up to a NULL */
    bool only_reads;
};

/* Adds them, made normal, to a list of strings. */
int paths_parse(char *const *given, const char *origin, struct strings *out, struct error *error);

/*
 * Refuses a path that no side has, which is a typing error; and unless they are only read, git data
 * and a part of a database without the rest.
 */
int paths_check(char *const *paths, const struct path_check *check, struct error *error);

/* Whether the user has committed an apply's changes in the origin, if only for a time. */
#pragma once

#include "snapd/landing/origin.h"

struct commit_search {
    const struct origin *origin;
    const char *since, *until;           /* commits; the first is "" on a new branch */
    const struct tree *before, *planned; /* the origin, as the apply found it and left it */
    const struct strings *paths;         /* sorted */
};

/* Returns 0 if no commit in the range has the change to any of the paths, and 1 if one may. */
int committed_find(const struct commit_search *search);

/* Deciding whether a tree from elsewhere is one that this store could have made. */
#pragma once

#include "fs/tree/check.h"

/* Its objects are all in the store, and verified. Returns -EBADMSG if it is not sound. */
int inspect_state(struct checker *checker, const struct tree_state *state);

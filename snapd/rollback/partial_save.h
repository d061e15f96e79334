/* Storing what can be stored of a tree that a full disk has no room for. */
#pragma once

#include "fs/tree/tree.h"

/*
 * Gives the state `saved` with as many of the tree's small changes as the store's reserve can take.
 * Call it during an edit of the tree's volume.
 */
int save_partially(const struct tree *tree, const struct tree_state *saved, struct tree_state *out);

/* Reverting one step's paths in a tree that others have changed too. */
#pragma once

#include "snapd/rollback/undo_work.h"

/* Returns -ENOTEMPTY, naming a path, if undoing the work in `present` would lose another's. */
int undo_check_paths(const struct work *work, const struct tree *present, struct error *error);

/* Checks in the same way, unless `force`, and reverts. A database goes back whole. */
int undo_revert_paths(const struct work *work, struct tree *tree, bool force, struct error *error);

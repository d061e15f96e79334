/*
 * Bringing the origin's new commits into a workspace's own branch and index, as `git pull` would.
 */
#pragma once

#include "fs/merge/refresh.h"

/*
 * The `catch_up` of a refresh, whose context is a struct origin. It changes no file outside the
 * repository, and nothing at all where git is missing or cannot merge.
 */
int catch_up_with_origin(const void *origin, struct graft *graft, const struct origin_move *move);

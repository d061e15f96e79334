/* Applying a patch: git's, a plain unified diff, or the `*** Begin Patch` form. */
#pragma once

#include "fs/merge/graft.h"
#include "fs/text/text.h"

#define PATCH_LIMIT (512 * MIB)

/*
 * Applies a patch to the project of a graft, within volume_edit(). A patch that is malformed gives
 * -EINVAL, and one that does not fit gives -ENOTEMPTY; the caller's transaction then takes back
 * what was done.
 */
int patch_apply(struct graft *graft, struct text *patch, struct error *error);

/* The globs of `protect`, which name the paths that go back to a workspace's base. */
#pragma once

#include "snapd/landing/drafts.h"

/*
 * A glob that starts with the origin's path may mean that path, or the top of the project, so both
 * readings are added to `out`.
 */
int protect_expand_globs(char *const *globs, const char *origin, struct strings *out);

/* The work of a struct grafting, whose context is the expanded globs. */
int protect_graft(void *globs, struct graft *graft, const struct tree *before);

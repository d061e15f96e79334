/* The keys of a devcontainer.json that say which image to use. */
#pragma once

#include "snapd/project/project_image.h"

/* Where a project may have one, up to a NULL. */
extern const char *const devcontainer_files[];

/* `name` is one of those, in `directory`. It must outlive `out`. The text is overwritten. */
int devcontainer_parse(const struct caller *caller, const char *directory, const char *name,
                       struct buf *text, struct project_image *out);

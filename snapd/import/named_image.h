/*
 * The image that a directory's own files ask `init` for. They come with a repository, so they get
 * only what the user has trusted; but the user's own `init` also allows a pull from a registry.
 */
#pragma once

#include "snapd/import/import.h"
#include "snapd/project/project_image.h"

struct named_image {
    struct project_image wanted;
    struct buf image, dockerfile, context; /* with absolute paths */
    struct strings notices;
};

#define AUTO_NAMED_IMAGE AUTO(named_image_release)
void named_image_release(struct named_image *named);

/* Completes a request that has no image. It then borrows from `out`, which starts as all zeroes. */
int named_image_choose(const struct caller *caller, const char *origin,
                       struct init_request *request, struct named_image *out);

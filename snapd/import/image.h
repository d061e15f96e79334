/* The part of `init` that reads --image and --dockerfile. */
#pragma once

#include "snapd/import/import.h"

/* Fills a new volume with the image of a request. `origin` is NULL unless the project has one. */
int image_import(const struct caller *caller, const struct init_request *request,
                 const char *origin, struct volume *volume, struct progress *progress);

/* The resolved path of an image that is not in a registry. */
int image_find_file(const struct caller *caller, const char *image, struct buf *out);

/* The path that an image is named after: `oci:debian:12` gives `debian`. */
int image_stem(const struct caller *caller, const struct init_request *request, struct buf *out);

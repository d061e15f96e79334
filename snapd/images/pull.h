/* Fetching an image from a registry, with skopeo. */
#pragma once

#include "snapd/images/cache.h"

/*
 * Makes the cache's work directory an OCI layout of the image. Only the blobs that the cache lacks
 * are fetched, and each that arrives whole is kept, whatever happens afterwards.
 */
int image_pull(const struct caller *caller, const struct image_cache *cache, const char *image,
               const char *origin, struct tool_watcher watcher);

/* Building a Dockerfile, with buildah. Its commands run as the user, and have the network. */
#pragma once

#include "snapd/images/cache.h"

struct build_request {
    const char *dockerfile; /* or a directory that has one */
    const char *context;    /* NULL for the Dockerfile's directory */
    const char *target;     /* a stage, or NULL for the last */
    char *const *arguments; /* each NAME=VALUE, or NAME for the caller's value; may be NULL */
    bool no_cache;
};

/* Resolves the paths. */
int build_locate(const struct caller *caller, const struct build_request *request,
                 struct buf *dockerfile, struct buf *context);

/*
 * Makes the cache's work directory an OCI layout of the image. The blobs of the layers that are
 * unpacked in the cache already are empty there.
 */
int image_build(const struct caller *caller, const struct image_cache *cache,
                const struct build_request *request, const char *origin,
                struct tool_watcher watcher);

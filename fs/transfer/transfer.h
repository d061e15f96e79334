/* Copying between a tree and a directory of the host. */
#pragma once

#include "fs/tree/volume.h"

struct progress {
    uint64_t files, bytes;
    uint64_t devices; /* left out of an export */
    uint64_t setuid;  /* exported programs that run as their owner or group */
    /* Called often. A negative errno ends the transfer. May be NULL. */
    int (*report)(void *context, const struct progress *progress);
    void *context;
};

static inline int progress_add(struct progress *progress, uint64_t files, uint64_t bytes)
{
    progress->files += files;
    progress->bytes += bytes;
    return progress->report ? progress->report(progress->context, progress) : 0;
}

struct import {
    const char *source;    /* absolute, and free of symlinks */
    char *const *excludes; /* globs, up to a NULL */
    char *const *skipped;  /* absolute paths that are not even looked at, up to a NULL */
};

/*
 * Fills the project of a volume that nobody else uses yet. Keeps bytes, holes, modes, times, links
 * and user attributes. Every file becomes the store's user's own.
 */
int transfer_import(struct volume *volume, const struct import *import, struct progress *progress,
                    struct error *error);

/* Writes the project to a directory that is empty or missing. A failure leaves it as it was. */
int transfer_export(const struct tree *tree, const char *destination, struct progress *progress,
                    struct error *error);

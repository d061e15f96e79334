/* Copying between a tree and a directory of the host. */
#pragma once

#include "fs/tree/path.h"
#include "fs/tree/volume.h"

struct progress {
    uint64_t files, bytes;
    uint64_t expected_files, expected_bytes; /* in all; 0 while that is not known */
    uint64_t devices;                        /* left out of an export */
    uint64_t setuid;     /* files that an export took a setuid or setgid bit from */
    uint64_t unreadable; /* left as they were by a rescan */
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

/* The places in a directory that may have changed, by their relative paths. */
struct suspects {
    struct strings paths;        /* each with all that is below it */
    struct strings repositories; /* a .git, for the data that it may have outside the directory */
};

void suspects_release(struct suspects *suspects);

/* What an earlier import of the same directory gave. */
struct earlier_import {
    const struct tree *tree; /* stored */
    int64_t began;
    const struct suspects *suspects; /* if nothing else can have changed since; else NULL */
};

struct import {
    const char *source;                   /* absolute, and free of symlinks */
    char *const *excludes;                /* globs, up to a NULL */
    char *const *skipped;                 /* absolute paths that are not even looked at, likewise */
    const struct earlier_import *earlier; /* for a rescan; else NULL */
};

/*
 * Fills the project of a volume that nobody else uses yet. Keeps bytes, holes, modes, times, links
 * and user attributes. Every file becomes the store's user's own. Git data that lies outside the
 * directory is brought in. Each database is copied as it was at one instant, or fails the import.
 */
int transfer_import(struct volume *volume, const struct import *import, struct progress *progress,
                    struct error *error);

/* Copies a file or a directory over whatever is at `where`. Directories are joined. */
int transfer_import_at(struct volume *volume, const struct import *import, struct tree_path where,
                       struct progress *progress, struct error *error);

/* It starts as all zeroes. */
struct rescan_result {
    struct strings leftovers; /* files that an interrupted host_write_stage() had staged */
    struct strings busy;      /* databases that were written too often, and stay as they were */
    /*
     * What the next rescan must look at even if nothing is heard of it: those two, what could not
     * be read, and files with several names, which can be written under another.
     */
    struct suspects unsettled;
    bool was_whole; /* it looked at more than the suspects */
};

void rescan_result_release(struct rescan_result *result);

/*
 * Brings a volume that holds the earlier import up to date, reading only what has changed. With
 * `needs_databases`, a busy one fails the rescan.
 */
int transfer_rescan(struct volume *volume, const struct import *import, bool needs_databases,
                    struct rescan_result *out, struct progress *progress, struct error *error);

/* Writes the project to a directory that is empty or missing. A failure leaves it as it was. */
int transfer_export(const struct tree *tree, const char *destination, struct progress *progress,
                    struct error *error);

/* Whether a path's ending asks for an archive rather than a directory. */
bool transfer_names_archive(const char *path);

/* Writes the project to a new .tar or .tar.zst, which appears only when it is complete. */
int transfer_archive(const struct tree *tree, const char *destination, struct progress *progress,
                     struct error *error);

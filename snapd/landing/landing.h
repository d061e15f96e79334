/* The verbs that bring work together. docs/landing.md describes their results. */
#pragma once

#include "fs/transfer/transfer.h"
#include "snapd/catalog/catalog.h"
#include "snapd/core/daemon.h"

struct diff_request {
    const char *old, *new; /* refs; without `old`, what an apply of `new` would write */
    char *const *paths;
    bool all, counts;
    int (*take)(void *context, const char *bytes, size_t length); /* the patch; may be NULL */
    void *context;
    struct progress *progress;
    struct buf *changes; /* gets the result's "changes" as text; as objects they are too large */
};

int landing_diff(const struct caller *caller, const struct diff_request *request, json_t **out);

/* Each verb reads the fields that its command has. */
struct landing_request {
    const char *workspace, *ref, *branch;
    char *const *paths;
    bool markers, dry_run, force;
    struct progress *progress;
};

int landing_merge(const struct caller *caller, const struct landing_request *request, json_t **out);
int landing_update(const struct caller *caller, const struct landing_request *request,
                   json_t **out);

/*
 * An update that the user has not asked for by name, of a workspace from an origin that has just
 * been scanned. A conflict is an error. `as_it_is` accepts an origin that was emptied or replaced.
 * The caller syncs.
 */
struct origin;
int landing_sync(const struct origin *origin, struct id workspace, bool as_it_is);

int landing_apply(const struct caller *caller, const struct landing_request *request, json_t **out);
int landing_revert(const struct caller *caller, const struct landing_request *request,
                   json_t **out);
int landing_branch(const struct caller *caller, const struct landing_request *request,
                   json_t **out);

struct text;
int landing_patch(const struct caller *caller, const char *workspace, struct text *patch,
                  json_t **out);

/* Makes whatever matches a glob, or lies below what does, as it is in the workspace's base. */
int landing_protect(const struct caller *caller, const char *workspace, char *const *globs,
                    json_t **out);

/* Gives {"unmatched"}: those of such globs that match nothing in a ref's project. */
int landing_match(const struct caller *caller, const char *ref, char *const *globs, json_t **out);

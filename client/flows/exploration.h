/* What to explore: the candidates, and how to judge them. */
#pragma once

#include "client/proto/json.h"

struct explore_candidate {
    const char *command;    /* a shell command that makes the change; or NULL, and then */
    const char *patch_name; /* for the result */
    struct buf patch;
};

DEFINE_ARRAY(explore_candidates, struct explore_candidate);

struct exploration {
    const char *ref;
    const char *test;  /* NULL for that of the project file */
    const char *score; /* may be NULL */
    const char *name;  /* of the forks, before their numbers; NULL to have one chosen */
    const struct explore_candidate *candidates;
    size_t count, jobs;
    bool first, merge, keep;
    bool no_services;
    bool tests_at_top;     /* whichever subdirectory the caller is in */
    json_t *until_fail;    /* how often the test must pass, as for run; or NULL for once */
    json_t *protect;       /* globs, or NULL for those of the project file */
    const char *directory; /* the caller's, or NULL */
    const char *dot;       /* the workspace that "." stands for, or NULL to go by the directory */
    json_t *run_fields;    /* added to the request of each run: options, and "environment" */
    int cancel;            /* once this descriptor is readable, all is stopped and removed; or -1 */
    /* Sees the result's "candidates" so far, on the calling thread, several times a second. */
    void (*watch)(void *context, const json_t *candidates);
    void *context;
};

/* explore_summary.c: adds a result to the journal of the forks' parent, or else of the winner. */
void explore_summary_save(const struct exploration *exploration, const json_t *result);

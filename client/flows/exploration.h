/* What to explore: the candidates, and how to judge them. */
#pragma once

#include "client/flows/daemon_call.h"

struct explore_candidate {
    const char *command;    /* a shell command that makes the change; or NULL, and then */
    const char *patch_name; /* for the result */
    struct buf patch;
};

DEFINE_ARRAY(explore_candidates, struct explore_candidate);
void explore_candidates_free(struct explore_candidates *candidates);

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
    const char *time_zone; /* or NULL for this process's */
    json_t *run_fields;    /* added to the request of each run: options, and "environment" */
    int cancel;            /* once this descriptor is readable, all is stopped and removed; or -1 */
    /* Sees the result's "candidates" so far, on the calling thread, several times a second. */
    void (*watch)(void *context, const json_t *candidates);
    void *context;
    /* If set, this makes each connection to the daemon. */
    int (*connect)(void *context, snapfs **out);
    void *connect_context;
};

/*
 * Fills in what the fields of an `explore` or `bisect` request give, and borrows from it. The
 * caller releases `run_fields`.
 */
int exploration_read(const json_t *request, struct exploration *out);

/* The run options of a request, with its environment or else this process's. */
json_t *run_fields_of(const json_t *request);

/* Has the runs start in `cwd`, which may be NULL, unless their options name a directory. */
int explore_default_cwd(const struct exploration *exploration, const char *cwd);

/* A copy of the caller's variables, for a request. */
json_t *explore_environment(const struct exploration *exploration);

int explore_connect(const struct exploration *exploration, snapfs **out, json_t **answer);

/* call_daemon() on behalf of the caller. */
int explore_request(const struct exploration *exploration, json_t *request,
                    const struct snapfs_streams *streams, json_t **answer);

/* explore_summary.c: adds a result to the journal of the forks' parent, or else of the winner. */
void explore_summary_save(const struct exploration *exploration, const json_t *result);

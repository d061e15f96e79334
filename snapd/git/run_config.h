/* The user's git configuration, as a run gets it. */
#pragma once

#include "snapd/git/workspace_config.h"
#include "snapd/toolchains/toolchains.h"

struct git_run_request {
    struct toolchain_search search;  /* has the caller's variables and the origin */
    const char *project;             /* where the run has the workspace's project, or NULL */
    struct host_mounts *host_mounts; /* NULL in an image */
    const struct tree *tree;         /* the workspace, or NULL */
    const char *brought;             /* all that a pulled run gets of anybody's; otherwise NULL */
};

struct git_run_config {
    struct view_files files;
    struct strings variables; /* for the run */
    struct strings recorded;  /* the caller's variables that chose it, less their secrets */
    uint64_t hash;            /* of the files; 0 if they hold no more than a name and an address */
};

/* May add to the host mounts. `out` starts as all zeroes. */
int git_run_config_make(const struct git_run_request *request, struct git_run_config *out);
void git_run_config_release(struct git_run_config *config);

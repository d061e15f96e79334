/* What a run gets of the user's tools: their files, their settings, and no credential. */
#pragma once

#include "snapd/sandbox/view.h"
#include "snapd/toolchains/carried.h"

struct toolchain_search {
    char *const *env;   /* the caller's */
    const char *origin; /* or NULL */
    const char *home;
    char *const *forbidden; /* nothing within these is looked at, up to a NULL */
};

struct toolchain_request {
    struct toolchain_search search;
    const struct strings *pythons; /* that the project's virtual environments link to */
    const struct strings *given;   /* the run's --env and --secret, each NAME or NAME=VALUE */
    struct host_mounts *host_mounts;
};

struct toolchains {
    struct carried carried;
    struct view_files files;  /* for places that are not the workspace's */
    struct strings variables; /* for the run */
    struct strings recorded;  /* the caller's variables that chose all this, less their secrets */
};

/* Adds to the host mounts. `out` starts as all zeroes. */
int toolchains_plan(const struct toolchain_request *request, struct toolchains *out);
void toolchains_release(struct toolchains *toolchains);

/* Shows a directory, or a program with its installation, by the same rules. Returns 1 if it is. */
int toolchains_show_for_git(struct host_mounts *host_mounts, const struct toolchain_search *search,
                            const char *path);

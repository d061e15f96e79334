/* The grants that the user has accepted from the project file of a directory. */
#pragma once

#include "snapd/core/daemon.h"

/* Appends them, as setting_describe() writes them. */
int trust_load(struct store *store, const char *directory, struct strings *out);

struct trust_request {
    const char *path; /* at or below the top of a project, which need not have been imported */
    bool dry_run, revoke;
};

/* Makes them those that the file has now. Gives {"directory", "grants", "dropped"}. */
int trust_directory(const struct caller *caller, const struct trust_request *request, json_t **out);

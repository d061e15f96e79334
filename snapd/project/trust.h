/* The grants that the user has accepted from the project file of a directory. */
#pragma once

#include "snapd/core/daemon.h"

/* Appends them, as setting_describe() writes them. */
int trust_load(struct store *store, const char *directory, struct strings *out);

/*
 * Refuses a path that goes through the directory and ends outside it, at `resolved`: the repository
 * decides where that leads, even after it was trusted.
 */
int trust_check_path(const char *directory, const char *path, const char *resolved,
                     struct error *error);

struct trust_request {
    const char *path; /* at or below the top of a project, which need not have been imported */
    bool dry_run, revoke;
};

/* Makes them those that the file has now. Gives {"directory", "grants", "dropped"}. */
int trust_directory(const struct caller *caller, const struct trust_request *request, json_t **out);

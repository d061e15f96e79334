/* What workspaces, labels and runs may be called. */
#pragma once

#include "snapd/catalog/catalog.h"
#include "snapd/core/daemon.h"

enum {
    WORKSPACE_NAME_MAX = 128,
    LABEL_MAX = 128
};

#define DIRECTORY_SUFFIX ".origin" /* after a workspace's name, it names the origin itself */

/* The length of what precedes that suffix, or 0 if the name lacks it. */
size_t name_stem_length(const char *name);

/* Whether a ref is this name, with or without an @ and a suffix. */
bool name_starts_ref(const char *name, const char *ref);

int name_check(const char *name, struct error *error);
int label_check(const char *label, struct error *error);

/* Whether a name has the form of a run's id. `number` may be NULL. */
bool name_is_run(const char *name, json_int_t *number);

/* A run's id, as users see it. The JSON is null for 0. */
struct phrase run_name(json_int_t number);
json_t *run_name_json(json_int_t number);

/* Appends a valid name that resembles a directory's. */
int name_from_path(const char *path, struct buf *out);

/* Returns -EEXIST if a workspace has this name. */
int name_check_free(const struct caller *caller, const char *name);

/* Checks that each name, up to a NULL, is valid and free. */
int names_check_new(const struct caller *caller, char *const *names);

/* Returns -ENOENT, with a message that suggests the nearest name. */
int name_unknown(const struct caller *caller, const char *name);

/* Bringing workspaces into being. Each call is durable when it returns, or makes none. */
#pragma once

#include "fs/transfer/transfer.h"
#include "snapd/history/step.h"

enum {
    FORK_LIMIT = 10000
}; /* in one request */

struct init_request {
    const char *directory; /* may be NULL, with an image */
    const char *name;      /* NULL for the directory's own */
    char *const *excludes;
    char *const *homes; /* paths in the caller's home, for the home area; may be NULL */
    const char *image, *project, *max_size; /* as the user wrote them, or NULL */
};

/* Gives {"workspace", "snapshot", "origin", "files", "bytes"}. */
int create_import(const struct caller *caller, const struct init_request *request,
                  struct progress *progress, json_t **out);

/* `names` is a list of strings. Gives the snapshot that the forks start as. */
int create_forks(const struct caller *caller, const char *ref, const struct buf *names,
                 struct id *out);

/* Completes the first step of a workspace, whose current snapshot holds `state`. */
int create_add_workspace(struct step *step, const char *name, const struct tree_state *state);

/* Applies a batch of such steps, if their names, up to a NULL, are still free. */
int create_publish(const struct caller *caller, char *const *names, const struct buf *batch);

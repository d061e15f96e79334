/* Making a workspace of a directory or an image. It is durable on return, or not made. */
#pragma once

#include "fs/transfer/transfer.h"
#include "snapd/images/build.h"

struct init_request {
    const char *directory; /* may be NULL, with an image */
    const char *name;      /* NULL for the directory's own */
    char *const *excludes;
    char *const *homes; /* paths in the caller's home, for the home area; may be NULL */
    const char *image, *project, *max_size; /* as the user wrote them, or NULL */
    bool track;
    struct build_request build; /* in place of an image, if it has a Dockerfile */
    struct tool_watcher watcher;
    bool no_image;   /* whatever the directory's files ask for */
    bool is_unasked; /* another command, a hook or an MCP client is importing the directory */
};

static inline bool init_has_image(const struct init_request *request)
{
    return request->image || request->build.dockerfile;
}

/* Gives {"workspace", "snapshot", "origin", "files", "bytes", "tracked", "outside", "notices"}. */
int import_workspace(const struct caller *caller, const struct init_request *request,
                     struct progress *progress, json_t **out);

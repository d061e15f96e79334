/* Reading and writing single files, and exporting, with no mount. */
#pragma once

#include "fs/transfer/transfer.h"
#include "snapd/catalog/catalog.h"
#include "snapd/core/daemon.h"

/* Gives `result`, with a message for the failure to `action` a path. */
int files_explain(const struct caller *caller, int result, const char *action, const char *path,
                  const char *ref);

/* Passes a file's bytes to `take`, piece by piece. Symlinks are followed within the area. */
int files_cat(const struct caller *caller, const char *ref, const char *path,
              int (*take)(void *context, const char *bytes, size_t length), void *context);

/*
 * Replaces a file's content with what `give` puts in its buffer, call after call, until that is
 * nothing. Makes missing directories. The change is atomic and durable.
 */
struct put_request {
    const char *workspace, *path;
    const char *message; /* unless NULL, the change is a step, which `undo` takes back */
    int (*give)(void *context, struct buf *piece);
    void *context;
};

struct put_result {
    uint64_t size;
    struct id snapshot; /* of the step */
};

int files_put(const struct caller *caller, const struct put_request *request,
              struct put_result *out);

/* Appends the destination's absolute path to `resolved`. */
int files_export(const struct caller *caller, const char *ref, const char *destination,
                 struct progress *progress, struct buf *resolved);

/* What a sandbox sees: its mounts and generated files. */
#pragma once

#include "snapd/sandbox/control.h"
#include "snapd/sandbox/sights.h"

/* A directory within the keeper's writable mount, and where the command finds it. */
struct share {
    const char *source, *target;
};

struct view {
    const char *user, *home;
    bool image;             /* the first share is the root, and nothing is generated */
    uint32_t uid, gid;      /* within an image */
    const char *git_config; /* may be NULL */
    bool host_network;
    const struct buf *sights;
    const struct share *shares;
    size_t share_count;
};

static inline bool view_is_roots(const struct view *view)
{
    return view->image && view->uid == 0;
}

/* One that would be empty is left out. */
extern const char *const generated_paths[GENERATED_FILES];

/* Appends bubblewrap's options, each with a NUL, and fills in the files from FD_FIRST_FILE on. */
int view_describe(const struct view *view, const char *keeper_directory, struct buf *options,
                  struct buf *files);

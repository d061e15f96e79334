/* What a sandbox sees: its mounts and generated files. */
#pragma once

#include "snapd/init/protocol/control.h"
#include "snapd/init/protocol/mount_plan.h"
#include "snapd/init/protocol/run_users.h"
#include "snapd/sandbox/host_mounts.h"

/* A directory within the keeper's writable mount, and where the command finds it. */
struct share {
    const char *source, *target;
};

/* A file, script, symlink or directory that is made in the sandbox's own memory. */
struct view_file {
    enum mount_plan_step kind;
    char *path, *content;
};

DEFINE_ARRAY(view_files, struct view_file);

int view_files_add(struct view_files *files, enum mount_plan_step kind, const char *path,
                   const char *content);
void view_files_free(struct view_files *files);

struct view {
    const char *user, *home;
    bool image;                    /* the first share is the root, and only `files` are generated */
    uint32_t uid, gid;             /* within an image */
    const struct run_users *users; /* of an image, or NULL if it has only that one */
    const struct view_files *files;
    bool host_network, nested;
    const struct strings *devices;
    const struct strings *private_paths; /* or NULL */
    bool traps_network;                  /* its connections wait for the daemon */
    bool traps_marked_calls;             /* only those that its tracer marks */
    const struct host_mounts *host_mounts;
    const struct share *shares;
    size_t share_count;
};

/* Whether the run is root, and has no other user. */
static inline bool view_is_roots(const struct view *view)
{
    return view->image && !view->users && view->uid == 0;
}

enum {
    GENERATED_FILES = 5
};

/* One that would be empty is left out. */
extern const char *const generated_paths[GENERATED_FILES];

/* Appends the steps of mount_plan.h. */
int view_mount_plan(const struct view *view, struct buf *steps);

/* Appends bubblewrap's options, each with a NUL; or what run_users.h has in their place. */
int view_options(const struct view *view, struct buf *options);

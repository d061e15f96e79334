/* The second stage of a run: all that is decided about it before anything is started. */
#pragma once

#include "fs/image/user.h"
#include "snapd/core/options.h"
#include "snapd/git/run_config.h"
#include "snapd/runs/layout.h"
#include "snapd/sandbox/environment.h"
#include "snapd/sandbox/sandbox.h"
#include "snapd/toolchains/outside.h"
#include "snapd/workspace/workspace.h"

struct plan {
    const struct run_options *options; /* borrowed */
    bool lacks_origin;
    bool is_for_layout; /* no run follows */
    bool in_image;      /* and then the next four are filled in */
    bool keeps_owners;
    struct image_config image;
    struct image_user image_user;  /* the run's */
    uint32_t usual_uid, usual_gid; /* of the image's USER */
    struct identity identity;
    struct layout layout;
    struct host_mounts host_mounts;
    struct strings devices;
    struct strings env, secrets;
    struct strings consulted; /* those of the caller's variables that shaped the plan */
    struct strings forbidden; /* the store and mounted workspaces, which are never shown */
    struct strings allowed;   /* what --allow was given, with its sets expanded */
    bool traps_network;
    /* Set beforehand, to replay a recording that lists no variables: its tools added none. */
    bool omits_tool_variables;
    bool is_sealed;      /* set beforehand: it looks like a run with --allow, but reaches nothing */
    const char *project; /* borrowed, or NULL: where the run sees it */
    struct buf directory;
    struct outside outside;
    struct toolchains toolchains; /* its `files` take over git's */
    struct git_run_config git;
    struct limits limits; /* those that can be enforced */
};

#define AUTO_PLAN AUTO(plan_release)

/* `workspace` is locked, or NULL for a run that has none. `out` starts as all zeroes. */
int plan_make(const struct caller *caller, struct workspace *workspace,
              const struct run_options *options, struct plan *out);
void plan_release(struct plan *plan);

/* The part of plan_make() that decides what is mounted where, when there is no image. */
int plan_layout(const struct caller *caller, const char *origin, const struct run_options *options,
                struct plan *out);

/*
 * Making mount points and carried files before the run's first snapshot, so that they do not count
 * as its changes.
 */
int plan_prepare(const struct plan *plan, struct tree *tree, struct error *error);

/* Appends the path in the sandbox that a value of --cwd, or NULL, stands for. */
int plan_find_directory(const struct plan *plan, const char *cwd, struct buf *out,
                        struct error *error);

/* Borrows from the plan. The command, the shares and the terminal are left to the caller. */
struct sandbox_spec plan_spec(const struct plan *plan, const char *name);

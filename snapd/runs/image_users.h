/* Whether a run in an image has several users, and who they are. */
#pragma once

#include "fs/fuse/mount.h"
#include "snapd/agent/agent.h"
#include "snapd/init/protocol/run_users.h"
#include "snapd/runs/plan.h"

/* For a mount that is made for the plan's run. All zeroes if that run can have only one user. */
struct mount_users image_users_for_mount(const struct plan *plan);

/* For a run on a private mount. */
int image_users_for_run(const struct plan *plan, const struct mount *mount, struct run_users *out,
                        struct error *error);
struct agent_owner image_users_agent_owner(const struct mount *mount,
                                           const struct run_users *users);

/* For a run in an image that had one user: appends why, and how to get more. */
int image_users_explain(const struct workspace *workspace, struct buf *out);

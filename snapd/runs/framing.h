/* Making a workspace's mount the root of a sandbox, so that its areas lie in one mount. */
#pragma once

#include "fs/fuse/mount.h"
#include "snapd/runs/layout.h"
#include "snapd/sandbox/view.h"

/*
 * The areas of a layout, each at one path: `project`, where it has a choice. There are none if the
 * layout cannot be framed. They borrow from it.
 */
struct area_paths framing_paths(const struct layout *layout, const char *project);

/*
 * Rewrites a mount plan for a mount that shows these paths, and gives the mount the mount points.
 * If another live run needs something else at one of those, the plan stays as it is.
 */
int framing_apply(struct mount *mount, const struct area_paths *paths, const struct view *view,
                  bool has_company, struct buf *mount_plan);

/* How many of a plan's mounts are made from this one. */
size_t framing_count_binds(const struct mount *mount, const struct buf *mount_plan);

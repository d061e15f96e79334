/* The part of a run's plan that decides what is mounted where. */
#pragma once

#include "snapd/runs/plan.h"

/* The areas, the system, --ro and the toolchains; for an image, also its settings and its user. */
int plan_mounts_begin(const struct caller *caller, const struct workspace *workspace,
                      const struct tree *view, const struct run_options *options, struct plan *out);

/* Git's files, the name server, --scratch and --private. Without a workspace, `tree` is NULL. */
int plan_mounts_finish(const struct caller *caller, const char *origin, const struct tree *tree,
                       struct plan *plan);

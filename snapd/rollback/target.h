/* Where a workspace's history goes on after a whole restore or undo. */
#pragma once

#include "snapd/workspace/step.h"

/*
 * Makes the files of `target` those of a step's current snapshot. Mostly that is `target` itself.
 * But going back on work that the workspace has applied is a change, for the next apply to carry.
 */
int rollback_target(struct step *step, const struct snapshot *target);

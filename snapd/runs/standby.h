/*
 * A standby is a sandbox that is built in advance, like the last one, on a mount that has many
 * runs. Nothing has run in it, and it shares no namespace with an earlier run. It goes wherever its
 * mount goes. The calls that take a workspace need its lock.
 */
#pragma once

#include "snapd/sandbox/sandbox.h"
#include "snapd/workspace/workspace.h"

/* Call it when a run ends. A failure costs only time. */
void standby_offer(struct workspace *workspace, const struct sandbox_config *config);

/*
 * If a standby matches the `config` of `sandbox`, which has nothing else yet, moves it there and
 * returns true. If not, it drops them all.
 */
bool standby_take(struct workspace *workspace, struct sandbox *sandbox);

void standby_drop(struct workspace *workspace);

/* Frees those that follow it too. */
void standby_free(struct standby *standby);

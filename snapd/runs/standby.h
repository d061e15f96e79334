/*
 * A workspace that is run in again and again keeps a sandbox built, like the last one, for its next
 * run. It is new in every way: nothing has run in it, and it shares no namespace with what has.
 *
 * There is one only while the workspace is mounted and has no live run. All calls need its lock.
 */
#pragma once

#include "snapd/sandbox/sandbox.h"
#include "snapd/workspace/workspace.h"

/* Is told of a run's end. It takes the frame if it builds one; a failure costs only time. */
void standby_offer(struct workspace *workspace, struct sandbox_config *config);

/*
 * Gives whether it has replaced a sandbox that has only its frame. There is no standby afterwards.
 */
bool standby_take(struct workspace *workspace, struct sandbox *sandbox);

void standby_drop(struct workspace *workspace);

/*
 * A workspace that is run in again and again keeps a sandbox built, like the last one, for its next
 * run. It is new in every way: nothing has run in it, and it shares no namespace with what has.
 *
 * There is one only while the workspace is mounted and has no live run. All calls need its lock.
 */
#pragma once

#include "snapd/sandbox/sandbox.h"
#include "snapd/workspace/workspace.h"

/* Call it when a run ends. If it builds a standby, it takes `config`. A failure costs only time. */
void standby_offer(struct workspace *workspace, struct sandbox_config *config);

/* Replaces a sandbox that has only its `config` with the standby, if that matches, and says whether
 * it did. There is no standby afterwards. */
bool standby_take(struct workspace *workspace, struct sandbox *sandbox);

void standby_drop(struct workspace *workspace);

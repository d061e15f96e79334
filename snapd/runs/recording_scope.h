/* What a recording takes in besides its command: the workspace's services, and the network. */
#pragma once

#include "snapd/runs/stages.h"

/* Whether its threads are to take turns. */
bool launch_is_exact(const struct launch *launch);

/* Passes a sentence to the client at once, if that wants it. */
void launch_tell(const struct launch *launch, struct phrase text);

/*
 * Opens and locks the workspace of a launch, so that no two copies of a service share its files. A
 * run with services of its own moves to a fork if the workspace's are live, and a service is
 * refused while such a run is.
 */
int recording_scope_open_workspace(struct launch *launch, struct workspace **out);

/* Completes a launch's `spec`, and tells the client what will not be recorded. */
void recording_scope_plan(struct launch *launch);

/* Adds to a recorded run's record what reached it unlogged, and the variables of its proxy. */
int recording_scope_note_end(struct run *run);

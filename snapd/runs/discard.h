/* The throwaway fork that a run with --discard, or a replay, takes place on. */
#pragma once

#include "snapd/workspace/workspace.h"

/* Forks `ref`, or if that is NULL the workspace `name`, and replaces `name` with the fork's. */
int discard_fork(const struct caller *caller, const char *ref, struct buf *name);

/* Ends its runs and removes it. A failure is only logged. */
void discard_workspace(struct daemon *daemon, const char *name);

/* Makes such a fork, which is locked, an ordinary workspace. The caller syncs. */
int discard_keep(struct workspace *workspace);

/* Removes those that a daemon which died has left. */
void discard_leftovers(struct daemon *daemon);

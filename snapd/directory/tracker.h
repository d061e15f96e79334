/* The threads that checkpoint tracked directories, and pass their changes on to live runs. */
#pragma once

#include "snapd/catalog/catalog.h"
#include "snapd/core/daemon.h"

/* Starts one for each tracked directory. */
int trackers_open(struct daemon *daemon);
void trackers_close(struct daemon *daemon);

/* Makes an origin's tracker start afresh. `root` is the workspace that `init` made. */
int tracker_set(const struct caller *caller, struct id root, bool tracked);

/* Comes before a run that is to follow the origin, whether or not that is tracked. */
int tracker_expect_follower(const struct caller *caller, struct id root);

/*
 * Gives {"state", "reason", "hint", "sync_error"}. The state is "off", "watching", "scanning" or
 * "stopped", and the last two have a reason. "sync_error" says why live runs do not get its
 * changes.
 */
int tracker_describe(struct daemon *daemon, struct id root, json_t **out);

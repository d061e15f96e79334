/* Opening a store, tending its workspaces while it is open, and closing it. */
#pragma once

#include "snapd/history/history.h"

/* Also mounts again what was mounted, and closes the runs that an earlier daemon left open. */
int history_open(const char *path, struct history **out, struct error *error);

/* No request may be in progress. */
void history_close(struct history *history);

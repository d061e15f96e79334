/* Opening a store, doing periodic work on its workspaces, and closing it. */
#pragma once

#include "snapd/core/daemon.h"

/* Also mounts again what was mounted, and closes the runs that an earlier daemon left open. */
int daemon_open(const char *path, struct daemon **out, struct error *error);

/* No request may be in progress. */
void daemon_close(struct daemon *daemon);

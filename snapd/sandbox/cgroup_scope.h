/* A cgroup of the daemon's own, from the user's systemd. */
#pragma once

/* Returns 0 once the daemon has been moved into one that is delegated to it. */
int cgroup_scope_enter(void);

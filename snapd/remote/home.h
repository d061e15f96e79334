/*
 * The home and tmp areas may hold credentials, so a push leaves them out unless it is asked for
 * them.
 */
#pragma once

#include "snapd/remote/push_manifest.h"

/* Removes them from the manifest, and notes whether the run began with files in them. */
int home_leave_out(struct pool *pool, struct push_manifest *manifest);

/* Creates them for a pull that came without them. The caller holds the upkeep_lock. */
int home_recreate(struct pool *pool, struct push_manifest *manifest, struct error *error);

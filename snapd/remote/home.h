/* The home and tmp areas may hold credentials, and so stay behind unless they are asked for. */
#pragma once

#include "snapd/remote/push_manifest.h"

/* Takes them out of what is to be pushed, and notes whether a run began with something there. */
int home_withhold(struct pool *pool, struct push_manifest *manifest);

/* Gives what was pulled without them new ones. The caller holds the upkeep_lock. */
int home_supply(struct pool *pool, struct push_manifest *manifest, struct error *error);

/* The snapshots that are kept because a merge could start from them. */
#pragma once

#include "snapd/catalog/ancestry.h"

/*
 * Adds them to `held_by`, the map of a struct retention, and loads the ancestry of all that is
 * held. A pull from before `pulled_since` is not kept for the work that may follow it.
 */
int retention_hold_bases(struct store *store, json_int_t pulled_since, struct map *held_by,
                         struct ancestry *out);

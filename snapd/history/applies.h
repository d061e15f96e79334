/* The applies that an origin remembers. */
#pragma once

#include "snapd/history/step.h"

/* Appends the ids of the snapshots that an origin's record needs. Applies before `since` expire. */
int applies_list_held(const json_t *origin, json_int_t since, struct buf *out);

/* Makes `target` the current snapshot of a step that restores all of it. */
int rewind_target(struct step *step, const struct snapshot *target);

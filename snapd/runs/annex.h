/* The daemon's side of a tape's annex: the services of a run, and the replies that it got. */
#pragma once

#include "snapd/runs/plan.h"
#include "snapd/runs/run.h"

/* Fills in the annex from the run's record. For a replay, loads the replies if they are there. */
int annex_begin(const struct run *run, const struct plan *plan, struct error *error);

/* Stores a new recording's replies durably, and adds to the run's record. */
int annex_end(struct run *run);

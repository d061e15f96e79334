/* The services of one run: those of a test on a fork, and those that are recorded with it. */
#pragma once

#include "snapd/runs/stages.h"

/* For a run_request's `start_services`. The context is an up_request, whose workspace is ignored.
 */
int up_for_run(struct launch *launch);

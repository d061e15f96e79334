/* Logging what a run gets from outside, and giving it to a replay. */
#pragma once

#include "snapd/init/tracer/exact/exact.h"

/* Returns true if the call is on a socket that leads outside, and has been dealt with. */
bool outside_enter(struct exact *exact, struct task *task);

/* For a task that runs free and is before a call. What it gets from outside is not logged. */
void outside_pass_free(struct exact *exact, struct task *task);

/* The services that are recorded with a run. These do nothing if it has none. */
#pragma once

#include "snapd/init/tracer/exact/exact.h"

/* Waits until their processes exist. */
void services_begin(struct exact *exact, struct task *command);

void services_note_exit(struct exact *exact, pid_t pid, int status);

/* Returns the number of the action that is due, or 0. */
uint64_t services_choose(struct exact *exact);
void services_act(struct exact *exact, uint64_t number);

/* Whether turns go on after the command has ended. An action then ends the tracer. */
bool services_wind_down(const struct exact *exact);

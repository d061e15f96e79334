/* Carrying a run's streams between its sandbox and its client. */
#pragma once

#include "snapd/runs/run.h"

/* Supervises the run until its command has ended, and finishes it. `quiet` sends no output. */
int run_io_relay(struct run *run, int client, bool quiet, struct error *error);

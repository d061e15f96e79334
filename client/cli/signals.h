/*
 * Signals as descriptors. Each function blocks its signals and returns a signalfd for them, or -1.
 * One that our own caller ignores, as nohup does, stays ignored.
 */
#pragma once

#include <stdbool.h>

/* Those that are passed on to a run, which may have a terminal. */
int catch_signals_for_run(bool terminal);

/* Those that would end the process. */
int catch_interruptions(void);

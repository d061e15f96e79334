/* Starting runs again from their records, and waiting for those that are services. */
#pragma once

#include "snapd/runs/rerun.h"
#include "snapd/up/readiness.h"

/* run_restart(). If a service then fails to start, gives {"message", "hint", "log"}. */
int restart_and_wait(const struct caller *caller, const struct run_record *previous,
                     const struct cancellation *cancellation, json_int_t *number, json_t **failure);

/*
 * Starts them in their first order, and a service after what it depends on is ready. The caller
 * holds no lock. Adds {"previous", "run", "error"} to `rows` for each, and for a service its
 * "service", and the "log" if it failed.
 */
int restart_all(struct daemon *daemon, const struct reruns *reruns, json_t *rows);

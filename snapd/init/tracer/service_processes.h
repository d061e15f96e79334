/* The processes of the services that are recorded with a run. */
#pragma once

#include "snapd/init/protocol/annex.h"

#include <signal.h>

#define RELEASE_SIGNAL SIGUSR1

/*
 * For the command's process, just before its exec, with its streams and variables in place. Returns
 * when the services are ready. If one fails, it says so and exits.
 */
void service_processes_start(struct annex *annex);

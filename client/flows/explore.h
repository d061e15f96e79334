/*
 * Trying candidates side by side, each in a fork. This uses libsnapfs alone: it prints nothing and
 * handles no signal, so any client can run it, on any thread.
 */
#pragma once

#include "client/flows/exploration.h"

/*
 * Returns 0 with the result that docs/landing.md describes, or -1 with an {"error"} object or NULL.
 */
int explore(const struct exploration *given, json_t **answer);

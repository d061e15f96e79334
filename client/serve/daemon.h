/* Asking the daemon, with its failures as errnos. */
#pragma once

#include "client/flows/daemon_call.h"

/* Turns the daemon's refusal into an errno and a message. */
int daemon_failure(const json_t *answer, struct error *error);

/* A request without streams. It takes over `request`; `result` may be NULL. */
int daemon_ask(json_t *request, json_t **result, struct error *error);

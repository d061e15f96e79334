/* replay, and what run says of recordings. */
#pragma once

#include "client/cli/show.h"

int request_replay(const struct invocation *invocation, json_t **answer);
result_shower show_replay;
int status_of_replay(const json_t *result);

/* For `run`. Attempts that run side by side get no terminal. */
int request_run(const struct invocation *invocation, json_t **answer);
void show_recording(const json_t *run);

/* replay, and what run says of recordings. */
#pragma once

#include "client/cli/show.h"

performer request_replay;
result_shower show_replay;
int status_of_replay(const json_t *result);

/* For `run`. Attempts that run side by side get no terminal. */
performer request_run;
void show_recording(const json_t *run);

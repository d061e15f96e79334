/* An agent's tool calls as steps for undo, in a mounted workspace or in a tracked directory. */
#pragma once

#include "client/flows/daemon_call.h"

/* Takes the event before or after a call. `answer` stays as it is if the call concerns neither. */
int tool_call_note(const json_t *event, json_t **answer);

/* Saying on standard error which secrets a push left out, and how to supply them. */
#pragma once

#include "client/proto/json.h"

void show_left_out_of_push(const json_t *result);

/* For a replay of `run`, or else for work in `workspace`. */
void show_to_supply(const json_t *left_out, const char *run, const char *workspace);

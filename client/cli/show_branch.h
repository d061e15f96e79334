#pragma once

#include "client/cli/show.h"

/* The result of apply --branch. */
void show_branch(const json_t *result, const json_t *request);

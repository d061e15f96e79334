/* Reading what the catalog keeps of a run. */
#pragma once

#include "snapd/catalog/names.h"

/* Reads `r17` or `17`, and gives that run's record. */
int run_lookup(const struct caller *caller, const char *id, json_int_t *number, json_t **record);

/* Describes a run in brief, by its record. */
int run_describe(json_int_t number, const json_t *record, json_t **out);

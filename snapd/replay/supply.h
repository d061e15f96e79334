/* Giving a pulled run's replay what its push left out. */
#pragma once

#include "snapd/catalog/run_record.h"

/*
 * Adds the variables in `settings` to a run's record, which is still masked, and to `secrets`. A
 * remote chose which are missing, so none is read from the caller's environment unless `settings`
 * names it.
 */
int supply_variables(const struct caller *caller, const struct strings *settings,
                     struct run_record *record, struct strings *secrets);

/* The entries of the record's `left_out` that a replay from `start` lacks. */
int supply_list_missing(const struct run_record *record, const struct tree *recorded,
                        const struct tree *start, json_t **out);

/* Whether the push left out a file, or a part of it. `name` is its path as users write it. */
bool supply_is_left_out(const struct run_record *record, const char *name);

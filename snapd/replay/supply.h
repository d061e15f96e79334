/* Giving a pulled run's replay what its push left out. */
#pragma once

#include "snapd/runs/rerun.h"

/*
 * Adds the variables that `settings` gives or names to a run's record, which is still concealed,
 * and to `secrets`. A remote chose their names, so none is taken from the caller unasked.
 */
int supply_variables(const struct caller *caller, const json_t *settings, json_t *record,
                     struct strings *secrets);

/* The entries of the record's `left_out` that a replay from `start` lacks. */
int supply_list_missing(const json_t *record, const struct tree *recorded, const struct tree *start,
                        json_t **out);

/* Whether the push left out a file, or a part of it. `name` is its path as users write it. */
bool supply_is_left_out(const json_t *record, const char *name);

/* Noticing that the host's part of a sandbox has changed, at a cost that every run can pay. */
#pragma once

#include "snapd/runs/plan.h"

/* Gives an array with a string for each place that is looked at: a hash, a space and its path. */
json_t *fingerprint_take(const struct plan *plan);

/* Gives the paths whose strings are in only one of the two. */
json_t *fingerprint_compare(const json_t *old, const json_t *new);

/* The counts of standing.h, quick enough for every row of `ls` and for every run. */
#pragma once

#include "snapd/status/standing.h"

/* Both need the removal_lock. */
int count_unapplied(struct standing *standing, struct origin *origin, json_int_t *out);
int count_behind(const struct workspace_record *record, struct origin *origin, json_int_t *out);

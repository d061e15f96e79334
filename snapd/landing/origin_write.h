/* What apply, restore and undo share when they write to an origin. */
#pragma once

#include "snapd/landing/origin.h"

/*
 * Calls `attempt`, which scans the origin and writes to it. If that returns -ESTALE, a file changed
 * after the scan: it is called again a few times, and then the result is -EBUSY. It returns 1 to be
 * called again without using up one of those times.
 */
int origin_write_retrying(struct origin *origin, int (*attempt)(void *context), void *context);

/* Removes the staged files of earlier writes, and stages those of this one. */
int origin_stage(const struct origin *origin, struct host_write *write);

/* Gives the failure of a write its message, and returns the same result. */
int origin_explain_write(const struct origin *origin, const struct host_write *write, int result);

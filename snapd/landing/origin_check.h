/* Whether a scanned origin is still what a workspace was made from. */
#pragma once

#include "snapd/landing/origin.h"

/*
 * These give -ENOTEMPTY, with the cause, if it is not. `then` is an earlier state of the origin,
 * and nothing is checked if it is gone.
 */

/* Refuses a directory that has been emptied or replaced since `base`. */
int origin_check_present(const struct origin *origin, struct id then,
                         const struct tree_state *base);

/* `when` says when it was on the other branch, as in "when ws was imported". */
int origin_check_branch(const struct origin *origin, struct id then, const char *when,
                        const char *cure);

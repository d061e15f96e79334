/* Taking the secrets out of what is to be pushed, and saying what is gone. */
#pragma once

#include "snapd/remote/masked_logs.h"
#include "snapd/remote/parcel.h"

/*
 * Replaces the parcel's snapshots with ones that have neither credentials nor overwritten bytes,
 * which new `volumes` keep. For a run, takes the values that `--env NAME` passed on out of its
 * record, and adds to `masking` what its input and output must not show.
 */
int left_out_take(struct engine *engine, struct parcel *parcel, struct volume *volumes[TREE_LOGS],
                  struct masking *masking);

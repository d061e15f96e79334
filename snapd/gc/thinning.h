/* Which steps of an origin's history stay. */
#pragma once

#include "snapd/workspace/journal.h"

struct thinning {
    int64_t keep_for;
    int64_t now; /* 0 to count ages up to the last step, so that an idle history stays as it is */
};

/* Lists the steps in order, as journal_list() does. */
int thinning_list(struct daemon *daemon, struct journal history, struct thinning thinning,
                  struct journal_steps *out);

/* Sets `recent` in each. `emptied` has a flag for each: the directory held no project after it. */
void thinning_choose(struct journal_steps *steps, const bool *emptied, struct thinning thinning);

/* Whether two runs came out the same, and if not, where they part. */
#pragma once

#include "snapd/workspace/refs.h"

/* A run that has ended. */
struct take {
    json_int_t number;
    json_t *record;
    struct opened_ref before, after;
};

#define AUTO_TAKE AUTO(take_close)

/* Opens the snapshots of a take whose number is set. */
int take_open(const struct caller *caller, struct take *take);
void take_close(struct take *take);

/* Gives the first difference, in output, ending or files; or JSON's null if there is none. */
int compare_takes(struct daemon *daemon, const struct take *recorded, const struct take *replayed,
                  const struct strings *secrets, json_t **out);

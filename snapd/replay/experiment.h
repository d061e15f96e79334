/* Finding out by experiment whether other files cure a failure. */
#pragma once

#include "snapd/replay/run_group.h"

enum side {
    SIDE_OLD,
    SIDE_NEW,
    SIDES
};

struct experiment {
    const struct caller *callers[SIDES];
    const struct run_request *requests[SIDES]; /* they are recorded with other seeds */
    json_int_t limit;                          /* of attempts on each side */
    json_int_t attempts, failures[SIDES];
    json_int_t failed_run; /* on the new files, or 0 */
    const char *doubt;     /* why the counts cannot show a fix, or NULL */
};

/* `group` is empty, and has the input. The first attempts take `seed`, if it is set. */
int experiment_run(struct run_group *group, struct optional_number seed,
                   struct experiment *experiment);

bool experiment_shows_fix(const struct experiment *experiment);

/* Adds the counts and the verdict to a replay's result. */
int experiment_report(const struct experiment *experiment, json_t *result);

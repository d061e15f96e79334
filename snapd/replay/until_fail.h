/* run --until-fail. */
#pragma once

#include "snapd/runs/run.h"

struct until_fail_result {
    json_int_t run;  /* the attempt that failed, or else the last to pass */
    json_int_t seed; /* of that attempt */
    json_int_t attempts;
    bool failed;
    bool could_not_start; /* its command, or one of its services */
};

/* Records up to `limit` attempts, each on a fork of one snapshot, with the input of `client`. */
int run_until_fail(const struct caller *caller, const struct run_request *request, json_int_t limit,
                   int client, struct until_fail_result *out);

/* Whether two runs had the same result, and if not, where they first differ. */
#pragma once

#include "snapd/catalog/run_record.h"
#include "snapd/workspace/refs.h"

struct finished_run {
    struct run_record record;
    struct opened_ref before, after;
};

/* Opens the snapshots of one whose record is loaded. */
int finished_run_open(const struct caller *caller, struct finished_run *run);
void finished_run_close(struct finished_run *run);

/* Describes the first difference in output, exit or files. That is JSON's null if there is none. */
int compare_runs(struct daemon *daemon, const struct finished_run *recorded,
                 const struct finished_run *replayed, const struct strings *secrets, json_t **out);

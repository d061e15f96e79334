/* A run's transcript and recording travel as the files of a tree. */
#pragma once

#include "snapd/remote/masked_logs.h"

/* `volume` is new, and has no head. Masking may change the run's record. */
int logs_to_tree(const struct caller *caller, struct run_record *record,
                 const struct masking *masking, struct volume *volume, struct tree_state *out);

/* Refuses logs that no run could have written, or that would take over half of the free space. */
int logs_check(const struct daemon *daemon, const struct tree_state *state, struct error *error);

/* Writes them durably as the logs of a run that has none yet. The caller holds the upkeep_lock. */
int logs_from_tree(struct daemon *daemon, const struct tree_state *state, json_int_t run);

/* What the services that were recorded with a run have printed. It does not travel in a push. */
#pragma once

#include "snapd/runs/run.h"

/* For a live run. Frees the memory of all but the end of each one's output. */
void service_output_trim(const struct run *run);

/* For a run that has ended and still has its keeper. Keeps the end of each one's output. */
int service_output_store(const struct run *run);

/* Appends what was kept of one. */
int service_output_load(const struct caller *caller, const struct run_record *record,
                        const char *name, struct buf *out);

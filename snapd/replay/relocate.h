/* Repeating a run on a project that lies at another path, as a checkout of CI's project does. */
#pragma once

#include "snapd/catalog/run_record.h"

/* Makes the paths in a run's command, variables and directory lead into the project of `ref`. */
int relocate_run(const struct caller *caller, const char *ref, struct run_record *record);

/* Transfers side by side. They mostly wait, so their number does not follow that of the CPUs. */
#pragma once

#include "snapd/remote/remote.h"

typedef int worker_task(void *context, size_t index, struct error *error);

/* Calls `task` for each index below `count`. The first failure stops the rest, and is given. */
int worker_pool_run(struct remote *remote, size_t count, worker_task *task, void *context,
                    struct error *error);

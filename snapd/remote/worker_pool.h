/* Parallel transfers. They mostly wait, so their number does not depend on the CPUs. */
#pragma once

#include "snapd/remote/remote.h"

typedef int worker_task(void *context, size_t index, struct error *error);

/* Calls `task` for each index below `count`. The first failure stops the rest, and is returned. */
int worker_pool_run(struct remote *remote, size_t count, worker_task *task, void *context,
                    struct error *error);

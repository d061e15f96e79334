/* Answering a run's calls for a user or cgroup namespace. */
#pragma once

#include "snapd/sandbox/trapped_call.h"

/* Returns whether the call was refused for want of --nested. */
bool nesting_answer(const struct trapped_call *call, bool nested);

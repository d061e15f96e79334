/* What the journal keeps of an exploration, whose forks are mostly gone when it ends. */
#pragma once

#include "client/flows/exploration.h"

/* Adds the result to the journal of the forks' parent, or if that is gone, of the winner. */
void explore_summary_save(const struct exploration *exploration, const json_t *result);

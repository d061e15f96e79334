/* Where the commits of submodules come from in a workspace, and go to on the host. */
#pragma once

#include "snapd/landing/delivery.h"

/* Adds to a list of struct delivery one for each submodule that a prepared one's commits change. */
int submodules_plan(const struct delivery *parent, struct buf *out);

void deliveries_free(struct buf *deliveries);

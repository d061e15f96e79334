/* Where the commits of submodules come from in a workspace, and go to on the host. */
#pragma once

#include "snapd/landing/delivery.h"

/* Adds a delivery for each submodule that a prepared one's commits change. */
int submodules_plan(const struct delivery *parent, struct deliveries *out);

void deliveries_free(struct deliveries *deliveries);

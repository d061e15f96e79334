/* The part of a run's plan that decides which hosts it may reach. */
#pragma once

#include "snapd/runs/plan.h"

/* Shows the run its name server, if it has --allow. Comes after its other mounts were chosen. */
int plan_name_server(struct plan *plan, const struct tree *tree);

/* Fills in `plan->allowed`. `variables` are those of the user who started the run. */
int plan_allowed_hosts(const struct caller *caller, char *const *variables, struct plan *plan);

/*
 * A replay needs the very environment that was recorded, as its size moves the stack, and a plan
 * made later or elsewhere finds other toolchains. So a recorded run keeps the names of its
 * variables, and the values that its toolchains gave, where those can hold no secret.
 */
#pragma once

#include "snapd/runs/plan.h"

/* Lists each variable as NAME or NAME=VALUE. */
int recorded_variables_list(const struct plan *plan, struct strings *out);

/* Leaves in the plan the variables of such a list, with its values where it has them. */
int recorded_variables_apply(const struct strings *recorded, struct plan *plan);

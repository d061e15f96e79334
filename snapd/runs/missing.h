/* What a failed run seems to have lacked of the host's devices and settings. */
#pragma once

#include "snapd/runs/run.h"

/* Adds the options that would grant it, as "--device /dev/kvm". */
int missing_list_options(const struct run *run, struct strings *out);

/* If it seems to have failed for having an image's one user: why it had no more. Else NULL. */
int missing_explain_users(const struct run *run, char **out);

/* What a failed run seems to have lacked of the host's devices and settings. */
#pragma once

#include "snapd/runs/run.h"

/* Adds the options that would grant it, as "--device /dev/kvm". */
int missing_list_options(const struct run *run, struct strings *out);

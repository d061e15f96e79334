/* What can be told without privileges about the machine's AppArmor. */
#pragma once

#include <stdbool.h>

/* Whether AppArmor is on, and has a profile in a file of this name that is not disabled. */
bool apparmor_has_profile(const char *name);

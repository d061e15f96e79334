#pragma once

#include "snapd/core/daemon.h"

/* Tries the store, a mount and a sandbox for real. Gives {"ok", "checks", "limits"}. */
int doctor_examine(const struct caller *caller, json_t **out);

/* Gives {"paths", "variables", "net", "allow"}: all that a run sees. `workspace` may be NULL. */
int doctor_describe_sandbox(const struct caller *caller, const char *workspace, json_t **out);

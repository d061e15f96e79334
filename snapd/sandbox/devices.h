/* The host's devices that --device passes to a run. */
#pragma once

#include "fs/base/buf.h"

/* Adds the device nodes that a path, a directory or a pattern names. */
int devices_find(const char *given, struct strings *nodes, struct error *error);

/* Whether --device could pass the node at this path, and no run has it otherwise. */
bool device_can_be_passed(const char *path);

/*
 * Which port of the host a service is published on. The workspace that `init` made gets the one
 * that the file names. A fork, or any workspace for `0:PORT`, is given one and keeps it.
 */
#pragma once

#include "snapd/project/project.h"

/* Appends a value for --publish. Needs the workspace's turn. */
int ports_choose(const struct caller *caller, const struct project *project,
                 const struct project_setting *setting, struct strings *publish);

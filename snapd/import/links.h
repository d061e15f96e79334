/* What a project that has just been imported needs of the host. */
#pragma once

#include "snapd/core/daemon.h"
#include "snapd/toolchains/outside.h"

/*
 * Notes the paths outside it, and gives its home what a run would carry there. `unseen` receives
 * those of the paths that a run would lack.
 */
int import_links(const struct caller *caller, struct volume *volume, const char *origin,
                 struct outside *outside, json_t **unseen);

/* A lineage as a remote keeps it: its end in a name's description, and the rest in shared files. */
#pragma once

#include "snapd/remote/lineage.h"
#include "snapd/remote/remote.h"

/* Adds its fields to a description, and sends the files that the remote lacks. */
int lineage_write(struct remote *remote, const struct lineage *lineage, json_t *description,
                  struct error *error);

/* What it gives is well formed, but its nodes may be in any order. */
int lineage_read(struct remote *remote, const json_t *description, struct lineage *out,
                 struct error *error);

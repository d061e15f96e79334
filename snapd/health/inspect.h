/* Reading the whole store, to measure it or to verify it. */
#pragma once

#include "snapd/core/daemon.h"

/* Gives {"logical", "stored", "reclaimable", "available", "workspaces"}. */
int inspect_usage(struct daemon *daemon, json_t **out);

/* Gives {"ok", "catalog_ok", "objects", "bytes", "damaged_objects", "damaged", "repaired"}. */
int inspect_damage(struct daemon *daemon, bool repair, json_t **out);

/* Gives what stats_describe() does, with the gauges and "fuse_requests". */
int inspect_activity(struct daemon *daemon, json_t **out);

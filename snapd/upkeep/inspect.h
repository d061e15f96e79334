/* Reading the whole store, to measure it or to verify it. */
#pragma once

#include "snapd/history/history.h"

/* Gives {"logical", "stored", "reclaimable", "available", "workspaces"}. */
int inspect_usage(struct history *history, json_t **out);

/* Gives {"ok", "catalog_ok", "objects", "bytes", "damaged_objects", "damaged", "repaired"}. */
int inspect_damage(struct history *history, bool repair, json_t **out);

/* Gives what stats_describe() does, with the gauges and "fuse_requests". */
int inspect_activity(struct history *history, json_t **out);

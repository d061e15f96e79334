/* Counts and latencies since the daemon started. Thread-safe. */
#pragma once

#include "client/proto/json.h"

struct stats *stats_new(void);
void stats_free(struct stats *stats);

int64_t stats_uptime(const struct stats *stats);

/* The names are borrowed for good. Times are in nanoseconds. */
void stats_note_request(struct stats *stats, const char *verb, int64_t time, bool failed);
void stats_note_run(struct stats *stats, const char *reason, int64_t time);

/* Gives "uptime_ms", "requests" by verb and "runs" by reason, each with its histogram. */
int stats_describe(struct stats *stats, json_t **out);

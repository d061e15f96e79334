/*
 * Snapshot records as they were last decoded. A merge base is found by reading every ancestor, and
 * most of that time would go in parsing. A record is known by its id and its whole text, so none is
 * ever out of date.
 */
#pragma once

#include "snapd/catalog/records.h"

bool snapshot_cache_find(struct id id, const char *text, size_t length, struct snapshot *out);
void snapshot_cache_add(const struct snapshot *snapshot, const char *text, size_t length);
void snapshot_cache_clear(void);

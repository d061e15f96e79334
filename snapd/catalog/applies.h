/* The finished applies that an origin remembers, so that each can be reverted. */
#pragma once

#include "snapd/catalog/records.h"

struct applied {
    struct id workspace, source; /* what was applied */
    struct id before, planned;   /* the scan that it started from, and what it made of that */
    struct id merge;             /* the origin's snapshot that has `source` as a parent */
    json_int_t time;
    struct phrase ref; /* as the user wrote it */
};

DEFINE_ARRAY(applies, struct applied);

struct applied applied_from_json(const json_t *json);
json_t *applied_json(const struct applied *applied);

/* Appends those of an origin's record that still have their snapshots, the oldest first. */
int applies_load(struct store *store, const json_t *origin, struct applies *out);

/* Replaces them in the record. */
int applies_put(json_t *origin, const struct applies *applies);

/*
 * Appends the ids of the snapshots that an origin's record needs. Applies before `since` expire,
 * but for the last one, and the last one of each workspace that exists.
 */
int applies_list_held(struct store *store, const json_t *origin, json_int_t since, struct ids *out);

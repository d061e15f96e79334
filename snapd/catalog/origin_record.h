/* The catalog's record of an origin: its last scan, and the applies that can be reverted. */
#pragma once

#include "snapd/catalog/records.h"

struct conflict_record {
    char *path, *kind;
};

DEFINE_ARRAY(conflict_records, struct conflict_record);
extern const struct schema conflict_record_schema;

enum unfinished {
    FINISHED,
    UNFINISHED_APPLY,
    UNFINISHED_REVERT,
};

struct apply_record {
    char *ref;                   /* as the user wrote it */
    struct id workspace, source; /* what was applied */
    struct id before, planned;   /* the scan that it started from, and its intended result */
    struct id merge;             /* the origin's snapshot that has `source` as a parent */
    json_int_t time;

    /* The rest is empty once it has finished. */
    enum unfinished unfinished;
    struct scope scope;
    struct id rules;
    struct id reached; /* the snapshot of what it had written when it stopped, if that is known */
    struct conflict_records conflicts;
};

DEFINE_ARRAY(applies, struct apply_record);
extern const struct schema apply_record_schema;
DEFINE_RELEASE(apply_record_release, apply_record, apply_record_schema)

void applies_remove(struct applies *applies, size_t index);

/* A restore or undo of the directory that has begun to write, and has not ended. */
struct rewind_record {
    struct id before, planned;
    enum step_kind kind;
    char *command; /* that finishes it */
};

struct origin_record {
    struct id tip;      /* the snapshot of the directory as it was last scanned or written */
    json_int_t scanned; /* when the last scan began */
    struct strings excludes;
    struct applies applies;    /* the finished ones, oldest first */
    bool reverted;             /* a revert has followed the last apply */
    struct apply_record apply; /* the unfinished one, if any */
    struct rewind_record rewind;
    bool tracked;        /* the daemon checkpoints it */
    struct id edit_from; /* the tip when an agent's tool call last began or ended */
};

extern const struct schema origin_record_schema;

#define AUTO_ORIGIN_RECORD AUTO(origin_record_release)
DEFINE_RELEASE(origin_record_release, origin_record, origin_record_schema)

/*
 * Loads the origin of the workspace that `init` made. Applies whose snapshots have been removed can
 * be neither finished nor reverted, and are left out.
 */
int origin_record_load(struct store *store, struct id root, struct origin_record *out);

/* Appends an apply to the finished ones. */
int origin_record_add_apply(struct origin_record *origin, const struct apply_record *apply);

/*
 * Appends the ids of the snapshots that the record needs; some may be empty. Applies before `since`
 * expire, except the last one, and the last one of each workspace that exists.
 */
int origin_record_list_snapshots(struct store *store, const struct origin_record *origin,
                                 json_int_t since, struct ids *out);

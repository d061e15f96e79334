/* Starting a run again from its record: `restart`, and `--restart` of a restore or an undo. */
#pragma once

#include "snapd/runs/run.h"

/* Stops the run if it is live, and gives a new, detached one like it. */
int revival_restart(const struct caller *caller, const char *id, json_int_t *previous,
                    json_int_t *number);

/* What it takes to start a run again. It may hold secrets. */
struct revival {
    json_int_t number;
    json_t *record; /* with its secrets revealed */
    struct buf secrets;
};

/* Adds the variables that the run's caller had, as far as they shaped it. */
int revival_environment(const struct revival *revival, struct buf *out);
void revival_release(struct revival *revival);

/* The lists are arrays of struct revival. */
#define AUTO_REVIVALS AUTO(revivals_free)
void revivals_free(struct buf *revivals);

/* Notes the detached runs of a workspace that is locked. */
int revivals_note(const struct workspace *workspace, struct buf *out);

/*
 * Starts them, oldest first, holding no lock. Adds {"previous", "run", "error"} to `rows` for each.
 */
int revivals_start(struct history *history, const struct buf *revivals, json_t *rows);

/* Making the user's directory an earlier state of itself. */
#pragma once

#include "fs/transfer/write.h"
#include "snapd/landing/origin.h"

struct rewind {
    struct origin *origin; /* open, and not scanned */
    struct progress *progress;
    /*
     * Turns a tree that is as the tip into what the directory is to be, and fills in what follows.
     * It runs under the removal_lock, and may be called more than once.
     */
    volume_editor *plan;
    struct journal_entry step;
    struct buf command; /* that would finish it */
    bool is_whole;

    /* Afterwards. */
    struct id previous;
    json_int_t changed; /* files */
};

/* The plan's context is the rewind. Returns -EINPROGRESS if it stopped after changing files. */
int rewind_perform(struct rewind *rewind);

/*
 * Returns the result of the workspace's half of a restore or undo. If that is a failure, and the
 * directory has changed already, the message says so.
 */
int rewind_explain_half(const struct rewind *rewind, int result);

/*
 * Adds "origin": {"path", "snapshot", "previous", "changed", "unreadable"} to a result. If there is
 * none yet, makes one whose own fields are about the directory too.
 */
int rewind_describe(const struct rewind *rewind, json_t **result);

/* rewind_changes.c: fills in the changes of a write. `paths` backs them. */
int rewind_list_changes(const struct origin *origin, struct host_write *write,
                        struct strings *paths);

/* Trials that run side by side. Workers take them in the order in which they were added. */
#pragma once

#include "client/flows/trial.h"

struct trials {
    const struct exploration *exploration;
    ARRAY(struct trial) each; /* grows only while no worker runs */
    atomic_size_t next, working;
    atomic_bool cancelled;
    int idle; /* an eventfd, for when the last worker is done */
    bool interrupted;
    struct mutex lock;
    json_t *rows;    /* lock; one for each trial */
    json_t *problem; /* lock; an {"error"} object that ended them all */
};

void trials_release(struct trials *trials);

/* Refuses settings with which no trial could run. */
int trials_check(const struct exploration *exploration, json_t **answer);

/* `trial` says what to try, and has the start of its row, whose reference is taken over. */
int trials_add(struct trials *trials, struct trial trial);

/* Runs those that have not run yet. Returns 0, also if interrupted, or -1 with an error. */
int trials_run(struct trials *trials, json_t **answer);

/* A copy of the rows as they are now. */
json_t *trials_rows(struct trials *trials);

/* Fills in `test` and `protect` from the project file of a ref. They borrow from `file`. */
int trials_take_defaults(struct exploration *exploration, const char *ref, json_t **file,
                         json_t **answer);

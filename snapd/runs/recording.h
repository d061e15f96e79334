/* The daemon's side of a run that is recorded or replayed: its tape, and its files' stamps. */
#pragma once

#include "snapd/core/daemon.h"
#include "snapd/runs/inode_log.h"

struct recording {
    int tape;
    json_int_t seed;
    bool replaying;
    int64_t began; /* the recorded run's time of day */
    struct inode_log inode_log;
};

void recording_free(struct recording *recording);
DEFINE_CLEANUP(struct recording, recording_free)

/* `seed` is an integer, or NULL for a new one. */
int recording_new(const json_t *seed, struct recording **out, struct error *error);

/* Gives a run's recording, ready to be replayed. It is untrusted. */
int recording_load(const struct daemon *daemon, json_int_t run, bool other_files,
                   struct recording **out, struct error *error);

/* Comes just before the command is started. */
int recording_begin(struct recording *recording, struct volume *volume);

/* Comes when it has ended. Stores a new recording durably, and adds to the run's account of it. */
int recording_end(struct recording *recording, const struct daemon *daemon, json_int_t run,
                  json_t *summary);

/* The daemon's side of a run that is recorded or replayed: its tape, and its inode log. */
#pragma once

#include "snapd/catalog/run_record.h"
#include "snapd/runs/inode_log.h"

struct recording {
    int tape;
    json_int_t seed;
    bool replaying;
    bool exact;    /* its threads take turns */
    int64_t began; /* the recorded run's time of day */
    unsigned told; /* a bit for each gap that the client knows of */
    struct inode_log inode_log;
};

void recording_free(struct recording *recording);
DEFINE_CLEANUP(struct recording, recording_free)

/* Whether a run with these options is traced, to be recorded or replayed. */
bool recording_is_wanted(const struct run_options *options);
void recording_clear_options(struct run_options *options);

enum recording_kind {
    RECORD_PARALLEL,
    RECORD_EXACT,
    RECORD_CHAOS
};

/* If `seed` is not set, a random one is used. */
int recording_new(struct optional_number seed, enum recording_kind kind, struct recording **out,
                  struct error *error);

/* Gives a run's recording, ready to be replayed. It is untrusted. */
int recording_load(const struct daemon *daemon, json_int_t run, bool other_files,
                   struct recording **out, struct error *error);

/* Chooses the program that gdb debugs, or with "" the one that failed. `recording` may be NULL. */
int recording_prepare_for_gdb(const struct recording *recording, json_int_t run,
                              const char *program, struct error *error);

/* Call it just before the command starts. */
int recording_begin(struct recording *recording, struct volume *volume);

/* Names, once, something that the live run has failed to control; or returns NULL. */
const char *recording_next_gap(struct recording *recording);

/* Call it when the command has ended. Stores a new recording durably, and fills in `summary`. */
int recording_end(struct recording *recording, const struct daemon *daemon, json_int_t run,
                  struct run_recording *summary);

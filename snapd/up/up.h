/* `up` and `down`: the setup and the services of a workspace's project file. */
#pragma once

#include "snapd/up/readiness.h"

struct up_request {
    const char *workspace;
    char *const *services;             /* with what they depend on; with none, all */
    const struct run_options *options; /* over the file's and the workspace's own */
    char *const *environment;          /* for up_for_test(), in place of the run's; or NULL */
    int client; /* for up_for_test(): the socket of one who may interrupt it, or 0 */
    bool forces_setup, only_setup;

    bool may_lack_file;
    bool only_if_recorded; /* for up_for_run(): they are not started beside the run */

    /* Nothing is published, no service has a timeout, and there need not be a file. */
    bool for_test;

    /* Each of these may be NULL. */
    const struct cancellation *cancellation;
    void (*tell)(void *context, const char *text); /* what is going on */
    transcript_reader *show;                       /* the setup's output */
    void *context;
};

/*
 * Gives {"workspace", "services", "started", "setup", "before", "notices", "failure"}. A setup or
 * a service that fails is a result, whose failure has "name", "run", "message", "hint" and "log".
 */
int up(const struct caller *caller, const struct up_request *request, json_t **out);

/* up() before a run, for which a failure is an error. The request's workspace is ignored. */
int up_for_test(const struct caller *caller, const char *fork, const struct up_request *given);

/* down.c: stops the named services or all, each before what it depends on. Adds "stopped". */
int down(const struct caller *caller, const char *workspace, char *const *names,
         const struct cancellation *cancellation, json_t **out);

/* The same for a caller that has the turn. Appends their names. `names` may be NULL. */
int down_in_turn(struct daemon *daemon, struct id id, const struct strings *names,
                 struct strings *stopped);

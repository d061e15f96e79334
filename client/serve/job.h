/*
 * A job is a request to the daemon that has streams. A thread carries it out, and its input and
 * output are the two directions of one socket, which ends when the request does.
 */
#pragma once

#include "client/serve/http.h"

#include <stdatomic.h>

struct job {
    int socket;
    struct buf received; /* output that its owner has yet to use */

    /* The thread's own, until `socket` has ended. */
    int theirs, cancel;
    json_t *request, *answer;
    int result;
    struct buf errors;
    atomic_int references;
};

/* Takes over `request`. */
int job_start(json_t *request, struct job **out);

/* Adds to `received`. Returns 1, 0 at the end of the output, or -ETIMEDOUT; -1 is no timeout. */
int job_receive(struct job *job, const struct request *client, int timeout_ms);

/* After the end of the output: 0 if the request succeeded, and a command exited with 0. */
int job_result(const struct job *job, struct error *error);

/* Any thread may end a job early. Closing it does so too. */
void job_cancel(const struct job *job);
void job_close(struct job *job);
DEFINE_CLEANUP(struct job, job_close)
#define AUTO_JOB AUTO(job_closep)

/* Makes the job a request's state. */
void job_give(struct job *job, struct request *request);

/*
 * Runs that outlive their clients. A thread of the run's own supervises it. The thread that serves
 * a client lends it the client's socket, and waits to get that back.
 */
#pragma once

#include "snapd/runs/run.h"

/* One client's connection to a run. It belongs to the thread that serves the client. */
struct attachment {
    struct run_client client;
    struct terminal terminal; /* the client's */
    bool is_over;             /* the workspace's lock */
    struct buf unsent;        /* frames that the client has yet to get */
};

/* Returns when the run has ended and that is durable, or when the client has been detached. */
int run_attach(const struct caller *caller, const struct run_record *record,
               struct run_client client, struct terminal terminal);

/* The same for the client that has just started the run. It is attached before any output is read.
 */
int run_detach_attached(struct run *run, struct run_client client, struct terminal terminal);

/* For the supervising thread. The first gives NULL if nobody waits; after the `last`, nobody can.
 */
struct attachment *attachment_take(struct run *run, bool last);
void attachment_end(struct run *run, struct attachment *attachment);

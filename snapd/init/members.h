/* The processes of one run, among those that a keeper sees. */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

struct members {
    int user_namespace; /* or -1 while it is not known */
    bool nested;        /* some may be in namespaces below that */
    pid_t witness;      /* one that was last seen to be a member, or 0 */
};

typedef void member_visitor(void *context, pid_t pid);

/* Returns whether there may be any. */
bool members_each(const struct members *members, member_visitor *visit, void *context);

/* The same question alone. While the last one that was found lives, it lists no processes. */
bool members_remain(struct members *members);

/* Sends each a signal. Returns whether there may be any. */
bool members_signal(const struct members *members, int signal);

/*
 * Signals the tracer of a command, if it has one. A recording must hear of a stop before its
 * processes do, or it would log their reactions, which no replay can repeat.
 */
void members_signal_tracer(pid_t command, int signal);

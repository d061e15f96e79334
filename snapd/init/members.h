/* The processes of one run, among those that a keeper sees. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

struct members {
    int user_namespace; /* or -1 while it is not known */
    bool nested;        /* some may be in namespaces below that */
    pid_t witness;      /* one that was last seen to be a member, or 0 */
};

/* Returns the inode number of the run's user namespace, or 0. */
uint64_t members_namespace(const struct members *members);

/* `run` is the index of the process's namespace. */
typedef void member_visitor(void *context, size_t run, pid_t pid);

/* Lists the processes once, and visits those in or below `namespaces`. */
void members_list(const uint64_t *namespaces, size_t count, member_visitor *visit, void *context);

/* Returns whether there may be any. While the last one found lives, it lists no processes. */
bool members_remain(struct members *members);

/* Sends each a signal. Returns whether there may be any. */
bool members_signal(const struct members *members, int signal);

/*
 * Signals the tracer of a command, if it has one. A recording must hear of a stop before its
 * processes do, or it would log their reactions, which no replay can repeat.
 */
void members_signal_tracer(pid_t command, int signal);

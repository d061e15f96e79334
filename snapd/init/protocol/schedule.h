/*
 * What an exact recording has besides the rest of its tape. It follows the header, and is stored:
 * docs/format.md describes it. This header is also compiled into the vDSO.
 */
#pragma once

#include "snapd/init/protocol/tape.h"

#define EXACT_TAPE_MAGIC UINT64_C(0x3265706174736673) /* "sfstape2" */

/* Where a thread stands when its turn comes. An event is one of these and a detail. */
enum stop_kind {
    STOP_CALL,      /* before the system call of that number */
    STOP_RETURN,    /* after it */
    STOP_SIGNAL,    /* before that signal is delivered */
    STOP_TRACE,     /* at that event of ptrace's: a fork, an exec, a start or a job-control stop */
    STOP_PREEMPTED, /* between two instructions */
    STOP_RESULT,    /* these three only describe a divergence; the detail is a call's result */
    STOP_BLOCKED,
    STOP_GONE,
    STOP_KINDS
};

/* The detail of STOP_PREEMPTED. */
enum {
    PREEMPTED_ANYWHERE,
    PREEMPTED_AFTER_CHILD,
    PREEMPTED_AT_LOCK
};

static inline int64_t stop_event(enum stop_kind kind, int64_t detail)
{
    return (int64_t)((uint64_t)detail * STOP_KINDS + kind);
}

struct schedule_event {
    uint64_t step; /* counted from 1; 0 if there is no event */
    int64_t event;
    int32_t pid, thread;
    char name[16]; /* of the program; may lack a NUL */
};

enum {
    SWITCHES_KEPT = 16,
    READINGS_KEPT = 2048,
    SHORTCUTS_KEPT = 256,
    STATUS_WORDS = 18,
};

/* A process, from the time when it had executed so many programs. */
struct culprit {
    int32_t pid;
    uint32_t programs;
};

struct tape_schedule {
    tape_offset journal; /* its first chunk */
    uint32_t cpu;        /* which of those that the run may use it is kept on, modulo their count */
    uint32_t chaos;
    uint32_t switch_count;
    struct schedule_event switches[SWITCHES_KEPT]; /* a ring of where threads lost their turn */
    struct schedule_event divergence;              /* what a replay first did otherwise */
    int64_t expected;                              /* the recorded event in its place */
    struct culprit culprit;                        /* in which the failure began */
    char debugged[16]; /* in a replay, the program that gdb takes in its place; may lack a NUL */
};

_Static_assert(sizeof(struct tape_schedule) == 728, "the layout is stored");

/* The readings of the clock in one turn. It is working state, which follows the schedule. */
struct tape_readings {
    uint32_t used, limit;
    uint32_t live;           /* the vDSO takes them from the kernel */
    uint8_t is_kept[TRACKS]; /* by clock */
    int64_t offsets[TRACKS]; /* of each clock from them */
    int64_t times[READINGS_KEPT][2];
};

/* What a stat() of a shortcut said. */
struct kept_status {
    int64_t result, recorded_result;
    uint64_t given; /* how many of the words a replay puts in place of the real ones */
    uint64_t words[STATUS_WORDS];
};

/* The shortcuts of one turn, which tracer/shortcut.h explains. It is working state too. */
struct tape_shortcuts {
    volatile uint32_t used, limit;
    volatile uint32_t busy; /* the task is taking one */
    uint32_t live;          /* it is not a replay's */
    uint32_t stop_after;    /* so many, unless it is 0 */
    uint32_t refused;       /* a bit for each rule */
    uint32_t workspace;     /* its device's minor number */
    uint32_t statuses_used;
    uint64_t futexes; /* a bit for each on which a task waits */
    uint64_t scratch[32];
    struct kept_status statuses[SHORTCUTS_KEPT];
};

#define READINGS_START (TAPE_START + sizeof(struct tape_schedule))
#define SHORTCUTS_START (READINGS_START + sizeof(struct tape_readings))
#define EXACT_TAPE_START (SHORTCUTS_START + sizeof(struct tape_shortcuts))

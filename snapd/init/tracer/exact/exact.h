/* The parts of the exact recorder. turns.c explains the whole. */
#pragma once

#include "fs/base/clock.h"
#include "fs/base/phrase.h"
#include "snapd/init/protocol/schedule.h"
#include "snapd/init/tracer/internal.h"

#include <sched.h>
#include <signal.h>

#define NEVER INT64_MAX
#define TICK MILLISECOND
#define EAGER_TURNS 64        /* that chaos cuts short, whatever the samples cost */
#define PATIENCE (5 * SECOND) /* of a replay, for what the recording says is about to happen */

/* What a call that a signal interrupted returns inside the kernel, from the first to the last. */
enum {
    RESTART_CALL = -512,
    RESTART_UNLESS_HANDLED = -514,
    RESTART_BLOCK = -516,
};

static inline bool is_interrupted(int64_t result)
{
    return result == -EINTR || (result <= RESTART_CALL && result >= RESTART_BLOCK);
}

struct exact;
struct task;
struct mark;
struct moved_site;

/* Acts on a task that is stopped at a system call, whose registers are in its tracee's `regs`. */
typedef void task_handler(struct exact *exact, struct task *task);

enum task_state {
    TASK_STOPPED, /* at `status`, until its turn */
    TASK_RUNNING,
    TASK_BLOCKED, /* in the kernel, which stops it before it runs an instruction */
    TASK_FREE,    /* it cannot be controlled, and runs beside the others */
    TASK_GONE,
};

/* What may have woken tasks since they were last settled. Each includes those before it. */
enum stir {
    STIR_NONE,
    STIR_FILES,
    STIR_ALL
};

/* A thread, as the scheduler sees it. */
struct task {
    struct tracee *tracee;
    pid_t pid, group;
    uint32_t number;      /* in order of creation, from 1 */
    uint32_t image;       /* the exec that its code comes from */
    uint64_t kernel_vdso; /* where that was */
    enum task_state state;
    int status;
    int stat_file;
    bool preempted;     /* and `status` means nothing */
    bool at_lock;       /* is where it was preempted */
    bool exiting;       /* it has called exit() */
    pid_t vfork_child;  /* that it waits for */
    cpu_set_t cpus;     /* that it is told it may use */
    int64_t due, held;  /* when it should have its turn, and when it may */
    int64_t lag;        /* by how much it is due later than others */
    int64_t oversleep;  /* by how much its timeouts are late */
    int64_t blocked_at; /* on the run's clock */

    /* For the call that it is in. */
    task_handler *on_return;
    bool blocks;      /* others go on while it sleeps */
    bool sleeps;      /* no file can wake it */
    bool given;       /* a replay takes its result from the journal */
    bool expired;     /* its deadline has come */
    int output;       /* it writes to that standard file of the run, or 0 */
    bool restarts;    /* it is the last call again, and keeps that one's deadline */
    uint64_t futex;   /* the address that it waits on, or 0 */
    int64_t deadline; /* on the run's clock, or NEVER */
};

enum timer_kind {
    TIMER_ALARM,
    TIMER_POSIX,
    TIMER_FILE
};

struct timer {
    enum timer_kind kind;
    pid_t group;
    int id, clock;
    int fd; /* by which `group` last held a timerfd */
    struct sigevent event;
    int64_t deadline, interval;
    uint64_t unread; /* expirations that a timerfd holds, or that no signal has told of */
};

/* Each entry of the journal starts with one of these and a number. */
enum entry_kind {
    ENTRY_TURN,    /* of that task; its event follows, and then what it was told */
    ENTRY_TIMEOUT, /* the same, for a task whose deadline has come */
    ENTRY_TIMER,   /* that timer fires */
    ENTRY_MARK,    /* the turn ended at the mark that follows, after so many microseconds */
    ENTRY_IDLE, /* all tasks waited, or the number is an action of services.c; the time follows */
    ENTRY_STOP, /* the run was told to stop, and the journal ends */
    ENTRY_READINGS,  /* the turn read the clock so many times; they follow, ahead of its mark */
    ENTRY_SHORTCUTS, /* it took so many; what they were told follows, behind its readings */
    ENTRY_END,
    ENTRY_KINDS
};

struct entry {
    enum entry_kind kind;
    uint64_t number;
};

struct file_identity {
    uint64_t device, inode;
};

enum journal_mode {
    JOURNAL_WRITING,
    JOURNAL_FOLLOWING,
    JOURNAL_CLOSED /* the run goes on as a recording would, but nothing is logged */
};

struct exact {
    struct tracer *tracer;
    struct tape_schedule *schedule;
    enum journal_mode mode;
    struct track journal;
    uint64_t steps;

    ARRAY(struct task *) tasks; /* in order of creation */
    struct map by_pid;
    uint32_t tasks_made, images_made;
    ARRAY(struct suspect *) suspects; /* the live processes */
    struct task *current;             /* that had the last turn, or NULL */
    pid_t command;                    /* 0 once it has ended */
    bool begun;                       /* the command has been executed */
    enum stir stirred;
    uint64_t woken_futex;

    int64_t began[TRACKS]; /* each clock, when the run's own read 0 */
    int64_t origin;        /* the real monotonic clock then */
    int64_t now;           /* the run's clock, as it was last read */
    uint64_t counter, counter_lead;
    ARRAY(struct timer) timers;

    uint64_t draws; /* by rdrand and rdseed */
    uint64_t random_state;
    unsigned hold_odds;   /* a turn is put off once in so many; 0 without chaos */
    unsigned lock_odds;   /* the same at a lock; 0 if locks have no breakpoints */
    int64_t held;         /* for how long in all */
    unsigned eager_turns; /* that were watched under chaos */

    struct services *services; /* or NULL */

    cpu_set_t cpus;
    unsigned ports_tried;
    struct file_identity standard_files[3]; /* the input, output and errors of the run */
    bool watches_files, has_own_filter;     /* some task has, since the run began */
};

static inline bool following(const struct exact *exact)
{
    return exact->mode == JOURNAL_FOLLOWING;
}

static inline void stir(struct exact *exact, enum stir level)
{
    exact->stirred = level > exact->stirred ? level : exact->stirred;
}

/* Of the call that a task is in, as it made it. */
static inline uint64_t task_call(const struct task *task)
{
    return task->tracee->entry.orig_rax;
}

static inline uint64_t task_argument(const struct task *task, int index)
{
    return *tracee_argument(&task->tracee->entry, index);
}

static inline bool task_is_in_vdso(const struct task *task)
{
    return task->tracee->regs.rip - TAPE_ADDRESS < TAPE_CODE;
}

static inline bool task_read(struct exact *exact, const struct task *task, uint64_t address,
                             void *out, size_t length)
{
    return tracee_read(exact->tracer, task->tracee, address, out, length);
}

static inline bool task_write(struct exact *exact, const struct task *task, uint64_t address,
                              const void *bytes, size_t length)
{
    return tracee_write(exact->tracer, task->tracee, address, bytes, length);
}

/* journal.c. A recording logs what these are given; a replay returns what was logged instead. */
void journal_open(struct exact *exact);
void journal_close(struct exact *exact);
int64_t journal_value(struct exact *exact, int64_t value);
struct entry journal_entry(struct exact *exact, struct entry entry);
struct entry journal_peek(const struct exact *exact);
void journal_memory(struct exact *exact, struct task *task, uint64_t address, size_t length);
void journal_bytes(struct exact *exact, void *bytes, size_t length);
void journal_diverge(struct exact *exact, const struct task *task, int64_t expected, int64_t event);
void journal_note_switch(struct exact *exact, const struct task *task, int64_t event);

/* tasks.c: the list of tasks, and what the kernel reports of them. */
void tasks_begin(int64_t period);
struct task *tasks_add(struct exact *exact, pid_t pid);
struct task *tasks_find(const struct exact *exact, pid_t pid);
struct task *tasks_numbered(const struct exact *exact, uint64_t number);
void tasks_sweep(struct exact *exact);
void tasks_release_parent(struct exact *exact, const struct task *child);
void tasks_collect(struct exact *exact);
void tasks_idle(struct exact *exact, int64_t duration);
bool tasks_told_to_stop(void);
bool task_await_tick(struct exact *exact, struct task *task);
bool task_await(struct exact *exact, struct task *task, int64_t patience);
void task_resume(struct task *task, int request, int signal);
struct phrase task_proc_path(const struct task *task, const char *name);
struct phrase task_file_path(const struct task *task, uint64_t fd);
int task_read_proc(const struct task *task, const char *name, struct buf *out);
int task_borrow_file(const struct task *task, uint64_t fd);
int64_t task_event(struct task *task);

/* lineage.c: forks and execs. */
void lineage_begin(struct exact *exact, struct task *command);
void lineage_note_child(struct exact *exact, struct task *parent);
void lineage_note_exec(struct exact *exact, struct task *task);
void lineage_pass_free(struct exact *exact, struct task *task);

/* culprit.c */
void culprit_note_process(struct exact *exact, pid_t pid, pid_t parent);
void culprit_note_exec(struct exact *exact, pid_t pid);
void culprit_note_end(struct exact *exact, pid_t pid, int status);
void culprit_note_turn(struct exact *exact, const struct task *task, int64_t event, int signal);
bool culprit_is(const struct exact *exact, const struct task *task);

/* gdb_session.c. These do nothing unless a replay has a debugger. */
void gdb_begin(struct exact *exact);
bool gdb_is_connected(void);
int64_t gdb_clock(void); /* clock_steady(), less the time for which gdb has held the run */
void gdb_poll(void);
void gdb_note_divergence(void);
void gdb_note_turn(struct task *task, int64_t event, int signal); /* before it is resumed */
void gdb_note_end(void);                                          /* of the recording */
int gdb_before_resume(struct task *task, int request);            /* returns the request to use */
bool gdb_intercept(struct task *task, int status); /* true if the task is running again */

/* While it `holds`, a task runs the tracer's code and has no breakpoints. `moved` may be NULL. */
void gdb_hold(bool holds, const struct moved_site *moved);

/* settle.c */
void settle_entry(struct exact *exact, struct task *task);
void settle_stirred(struct exact *exact);
bool task_is_asleep(struct task *task);

/* policy.c: whose turn it is, while nothing is followed. */
void policy_begin(struct exact *exact);
uint64_t policy_roll(struct exact *exact, uint64_t sides);
void policy_note_new(struct exact *exact, struct task *task);
void policy_note_preempted(struct exact *exact, struct task *task);
void policy_note_ready(struct exact *exact, struct task *task);
bool policy_at_lock(struct exact *exact, struct task *task, unsigned hits); /* true to switch */
struct entry policy_choose(struct exact *exact);
int64_t policy_next_due(const struct exact *exact, const struct task *running);
task_handler policy_yield;

/* run_clock.c */
void run_clock_begin(struct exact *exact);
void run_clock_resume(struct exact *exact);
int64_t run_clock_real(const struct exact *exact); /* not logged, so not for a task to see */
int64_t run_clock_pass(struct exact *exact, int64_t time);
int64_t run_clock_read(struct exact *exact);
bool run_clock_offset(const struct exact *exact, int clock, int64_t *out);
int64_t run_clock_span(const int64_t *pair, int64_t unit); /* negative if it is not valid */
bool run_clock_serve_counter(struct exact *exact, struct task *task);
task_handler run_clock_call;

/* readings.c */
void readings_begin_turn(struct exact *exact);
void readings_end_turn(struct exact *exact);

/* shortcuts.c */
void shortcuts_begin_turn(struct exact *exact, const struct task *task);
void shortcuts_end_turn(struct exact *exact, const struct task *task);
bool shortcuts_close(struct exact *exact); /* for this turn; false while one is still being taken */
/* Runs a replayed task to the end of the turn's last one. Returns false if it stops elsewhere. */
bool shortcuts_run_out(struct exact *exact, struct task *task, int *signal);

/* call_sites.c */
task_handler call_sites_note;

/* syscalls.c */
task_handler syscalls_enter, syscalls_block, syscalls_give;

/* results.c */
task_handler results_pass;

/* timeouts.c */
task_handler timeouts_enter, timeouts_exchange, timeouts_futex;

/* timers.c */
void timers_fire(struct exact *exact, uint64_t index);
bool timers_has_posix(struct exact *exact, const struct task *task, int id);
void timers_forget(struct exact *exact, pid_t group, bool all);
task_handler timers_alarm, timers_create, timers_delete, timers_set, timers_get, timers_close;

/* files.c */
void files_begin(struct exact *exact, const struct task *command);
task_handler files_read, files_write, files_open, files_control, files_ioctl, files_transfer;

/* streams.c */
bool streams_is_tcp(int file);
task_handler streams_read_input, streams_read_socket;

/* sends.c */
void sends_flush(void);
task_handler sends_write, sends_write_output, sends_shutdown;

/* file_status.c */
task_handler file_status_enter;

/* ports.c */
task_handler ports_bind, ports_connect, ports_send;

/* cpus.c */
void cpus_pin(struct exact *exact, pid_t command);
void cpus_begin(struct exact *exact, struct task *command);
task_handler cpus_get, cpus_set, cpus_current;

/* traps.c */
task_handler traps_note_exec, traps_note_thread, traps_map;
bool traps_is_behind(const struct task *task);
bool traps_serve(struct exact *exact,
                 struct task *task); /* false if the trap is not the tracer's */

/* signals.c. Returns the signal to deliver, or 0. */
int signals_receive(struct exact *exact, struct task *task, int signal);

/*
 * preempt.c and seek.c: each runs a task to the end of its turn. `computes` says that its last turn
 * was preempted.
 */
void preempt_run(struct exact *exact, struct task *task, int signal, bool computes);
void seek_run(struct exact *exact, struct task *task, int signal);

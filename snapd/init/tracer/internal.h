/* The parts of the tracer. tracer.c explains the whole. */
#pragma once

#include "fs/base/buf.h"
#include "fs/base/map.h"
#include "snapd/init/protocol/annex.h"
#include "snapd/init/tracer/track.h"

#include <sys/types.h>
#include <sys/user.h>

#define CALL_RETURNED (SIGTRAP | 0x80)

struct tracer;
struct tracee;

/* Acts on a thread that is stopped at a system call, whose registers are in `regs`. */
typedef void call_handler(struct tracer *tracer, struct tracee *tracee);

enum {
    SYSCALL_LENGTH = 2
};

struct kernel_sigaction {
    uint64_t handler, flags, restorer, mask;
};

struct process {
    unsigned threads;
    tape_offset first, counterpart;
    bool reads_stop;                  /* it may hold /dev/urandom, and has the filter for that */
    uint64_t loader;                  /* where its dynamic loader is, or 0 */
    struct kernel_sigaction on_fault; /* as it last set it for SIGSEGV */
    uint64_t call_address;            /* of the instruction that it did so with */
};

struct tracee {
    pid_t pid;
    struct process *process; /* NULL until its parent's event has been seen */
    struct tape_thread *thread;
    tape_offset counterpart;
    uint64_t lineage, uses; /* its random keys and its children's derive from these two */
    bool begun;             /* its first stop was seen */
    bool waits;             /* it is not to be resumed yet */
    struct user_regs_struct regs;

    /* For the call that it is in. */
    call_handler *on_return;
    struct user_regs_struct entry; /* the registers that it made the call with */
    int stand_in;                  /* a file of the tracer's that it opens, or -1 */
    unsigned sleep_track;          /* for a deadline; TRACKS for a duration */
    int64_t sleep;
    const struct tape_event *child; /* the recorded one that it is about to start again */
    struct tracee *next_in_queue;

    /* For counter_trap.c. */
    bool repeats_exec;
    struct {
        bool begun;
        struct user_regs_struct regs;
        uint64_t mask;
    } repair;
};

struct tracer {
    char *tape;
    struct tape_header *header;
    struct annex *annex; /* or NULL, if the run has no use for it */
    bool replaying;
    bool exact; /* threads take turns, under exact/turns.c */
    int tape_fd, pid_chooser;
    int debugger;          /* a socket to gdb, or -1 */
    uint64_t kernel_clock; /* the offset of clock_gettime() in the kernel's vDSO, or 0 */
    struct map tracees;    /* by id */
    tape_offset *last_thread, *last_event;    /* where the next of each is linked in */
    ARRAY(struct replay_event) replay_events; /* the recorded events */
    struct map first_events;
    uint64_t devices[TAPE_DEVICES]; /* this run's own */
    pid_t spare_pid;                /* above all that were recorded */
    struct tracee *fork_queue;      /* threads that wait to start a child; the first is doing so */
};

/* An event's `what` is its kind, and a detail that must match too. Both are stored. */
enum event_kind {
    EVENT_THREAD = 1, /* for these three, the value is the new tape_thread */
    EVENT_PROCESS,
    EVENT_EXEC,   /* the detail is a hash of the program's name */
    EVENT_RANDOM, /* of so many bytes; the value is their key */
    EVENT_ANSWER, /* to the call of that number; the value is its result */
    EVENT_FILE,   /* the content of the nth of the kernel's files that are recorded */
};

static inline uint64_t event_what(enum event_kind kind, uint64_t detail)
{
    return detail << 8 | kind;
}

/* SplitMix64's finaliser, over two words. Recordings and seeds depend on its values. */
static inline uint64_t mix(uint64_t a, uint64_t b)
{
    uint64_t x = a + (b + 1) * UINT64_C(0x9e3779b97f4a7c15);
    x = (x ^ x >> 30) * UINT64_C(0xbf58476d1ce4e5b9);
    x = (x ^ x >> 27) * UINT64_C(0x94d049bb133111eb);
    return x ^ x >> 31;
}

/* events.c */
int events_index(struct tracer *tracer);
void event_log(struct tracer *tracer, const struct tracee *tracee, uint64_t what, uint64_t value,
               const struct buf *bytes);
const struct tape_event *event_claim(struct tracer *tracer, const struct tracee *tracee,
                                     uint64_t what);
bool event_was_recorded(const struct tracer *tracer, uint64_t what);
const void *event_bytes(const struct tracer *tracer, const struct tape_event *event,
                        size_t *length);
uint64_t event_fresh_key(const struct tracer *tracer, struct tracee *tracee);

/* tracee.c: a thread's memory and registers. Memory that is closed to the tracer is noted. */
bool tracee_read(struct tracer *tracer, const struct tracee *tracee, uint64_t address, void *out,
                 size_t length);
bool tracee_write(struct tracer *tracer, const struct tracee *tracee, uint64_t address,
                  const void *bytes, size_t length);
bool tracee_read_text(struct tracer *tracer, const struct tracee *tracee, uint64_t address,
                      char *out, size_t capacity);
struct tracee_path {
    char text[PAGE_SIZE + 64];
};
/* Gives a path by which the tracer reaches the file that a thread names. */
bool tracee_read_path(struct tracer *tracer, const struct tracee *tracee, int directory,
                      uint64_t address, struct tracee_path *out);
uint64_t tracee_scratch(const struct tracee *tracee);
unsigned long long *tracee_argument(struct user_regs_struct *regs, int index);
void tracee_store(const struct tracee *tracee);
void tracee_answer(struct tracee *tracee, int64_t result);          /* in place of the call */
void tracee_swap(struct tracee *tracee, int index, uint64_t value); /* needs a tracee_restore() */
void tracee_restore(struct tracee *tracee);
void tracee_rewind(struct tracee *tracee); /* so that it makes the call in `entry` again */
bool tracee_is_answered(const struct tracee *tracee);
void tracee_resume(const struct tracee *tracee, int signal);
bool tracee_patch(const struct tracee *tracee, uint64_t address, const void *code, size_t length);
pid_t tracee_event_pid(const struct tracee *tracee);
uint64_t tracee_allow_traps(const struct tracee *tracee); /* returns the signal mask that it had */
void tracee_set_mask(const struct tracee *tracee, uint64_t mask);

/* threads.c: threads as they come and go. */
struct tracee *threads_find(struct tracer *tracer, pid_t pid); /* makes it if need be */
int threads_add_first(struct tracer *tracer, pid_t pid);
call_handler threads_before_child;
uint64_t threads_kind_of_child(const struct user_regs_struct *regs);
int threads_note_child(struct tracer *tracer, struct tracee *parent, pid_t pid);
void threads_note_first_stop(struct tracee *tracee);
int threads_note_exec(struct tracer *tracer, struct tracee *tracee, const char *name);
int threads_rename(struct tracer *tracer, struct tracee *tracee, pid_t pid);
void threads_forget(struct tracer *tracer, pid_t pid);

/* program.c */
int program_load_vdso(struct tracer *tracer);
/* Returns 1 if the program can be controlled. */
int program_prepare(struct tracer *tracer, struct tracee *tracee);

/* random.c */
/* Returns how many bytes it could write. */
size_t random_fill(struct tracer *tracer, struct tracee *tracee, uint64_t address, size_t length,
                   bool at_exec);
/* Without turns rdrand is not controlled, which is noted if this file of code has it. */
void random_check_code(struct tracer *tracer, const char *path);
call_handler random_getrandom, random_read, random_transfer, random_watch_reads;

/* clocks.c */
void clocks_begin(struct tracer *tracer, struct tape_thread *first);
/* Returns the length of the rdtsc or rdtscp that a thread has faulted on, or 0. */
unsigned clocks_counter_fault(struct tracer *tracer, const struct tracee *tracee);
void clocks_give_counter(struct tracer *tracer, struct tracee *tracee, unsigned length,
                         uint64_t value);
bool clocks_serve_counter(struct tracer *tracer, struct tracee *tracee);
call_handler clocks_read;

/* counter_trap.c */
call_handler counter_trap_prctl, counter_trap_exec, counter_trap_sigaction;
call_handler counter_trap_repair; /* after rdtsc has been served */

/* devices.c */
void devices_begin(struct tracer *tracer);
bool devices_is_workspace(const struct tracer *tracer, uint64_t device);
uint64_t devices_as_recorded(const struct tracer *tracer, uint64_t device);
call_handler devices_stat;

/* sleeps.c */
int sleeps_clock_of_file(pid_t pid, int fd);
call_handler sleeps_enter;

/* machine.c */
call_handler machine_query, machine_open;

/* calls.c: which system calls stop, and what is done then. */
int calls_install_filter(bool replaying);
size_t calls_read_filter(uint64_t address, void *out, size_t capacity);
call_handler calls_dispatch;

/* exact/turns.c: in place of that filter, and of tracer.c's loop. */
int turns_install_filter(void);
_Noreturn void turns_follow(struct tracer *tracer, pid_t command);

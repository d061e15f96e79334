/* The parts of the tracer. tracer.c explains the whole. */
#pragma once

#include "fs/base/buf.h"
#include "fs/base/map.h"
#include "snapd/init/tracer/track.h"

#include <sys/types.h>
#include <sys/user.h>

struct tracer;
struct tracee;

/* Acts on a thread that is stopped at a system call, whose registers are in `regs`. */
typedef void call_handler(struct tracer *tracer, struct tracee *tracee);

struct process {
    unsigned threads;
    tape_offset first, counterpart;
    bool reads_stop; /* it may hold /dev/urandom, and has the filter for that */
    uint64_t loader; /* where its dynamic loader is, or 0 */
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
};

struct tracer {
    char *tape;
    struct tape_header *header;
    bool replaying;
    int tape_fd, pid_chooser;
    uint64_t kernel_clock; /* the offset of clock_gettime() in the kernel's vDSO, or 0 */
    struct map tracees;    /* by id */
    tape_offset *last_thread, *last_event;    /* where the next of each is linked in */
    ARRAY(struct replay_event) replay_events; /* the recorded events */
    struct map first_events;
    uint64_t devices[TAPE_DEVICES]; /* a replay's own */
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
uint64_t tracee_scratch(const struct tracee *tracee);
unsigned long long *tracee_argument(struct user_regs_struct *regs, int index);
void tracee_store(const struct tracee *tracee);
void tracee_answer(struct tracee *tracee, int64_t result);          /* in place of the call */
void tracee_swap(struct tracee *tracee, int index, uint64_t value); /* needs a tracee_restore() */
void tracee_restore(struct tracee *tracee);
void tracee_resume(const struct tracee *tracee, int signal);

/* threads.c: threads as they come and go. */
struct tracee *threads_find(struct tracer *tracer, pid_t pid); /* makes it if need be */
int threads_add_first(struct tracer *tracer, pid_t pid);
call_handler threads_before_child;
int threads_note_child(struct tracer *tracer, struct tracee *parent, pid_t pid);
void threads_note_first_stop(struct tracee *tracee);
int threads_note_exec(struct tracer *tracer, struct tracee *tracee, const char *name);
void threads_forget(struct tracer *tracer, pid_t pid);

/* program.c */
int program_load_vdso(struct tracer *tracer);
int program_prepare(struct tracer *tracer, struct tracee *tracee);

/* random.c */
/* Returns how many bytes it could write. */
size_t random_fill(struct tracer *tracer, struct tracee *tracee, uint64_t address, size_t length,
                   bool at_exec);
call_handler random_getrandom, random_read, random_transfer, random_watch_reads;

/* clocks.c */
void clocks_begin(struct tracer *tracer, struct tape_thread *first);
bool clocks_serve_counter(struct tracer *tracer, struct tracee *tracee);
call_handler clocks_read;

/* devices.c */
void devices_begin(struct tracer *tracer);
call_handler devices_stat;

/* sleeps.c */
call_handler sleeps_enter;

/* machine.c */
call_handler machine_query, machine_open;

/* calls.c: which system calls stop, and what is done then. */
int calls_install_filter(bool replaying);
size_t calls_read_filter(uint64_t address, void *out, size_t capacity);
call_handler calls_dispatch;

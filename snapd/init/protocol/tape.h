/*
 * The tape is a recording while it is made or replayed: one file in memory, which the daemon, the
 * tracer and every process of the run share. Nothing is buffered anywhere else, so it is complete
 * however the run ends. Its first `used` bytes, less the code, are what is stored.
 *
 * - It is only added to. A replay leaves the recorded take as it is and adds its own behind it.
 * - Items name each other by offset, and lists lead only to greater offsets.
 * - The run can write anything anywhere in it. So every reader checks each offset with tape_fits(),
 *   and nothing in it is taken for more than the run's own account of itself.
 *
 * These structs are the stored format, which docs/format.md describes. A change to them, or to the
 * meaning of an event, takes a new last digit in the magic, and a way to read the old.
 *
 * This header is also compiled into the vDSO, which has no C library.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#if defined(__x86_64__) && !defined(__ILP32__)
#define CAN_RECORD 1
#else
#define CAN_RECORD 0
#endif

#define TAPE_MAGIC UINT64_C(0x3165706174736673) /* "sfstape1" */
#define TAPE_ADDRESS 0x7e9000000000             /* where the sanitizers let a program map it */
#define TAPE_SIZE 0x10000000
#define TAPE_CODE 0x2000                    /* the vDSO comes first, and then the header */
#define TAPE_FOR_CLOCKS (TAPE_SIZE / 4 * 3) /* a busy clock leaves room for all else */

/* As the sixth argument of a system call: it is the recorder's own, and is not stopped. */
#define OWN_CALL 0x736e6170

typedef uint32_t tape_offset; /* 0 is none */

/* Tracks up to CLOCK_TAI have their clock's number, of which Linux leaves one unused. */
enum {
    TRACK_COUNTER = 10,   /* rdtsc */
    TRACK_OTHER_CPU = 12, /* the CPU clock of a process or thread that is named by its id */
    TRACKS
};

/* One thread's readings of one clock: their differences, as zigzag LEB128, in a list of chunks. */
struct track {
    tape_offset first, chunk;
    uint32_t at; /* in a replay, `chunk` and this are a place in the recorded track */
    uint32_t unused;
    uint64_t count;
    int64_t real;   /* the clock, when the vDSO last read it */
    int64_t logged; /* the value that the track has come to */
    int64_t shown;  /* the one that the program saw last; it and the next two serve a replay */
    int64_t lead;   /* of the real clock over that one, when it was read */
    int64_t floor;  /* what the clock must have reached, since the thread has slept until then */
};

struct chunk {
    tape_offset next;
    uint32_t length;
    uint8_t bytes[248];
};

/* The `burst` of a thread that has turned off the trap on rdtsc; vdso.c says why. */
#define SPINNING UINT32_MAX

/* A thread, from its start or an exec to its end or the next exec. */
struct tape_thread {
    uint64_t address; /* its own, in the run's processes, which read it at %gs:0 */
    tape_offset next;
    tape_offset process;     /* the first thread of its process */
    tape_offset counterpart; /* in a replay, the recorded thread that it repeats */
    int32_t pid;
    uint32_t busy;  /* within a clock call, which a signal's handler must then not log over */
    uint32_t burst; /* how many readings have lately come close together */
    uint32_t uses_counter; /* it has, or one that it comes from has, since the exec */
    uint32_t threads;      /* that it has started */
    uint64_t kernel_clock; /* clock_gettime() in the kernel's vDSO, or 0 if it is not to be used */
    uint64_t draws, unknown_draws; /* of random bytes: all, and those that the recording lacks */
    char name[16];                 /* of the program; may lack a NUL */
    struct track tracks[TRACKS];
    uint8_t scratch[128]; /* for arguments that the tracer puts in place of the program's */
};

/* Something that the tracer answered. `length` bytes follow. */
struct tape_event {
    tape_offset next, thread;
    uint64_t what;
    uint64_t value;
    uint64_t length;
};

/* What could not be controlled, as bits. */
enum gap_kind {
    GAP_TAPE_FULL,
    GAP_LAYOUT,
    GAP_COUNTER,
    GAP_SPIN,
    GAP_RDRAND,
    GAP_32_BIT,
    GAP_MEMORY,
    GAP_PIDS,
    GAP_DEVICE,
    GAP_FILES,
    GAP_SIGNAL,
    GAP_BLOCKED,
    GAP_KINDS
};

enum {
    TAPE_DEVICES = 7
};

struct tape_take {
    tape_offset threads, events;
};

struct tape_header {
    uint64_t magic, seed;
    uint32_t used;
    uint32_t gaps;
    uint32_t replaying;
    uint32_t other_files; /* the replay is on other files, so the program may well differ */
    uint32_t spun;        /* the recording had GAP_SPIN */
    uint32_t takes_turns; /* the run is under the exact recorder */
    struct tape_take recorded, replayed;
    int64_t began[TRACKS];          /* each clock, as the recording started */
    uint64_t stack_limit;           /* the soft one, on which the address layout depends */
    uint64_t devices[TAPE_DEVICES]; /* of the sandbox's mounts, or 0 */
    struct tape_thread spare;       /* shared by the threads that found no room, and always busy */
};

_Static_assert(sizeof(struct tape_header) == 1264 && sizeof(struct tape_thread) == 1040 &&
                   sizeof(struct chunk) == 256 && sizeof(struct tape_event) == 32,
               "the layout is stored");

#define TAPE_START (TAPE_CODE + sizeof(struct tape_header))

/* Whether an item lies within the first `size` bytes of a tape. */
static inline bool tape_fits(uint64_t offset, uint64_t length, uint64_t size)
{
    return offset >= TAPE_CODE && offset % 8 == 0 && length <= size && offset <= size - length;
}

/* The rest is for a whole tape that is mapped. */
static inline struct tape_header *tape_header(char *tape)
{
    return (struct tape_header *)(void *)(tape + TAPE_CODE);
}

static inline void *tape_at(char *tape, uint64_t offset, uint64_t length)
{
    return tape_fits(offset, length, TAPE_SIZE) ? tape + offset : NULL;
}

static inline void tape_note_gap(char *tape, enum gap_kind gap)
{
    __atomic_fetch_or(&tape_header(tape)->gaps, 1U << gap, __ATOMIC_RELAXED);
}

/* Returns zeroed room, unless `limit` bytes are in use. */
static inline tape_offset tape_allocate(char *tape, uint32_t length, uint32_t limit)
{
    uint32_t *used = &tape_header(tape)->used;
    length = (length + 7) & ~7U;
    tape_offset offset = __atomic_load_n(used, __ATOMIC_RELAXED) < limit
                             ? __atomic_fetch_add(used, length, __ATOMIC_RELAXED)
                             : 0;
    if (tape_fits(offset, length, TAPE_SIZE))
        return offset;
    tape_note_gap(tape, GAP_TAPE_FULL);
    return 0;
}

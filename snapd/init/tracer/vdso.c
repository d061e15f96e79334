/*
 * The vDSO that a recorded program finds in place of the kernel's, so that reading a clock does not
 * stop it. It offers no getrandom, so that stays a system call. It has no C library and no data.
 *
 * The real time comes from a system call, as the kernel's vDSO needs rdtsc, which traps. That is
 * too slow for a thread that spins on the clock. So such a thread turns the trap off until it
 * pauses, and the tape says that one did. One that uses rdtsc itself holds out for longer, since it
 * may be timing the counter against the clock.
 */
#include "snapd/init/protocol/schedule.h"
#include "snapd/init/tracer/track.h"

#include <linux/prctl.h>
#include <sys/syscall.h>
#include <sys/time.h>
#include <time.h>

#define BILLION 1000000000
#define CLOSE_TOGETHER 5000 /* nanoseconds, as is the next */
#define PAUSE 10000000
#define BURST_LIMIT 256 /* readings, as is the next */
#define HOT_WITH_COUNTER 65536
#define FAST_CLOCKS                                                             \
    (1U << CLOCK_REALTIME | 1U << CLOCK_MONOTONIC | 1U << CLOCK_MONOTONIC_RAW | \
     1U << CLOCK_REALTIME_COARSE | 1U << CLOCK_MONOTONIC_COARSE | 1U << CLOCK_BOOTTIME)
#define TAPE ((char *)TAPE_ADDRESS)

typedef int clock_reader(int clock, struct timespec *out);

int vdso_clock_gettime(int clock, struct timespec *out) __asm__("__vdso_clock_gettime");
int vdso_gettimeofday(struct timeval *out, struct timezone *zone) __asm__("__vdso_gettimeofday");
time_t vdso_time(time_t *out) __asm__("__vdso_time");

/* The mark is wiped, or a later call of the program's could carry it by chance. */
static int call_kernel(long number, long first, long second)
{
    long result = number;
    __asm__ volatile("mov %3, %%r9d; syscall; xor %%r9d, %%r9d"
                     : "+a"(result)
                     : "D"(first), "S"(second), "i"(OWN_CALL)
                     : "rcx", "r9", "r11", "memory");
    return (int)result;
}

/* A replay turns the trap off only if its recording did. */
static void note_pace(struct tape_thread *thread, int64_t interval)
{
    const struct tape_header *header = tape_header(TAPE);
    if (thread->burst == SPINNING) {
        if (interval < PAUSE)
            return;
        thread->burst = 0;
        call_kernel(SYS_prctl, PR_SET_TSC, PR_TSC_SIGSEGV);
    } else if (interval >= CLOSE_TOGETHER || !thread->kernel_clock ||
               (header->replaying && !header->spun)) {
        thread->burst = thread->burst > BURST_LIMIT ? thread->burst - BURST_LIMIT : 0;
    } else if (thread->burst < (thread->uses_counter ? HOT_WITH_COUNTER : BURST_LIMIT)) {
        thread->burst++;
    } else if (call_kernel(SYS_prctl, PR_SET_TSC, PR_TSC_ENABLE) == 0) {
        tape_note_gap(TAPE, GAP_SPIN);
        thread->burst = SPINNING;
        thread->uses_counter = false;
    }
}

/*
 * For an exact recording, as exact/readings.c explains. Its replay must be left with the same
 * registers, so all that the two do differently is in assembly, which wipes what it uses.
 */
static int read_in_turn(int clock, struct timespec *out)
{
    struct tape_readings *readings = tape_at(TAPE, READINGS_START, sizeof(*readings));
    bool has_room;
    __asm__ volatile("cmp %2, %1" : "=@ccb"(has_room) : "r"(readings->used), "m"(readings->limit));
    if (!has_room || clock < 0 || clock >= TRACKS || !readings->is_kept[clock]) {
        long result = SYS_clock_gettime;
        __asm__ volatile("xor %%r9d, %%r9d; syscall"
                         : "+a"(result)
                         : "D"((long)clock), "S"(out)
                         : "rcx", "r9", "r11", "memory");
        return (int)result;
    }
    int64_t *pair = readings->times[readings->used++ % READINGS_KEPT];
    __asm__ volatile("cmpl $0, %0; je 1f; mov %3, %%eax; mov %4, %%r9d; syscall\n"
                     "1: xor %%eax, %%eax; xor %%ecx, %%ecx; xor %%r9d, %%r9d; xor %%r11d, %%r11d"
                     :
                     : "m"(readings->live), "D"((long)CLOCK_MONOTONIC), "S"(pair),
                       "i"(SYS_clock_gettime), "i"(OWN_CALL)
                     : "rax", "rcx", "r9", "r11", "memory");
    int64_t time = pair[0] * BILLION + pair[1] + readings->offsets[clock];
    *out = (struct timespec){time / BILLION, time % BILLION};
    return 0;
}

static int read_clock(int clock, struct timespec *out)
{
    if (tape_header(TAPE)->takes_turns)
        return read_in_turn(clock, out);
    struct tape_thread *thread;
    __asm__ volatile("mov %%gs:0, %0" : "=r"(thread));
    unsigned index = track_of_clock(clock);
    bool fast = FAST_CLOCKS >> index & 1;
    /* NOLINTNEXTLINE(performance-no-int-to-ptr) */
    clock_reader *direct = (clock_reader *)thread->kernel_clock;
    int result = fast && direct && thread->burst == SPINNING
                     ? direct(clock, out)
                     : call_kernel(SYS_clock_gettime, clock, (long)out);
    if (result < 0 || index == TRACKS)
        return result;
    int64_t real = out->tv_sec * BILLION + out->tv_nsec;
    if (fast && !thread->busy) {
        note_pace(thread, real - thread->tracks[index].real);
        thread->tracks[index].real = real;
    }
    int64_t value = track_pass(TAPE, thread, index, real);
    if (value != real)
        *out = (struct timespec){value / BILLION, value % BILLION};
    return 0;
}

int vdso_clock_gettime(int clock, struct timespec *out)
{
    return read_clock(clock, out);
}

int vdso_gettimeofday(struct timeval *out, struct timezone *zone)
{
    struct timespec now = {0};
    if (out && read_clock(CLOCK_REALTIME, &now) == 0)
        *out = (struct timeval){now.tv_sec, now.tv_nsec / 1000};
    if (zone)
        *zone = (struct timezone){0};
    return 0;
}

time_t vdso_time(time_t *out)
{
    struct timespec now = {0};
    read_clock(CLOCK_REALTIME, &now);
    if (out)
        *out = now.tv_sec;
    return now.tv_sec;
}

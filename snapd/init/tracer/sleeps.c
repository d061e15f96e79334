/*
 * Sleeps and timeouts in a replay, whose clocks show the past. A deadline is moved by as much as
 * the real clock is ahead of the thread's. And a wait that ran its full time raises the floor of
 * the thread's clock, or one that has fallen behind its track would sleep again for each stale
 * reading.
 */
#include "fs/base/clock.h"
#include "fs/base/io.h"
#include "snapd/init/tracer/internal.h"

#include <fcntl.h>
#include <linux/futex.h>
#include <string.h>
#include <sys/syscall.h>

#define COARSE_LAG (10 * MILLISECOND) /* the longest tick */
#define FOREVER_SECONDS (INT64_MAX / SECOND / 2)

static void raise_floor(struct tracee *tracee, unsigned index, int64_t floor)
{
    struct track *track = &tracee->thread->tracks[index];
    track->floor = floor > track->floor ? floor : track->floor;
}

/* On the same files the time of day is spared, so a wait that ends otherwise does not shift it. */
static void note_duration(const struct tracer *tracer, struct tracee *tracee)
{
    static const unsigned clocks[] = {CLOCK_MONOTONIC, CLOCK_MONOTONIC_COARSE, CLOCK_BOOTTIME,
                                      CLOCK_REALTIME};
    for (size_t i = 0; i < COUNT_OF(clocks) - !tracer->header->other_files; i++)
        raise_floor(tracee, clocks[i],
                    tracee->thread->tracks[clocks[i]].shown + tracee->sleep -
                        (clocks[i] == CLOCK_MONOTONIC_COARSE ? COARSE_LAG : 0));
}

static void wake(struct tracer *tracer, struct tracee *tracee)
{
    unsigned long long call = tracee->entry.orig_rax;
    bool sets_timer = call == SYS_timerfd_settime || call == SYS_timer_settime,
         fails = call == SYS_futex || call == SYS_mq_timedsend || call == SYS_mq_timedreceive,
         ran_out = !sets_timer && (int64_t)tracee->regs.rax == (fails ? -ETIMEDOUT : 0);
    if (tracee->sleep_track != TRACKS)
        tracee_restore(tracee);
    if (ran_out && tracee->sleep_track != TRACKS)
        raise_floor(tracee, tracee->sleep_track, tracee->sleep);
    else if (ran_out)
        note_duration(tracer, tracee);
}

static bool is_usable(const int64_t *pair, int64_t unit)
{
    return pair[0] >= 0 && pair[0] < FOREVER_SECONDS && pair[1] >= 0 && pair[1] < SECOND / unit &&
           (pair[0] || pair[1]);
}

static void await_duration(struct tracee *tracee, int64_t duration)
{
    tracee->sleep_track = TRACKS;
    tracee->sleep = duration;
    tracee->on_return = duration > 0 ? wake : NULL;
}

static void await_pair(struct tracer *tracer, struct tracee *tracee, int argument, int64_t unit)
{
    int64_t pair[2];
    if (tracee_read(tracer, tracee, *tracee_argument(&tracee->regs, argument), pair,
                    sizeof(pair)) &&
        is_usable(pair, unit))
        await_duration(tracee, pair[0] * SECOND + pair[1] * unit);
}

/* The argument points to `count` timespecs, of which the last is the deadline. */
static void move_deadline(struct tracer *tracer, struct tracee *tracee, int clock, int argument,
                          size_t count)
{
    int64_t pairs[2][2], *pair = pairs[count - 1];
    unsigned track = track_of_clock(clock);
    if (track == TRACKS ||
        !tracee_read(tracer, tracee, *tracee_argument(&tracee->regs, argument), pairs,
                     count * sizeof(*pairs)) ||
        !is_usable(pair, 1))
        return;
    int64_t deadline = pair[0] * SECOND + pair[1], real;
    if (__builtin_add_overflow(deadline, tracee->thread->tracks[track].lead, &real) || real < 1)
        real = 1;
    pair[0] = real / SECOND;
    pair[1] = real % SECOND;
    if (!tracee_write(tracer, tracee, tracee_scratch(tracee), pairs, count * sizeof(*pairs)))
        return;
    tracee_swap(tracee, argument, tracee_scratch(tracee));
    tracee->sleep_track = track;
    tracee->sleep = deadline;
    tracee->on_return = wake;
}

static void enter_futex(struct tracer *tracer, struct tracee *tracee)
{
    int operation = (int)tracee->regs.rsi, command = operation & FUTEX_CMD_MASK;
    if (command == FUTEX_WAIT)
        await_pair(tracer, tracee, 3, 1);
    else if (command == FUTEX_LOCK_PI)
        move_deadline(tracer, tracee, CLOCK_REALTIME, 3, 1);
    else if (command == FUTEX_WAIT_BITSET || command == FUTEX_WAIT_REQUEUE_PI ||
             command == FUTEX_LOCK_PI2)
        move_deadline(tracer, tracee,
                      operation & FUTEX_CLOCK_REALTIME ? CLOCK_REALTIME : CLOCK_MONOTONIC, 3, 1);
}

/* /proc tells a timer's clock: in a descriptor's fdinfo, or after its id among the process's. */
static int clock_of_timer(pid_t pid, int id, bool descriptor)
{
    char path[64], heading[32];
    snprintf(path, sizeof(path), descriptor ? "/proc/%d/fdinfo/%d" : "/proc/%d/timers", pid, id);
    snprintf(heading, sizeof(heading), "ID: %d\n", id);
    AUTO_BUF struct buf text = {0};
    read_file(AT_FDCWD, path, &text);
    const char *entry = descriptor ? buf_text(&text) : strstr(buf_text(&text), heading),
               *field = entry ? strcasestr(entry, "clockid:") : NULL;
    return field ? (int)strtol(field + strlen("clockid:"), NULL, 10) : CLOCK_MONOTONIC;
}

int sleeps_clock_of_file(pid_t pid, int fd)
{
    return clock_of_timer(pid, fd, true);
}

void sleeps_enter(struct tracer *tracer, struct tracee *tracee)
{
    const struct user_regs_struct *regs = &tracee->regs;
    switch (regs->orig_rax) {
    case SYS_futex:
        return enter_futex(tracer, tracee);
    case SYS_clock_nanosleep:
        return regs->rsi & TIMER_ABSTIME ? move_deadline(tracer, tracee, (int)regs->rdi, 2, 1)
                                         : await_pair(tracer, tracee, 2, 1);
    case SYS_timerfd_settime:
    case SYS_timer_settime:
        if (regs->rsi & TIMER_ABSTIME)
            move_deadline(
                tracer, tracee,
                clock_of_timer(tracee->pid, (int)regs->rdi, regs->orig_rax == SYS_timerfd_settime),
                2, 2);
        return;
    case SYS_mq_timedsend:
    case SYS_mq_timedreceive:
        return move_deadline(tracer, tracee, CLOCK_REALTIME, 4, 1);
    case SYS_nanosleep:
        return await_pair(tracer, tracee, 0, 1);
    case SYS_ppoll:
        return await_pair(tracer, tracee, 2, 1);
    case SYS_pselect6:
        return await_pair(tracer, tracee, 4, 1);
    case SYS_select:
        return await_pair(tracer, tracee, 4, MICROSECOND);
    case SYS_poll:
        return await_duration(tracee, (int)regs->rdx * MILLISECOND);
    default: /* epoll */
        return await_duration(tracee, (int)regs->r10 * MILLISECOND);
    }
}

/*
 * The run has one clock, which counts from its start, and every clock of the kernel's is that one
 * plus a constant. So time never runs backwards between threads, and a replay need not wait for it.
 */
#include "snapd/init/tracer/exact/exact.h"

#include <string.h>
#include <sys/syscall.h>

#define FOREVER (INT64_MAX / 4) /* about 73 years, so that sums of a few do not overflow */

void run_clock_begin(struct exact *exact)
{
    for (size_t i = 0; i < TRACKS; i++)
        exact->began[i] = exact->tracer->header->began[i] % (2 * FOREVER);
    exact->origin = exact->began[CLOCK_MONOTONIC];
}

/* Goes on from the last logged readings, at the real pace. */
void run_clock_resume(struct exact *exact)
{
    exact->origin = clock_steady() - exact->now;
    exact->counter_lead = __builtin_ia32_rdtsc() - exact->counter;
}

int64_t run_clock_real(const struct exact *exact)
{
    return clock_steady() - exact->origin;
}

int64_t run_clock_pass(struct exact *exact, int64_t time)
{
    int64_t step = journal_value(exact, time - exact->now);
    if (step > 0 && step < FOREVER - exact->now)
        exact->now += step;
    return exact->now;
}

int64_t run_clock_read(struct exact *exact)
{
    return run_clock_pass(exact, following(exact) ? exact->now : run_clock_real(exact));
}

/* Returns false for a clock that counts something else, such as CPU time. */
bool run_clock_offset(const struct exact *exact, int clock, int64_t *out)
{
    clock = clock == CLOCK_REALTIME_COARSE    ? CLOCK_REALTIME
            : clock == CLOCK_MONOTONIC_COARSE ? CLOCK_MONOTONIC
                                              : clock;
    if (clock != CLOCK_REALTIME && clock != CLOCK_MONOTONIC && clock != CLOCK_MONOTONIC_RAW &&
        clock != CLOCK_BOOTTIME && clock != CLOCK_TAI)
        return false;
    *out = exact->began[clock];
    return true;
}

int64_t run_clock_span(const int64_t *pair, int64_t unit)
{
    if (pair[0] < 0 || pair[1] < 0 || pair[1] >= SECOND / unit)
        return -1;
    return pair[0] >= 2 * FOREVER / SECOND ? 2 * FOREVER : pair[0] * SECOND + pair[1] * unit;
}

static bool give(struct exact *exact, struct task *task, int argument, int64_t time, int64_t unit)
{
    return task_write(exact, task, task_argument(task, argument),
                      (int64_t[]){time / SECOND, time % SECOND / unit}, 2 * sizeof(int64_t));
}

void run_clock_call(struct exact *exact, struct task *task)
{
    uint64_t call = task_call(task), first = task_argument(task, 0);
    int64_t time, result = 0;
    if (!run_clock_offset(exact, call == SYS_clock_gettime ? (int)first : CLOCK_REALTIME, &time))
        return syscalls_give(exact, task);
    time += run_clock_read(exact);
    bool written;
    if (call == SYS_clock_gettime) {
        written = give(exact, task, 1, time, 1);
    } else if (call == SYS_gettimeofday) {
        uint64_t zone = task_argument(task, 1);
        written = (!first || give(exact, task, 0, time, MICROSECOND)) &&
                  (!zone || task_write(exact, task, zone, (int[]){0, 0}, 2 * sizeof(int)));
    } else {
        result = time / SECOND;
        written = !first || task_write(exact, task, first, &result, sizeof(result));
    }
    if (written) /* else the kernel has the error, or can grow the stack */
        tracee_answer(task->tracee, result);
}

bool run_clock_serve_counter(struct exact *exact, struct task *task)
{
    unsigned length = clocks_counter_fault(exact->tracer, task->tracee);
    if (!length)
        return false;
    uint64_t real = __builtin_ia32_rdtsc() - exact->counter_lead;
    exact->counter += (uint64_t)journal_value(exact, (int64_t)(real - exact->counter));
    clocks_give_counter(exact->tracer, task->tracee, length, exact->counter);
    return true;
}

/*
 * A call that waits is made without its timeout, and a sleep as pause(). When the deadline comes,
 * the tracer interrupts the call, and gives it the result of one that timed out.
 */
#include "snapd/init/tracer/exact/exact.h"

#include <linux/futex.h>
#include <sys/syscall.h>

static const struct wait {
    unsigned call;
    int argument;   /* the timeout's */
    int64_t unit;   /* of its fraction; for MILLISECOND it is a plain number */
    int remainder;  /* the argument where the time that is left goes, or -1 */
    int on_timeout; /* the result */
    bool polls;
} waits[] = {
    {SYS_futex, 3, 1, -1, -ETIMEDOUT, false},
    {SYS_nanosleep, 0, 1, 1, 0, false},
    {SYS_clock_nanosleep, 2, 1, 3, 0, false},
    {SYS_rt_sigtimedwait, 2, 1, -1, -EAGAIN, false},
    {SYS_poll, 2, MILLISECOND, -1, 0, true},
    {SYS_ppoll, 2, 1, 2, 0, true},
    {SYS_select, 4, MICROSECOND, 4, 0, true},
    {SYS_pselect6, 4, 1, 4, 0, true},
    {SYS_epoll_wait, 3, MILLISECOND, -1, 0, true},
    {SYS_epoll_pwait, 3, MILLISECOND, -1, 0, true},
    {SYS_epoll_pwait2, 3, 1, -1, 0, true},
    {SYS_semtimedop, 3, 1, -1, -EAGAIN, false},
    {SYS_mq_timedsend, 4, 1, -1, -ETIMEDOUT, false},
    {SYS_mq_timedreceive, 4, 1, -1, -ETIMEDOUT, false},
};

static const struct wait *wait_of(const struct task *task)
{
    const struct wait *wait = waits;
    while (wait->call != task_call(task))
        wait++;
    return wait;
}

static bool is_sleep(const struct task *task)
{
    return task_call(task) == SYS_nanosleep || task_call(task) == SYS_clock_nanosleep;
}

static bool is_on_queue(const struct task *task)
{
    return task_call(task) == SYS_mq_timedsend || task_call(task) == SYS_mq_timedreceive;
}

static bool is_absolute(const struct task *task)
{
    int flags = (int)task_argument(task, 1);
    if (task_call(task) == SYS_futex)
        return (flags & FUTEX_CMD_MASK) != FUTEX_WAIT;
    return is_on_queue(task) || (task_call(task) == SYS_clock_nanosleep && flags & TIMER_ABSTIME);
}

static int clock_of(const struct task *task)
{
    int flags = (int)task_argument(task, 1);
    if (task_call(task) == SYS_clock_nanosleep)
        return (int)task_argument(task, 0);
    bool is_real = task_call(task) == SYS_futex
                       ? flags & FUTEX_CLOCK_REALTIME || (flags & FUTEX_CMD_MASK) == FUTEX_LOCK_PI
                       : is_on_queue(task);
    return is_real ? CLOCK_REALTIME : CLOCK_MONOTONIC;
}

/* Negative if there is none, or one that the kernel will refuse. */
static int64_t read_timeout(struct exact *exact, const struct task *task, const struct wait *wait)
{
    uint64_t argument = task_argument(task, wait->argument);
    int64_t pair[2];
    if (wait->unit == MILLISECOND)
        return (int)argument * MILLISECOND;
    if (!argument || !task_read(exact, task, argument, pair, sizeof(pair)))
        return -1;
    if (wait->call == SYS_select && pair[0] >= 0 && pair[0] < INT32_MAX && pair[1] > 0) {
        pair[0] += pair[1] / (SECOND / MICROSECOND);
        pair[1] %= SECOND / MICROSECOND;
    }
    return run_clock_span(pair, wait->unit);
}

static void clear_sets(struct exact *exact, struct task *task)
{
    size_t length = ((size_t)(uint32_t)task_argument(task, 0) + 63) / 64 * sizeof(long);
    AUTO_FREE void *zeroes = calloc(1, length + 1);
    for (int set = 1; zeroes && set <= 3; set++)
        if (task_argument(task, set))
            task_write(exact, task, task_argument(task, set), zeroes, length);
}

static void give_remainder(struct exact *exact, struct task *task, const struct wait *wait,
                           bool interrupted)
{
    if (wait->remainder < 0 || !task_argument(task, wait->remainder) ||
        (is_sleep(task) && (!interrupted || is_absolute(task))))
        return;
    int64_t left = task->deadline - run_clock_read(exact);
    left = left > 0 ? left : 0;
    task_write(exact, task, task_argument(task, wait->remainder),
               (int64_t[]){left / SECOND, left % SECOND / wait->unit}, 2 * sizeof(int64_t));
}

/* A traced task is woken even by a signal that it ignores. Its call then starts over unnoticed. */
static void leave_wait(struct exact *exact, struct task *task)
{
    const struct wait *wait = wait_of(task);
    struct user_regs_struct *regs = &task->tracee->regs;
    bool timed = task->deadline != NEVER;
    if (is_interrupted((int64_t)regs->rax) && task->expired) {
        regs->rax = (uint64_t)wait->on_timeout;
        if (wait->call == SYS_select || wait->call == SYS_pselect6)
            clear_sets(exact, task);
    } else if (is_interrupted((int64_t)regs->rax) && (timed || wait->polls)) {
        regs->rax = (uint64_t)RESTART_UNLESS_HANDLED;
    }
    tracee_restore(task->tracee);
    results_pass(exact, task);
    task->restarts = timed && (int64_t)regs->rax == RESTART_UNLESS_HANDLED;
    if (timed)
        give_remainder(exact, task, wait, task->restarts);
    if (!task->restarts)
        task->deadline = NEVER;
}

void timeouts_enter(struct exact *exact, struct task *task)
{
    const struct wait *wait = wait_of(task);
    int64_t timeout = read_timeout(exact, task, wait), offset;
    task->given = wait->polls;
    task->sleeps = !wait->polls;
    task->blocks = timeout != 0 || !wait->polls;
    task->on_return = leave_wait;
    if (timeout <= 0 || !run_clock_offset(exact, clock_of(task), &offset))
        return;
    if (!task->restarts)
        task->deadline = is_absolute(task) ? timeout - offset : timeout + run_clock_read(exact);
    if (is_sleep(task))
        task->tracee->regs.orig_rax = SYS_pause;
    tracee_swap(task->tracee, wait->argument, wait->unit == MILLISECOND ? UINT64_MAX : 0);
}

/* For a wait that can also wake another, and that any call may end. */
void timeouts_exchange(struct exact *exact, struct task *task)
{
    timeouts_enter(exact, task);
    task->sleeps = false;
    stir(exact, STIR_FILES);
}

void timeouts_futex(struct exact *exact, struct task *task)
{
    int operation = (int)task_argument(task, 1), command = operation & FUTEX_CMD_MASK;
    if (command == FUTEX_WAIT || command == FUTEX_WAIT_BITSET) {
        task->futex = task_argument(task, 0);
        timeouts_enter(exact, task);
    } else if ((command == FUTEX_WAKE || command == FUTEX_WAKE_BITSET) &&
               operation & FUTEX_PRIVATE_FLAG) {
        exact->woken_futex = task_argument(task, 0);
        if (exact->schedule->chaos) /* so that the woken task can be the first to go on */
            task->on_return = results_pass;
    } else {
        bool is_timed =
            (command == FUTEX_LOCK_PI || command == FUTEX_LOCK_PI2) && task_argument(task, 3);
        (is_timed ? timeouts_exchange : syscalls_block)(exact, task);
        stir(exact, STIR_ALL);
    }
}

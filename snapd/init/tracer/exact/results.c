/*
 * What a call returned. A replay compares most results with the recorded ones. It is given those
 * that depend on the machine or on the moment, with what the call wrote.
 */
#include "snapd/init/tracer/exact/exact.h"

#include <poll.h>
#include <sys/epoll.h>
#include <sys/ptrace.h>
#include <sys/resource.h>
#include <sys/statfs.h>
#include <sys/syscall.h>
#include <sys/sysinfo.h>
#include <sys/times.h>
#include <sys/utsname.h>

#define RETRY_PAUSE MILLISECOND

enum count {
    ONE,
    ONE_IF_FOUND,
    RESULT,
    SECOND_ARGUMENT,
    FIRST_IN_BITS /* whole words of them */
};

static const struct output {
    unsigned call;
    int argument;
    size_t size;
    enum count count;
} outputs[] = {
    {SYS_clock_gettime, 1, sizeof(struct timespec), ONE},
    {SYS_getrusage, 1, sizeof(struct rusage), ONE},
    {SYS_sysinfo, 0, sizeof(struct sysinfo), ONE},
    {SYS_times, 0, sizeof(struct tms), ONE},
    {SYS_uname, 0, sizeof(struct utsname), ONE},
    {SYS_statfs, 1, sizeof(struct statfs), ONE},
    {SYS_fstatfs, 1, sizeof(struct statfs), ONE},
    {SYS_wait4, 3, sizeof(struct rusage), ONE_IF_FOUND},
    {SYS_waitid, 4, sizeof(struct rusage), ONE},
    {SYS_ioctl, 2, sizeof(int), ONE},
    {SYS_read, 1, 1, RESULT},
    {SYS_pread64, 1, 1, RESULT},
    {SYS_poll, 0, sizeof(struct pollfd), SECOND_ARGUMENT},
    {SYS_ppoll, 0, sizeof(struct pollfd), SECOND_ARGUMENT},
    {SYS_epoll_wait, 1, sizeof(struct epoll_event), RESULT},
    {SYS_epoll_pwait, 1, sizeof(struct epoll_event), RESULT},
    {SYS_epoll_pwait2, 1, sizeof(struct epoll_event), RESULT},
    {SYS_select, 1, sizeof(long), FIRST_IN_BITS},
    {SYS_select, 2, sizeof(long), FIRST_IN_BITS},
    {SYS_select, 3, sizeof(long), FIRST_IN_BITS},
    {SYS_pselect6, 1, sizeof(long), FIRST_IN_BITS},
    {SYS_pselect6, 2, sizeof(long), FIRST_IN_BITS},
    {SYS_pselect6, 3, sizeof(long), FIRST_IN_BITS},
};

static size_t count_of(const struct task *task, enum count count, int64_t result)
{
    switch (count) {
    case ONE_IF_FOUND:
        return result > 0;
    case RESULT:
        return (uint32_t)result;
    case SECOND_ARGUMENT:
        return (uint32_t)task_argument(task, 1);
    case FIRST_IN_BITS:
        return ((size_t)(uint32_t)task_argument(task, 0) + 63) / 64;
    default:
        return 1;
    }
}

static void pass_outputs(struct exact *exact, struct task *task, int64_t result)
{
    uint64_t call = task_call(task);
    if (result < 0 || !(task->given || call == SYS_wait4 || call == SYS_waitid))
        return;
    for (const struct output *output = outputs; output < outputs + COUNT_OF(outputs); output++)
        if (output->call == call)
            journal_memory(exact, task, task_argument(task, output->argument),
                           output->size * count_of(task, output->count, result));
}

/* Makes the call once more, from the stop at its return to the same stop. */
static bool repeat_call(struct exact *exact, struct task *task)
{
    tracee_rewind(task->tracee);
    task_resume(task, PTRACE_CONT, 0);
    if (!task_await(exact, task, PATIENCE) || task->state != TASK_STOPPED ||
        task->status >> 16 != PTRACE_EVENT_SECCOMP)
        return false;
    task_resume(task, PTRACE_SYSCALL, 0);
    return task_await(exact, task, PATIENCE) &&
           task_event(task) == stop_event(STOP_RETURN, (int64_t)task_call(task));
}

/* TCP delays some segments, and a replay that skips waits can be there before them. */
static bool await_result(struct exact *exact, struct task *task, int64_t expected)
{
    for (int64_t began = clock_steady(); (int64_t)task->tracee->regs.rax == -EAGAIN &&
                                         expected >= 0 && clock_steady() - began < PATIENCE;) {
        sends_flush();
        tasks_idle(exact, RETRY_PAUSE);
        if (task->state != TASK_STOPPED || !repeat_call(exact, task)) {
            journal_diverge(exact, task, stop_event(STOP_RESULT, expected),
                            stop_event(STOP_RESULT, -EAGAIN));
            return false;
        }
    }
    return true;
}

void results_pass(struct exact *exact, struct task *task)
{
    struct user_regs_struct *regs = &task->tracee->regs;
    int64_t expected = journal_value(exact, (int64_t)regs->rax);
    if (expected != (int64_t)regs->rax && task->given) {
        regs->rax = (uint64_t)expected;
        tracee_store(task->tracee);
    }
    if (!await_result(exact, task, expected))
        return;
    if (expected != (int64_t)regs->rax)
        journal_diverge(exact, task, stop_event(STOP_RESULT, expected),
                        stop_event(STOP_RESULT, (int64_t)regs->rax));
    pass_outputs(exact, task, expected);
}

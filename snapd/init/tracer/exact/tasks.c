/*
 * The kernel reports stops in no fixed order. So a report only changes its task's state here, and
 * the stop is acted on when that task has its turn.
 *
 * A tick interrupts the wait for a running task, which costs less than a timeout for each wait.
 */
#include "fs/base/io.h"
#include "snapd/init/tracer/exact/services.h"

#include <fcntl.h>
#include <limits.h>
#include <malloc.h>
#include <sys/prctl.h>
#include <sys/ptrace.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/time.h>
#include <sys/wait.h>

#define SHORTEST_SLICE (100 * MICROSECOND)

static void on_tick(int signal)
{
    (void)signal;
}

/* With a short slice, Linux 6.12 and later let the tracer in as soon as it wakes. */
static void ask_for_short_slices(void)
{
    struct {
        uint32_t size, policy;
        uint64_t flags;
        int32_t nice;
        uint32_t priority;
        uint64_t runtime, deadline, period;
    } attributes;
    if (syscall(SYS_sched_getattr, 0, &attributes, sizeof(attributes), 0) < 0)
        return;
    attributes.runtime = SHORTEST_SLICE;
    syscall(SYS_sched_setattr, 0, &attributes, 0);
}

void tasks_begin(int64_t period)
{
    struct rlimit files;
    if (getrlimit(RLIMIT_NOFILE, &files) == 0)
        setrlimit(RLIMIT_NOFILE, &(struct rlimit){files.rlim_max, files.rlim_max});
    prctl(PR_SET_TIMERSLACK, 1);
    mallopt(M_TRIM_THRESHOLD, INT_MAX); /* or each sample of memory would fault its pages in anew */
    ask_for_short_slices();
    sigset_t tick;
    sigemptyset(&tick);
    sigaddset(&tick, SIGALRM);
    sigaction(SIGALRM, &(struct sigaction){.sa_handler = on_tick}, NULL);
    sigprocmask(SIG_UNBLOCK, &tick, NULL);
    setitimer(ITIMER_REAL,
              &(struct itimerval){{0, period / MICROSECOND}, {0, period / MICROSECOND}}, NULL);
}

struct task *tasks_find(const struct exact *exact, pid_t pid)
{
    /* NOLINTNEXTLINE(performance-no-int-to-ptr) */
    return (struct task *)map_get(&exact->by_pid, (uint64_t)pid);
}

/* It has no number, and no turn, until its parent reports it. Without memory the run ends. */
struct task *tasks_add(struct exact *exact, pid_t pid)
{
    struct task *task = malloc(sizeof(*task));
    struct tracee *tracee = threads_find(exact->tracer, pid);
    if (!task || !tracee || ARRAY_PUSH(&exact->tasks, task) < 0 ||
        map_set(&exact->by_pid, (uint64_t)pid, (uintptr_t)task) < 0)
        _exit(1);
    *task = (struct task){.tracee = tracee,
                          .pid = pid,
                          .group = pid,
                          .state = TASK_BLOCKED,
                          .stat_file = -1,
                          .deadline = NEVER};
    return task;
}

struct task *tasks_numbered(const struct exact *exact, uint64_t number)
{
    if (exact->current && exact->current->number == number)
        return exact->current;
    ARRAY_EACH (task, &exact->tasks)
        if (number && (*task)->number == number)
            return *task;
    return NULL;
}

/* Frees the tasks that are gone. Until then, pointers to them stay good. */
void tasks_sweep(struct exact *exact)
{
    for (size_t i = exact->tasks.count; i-- > 0;) {
        struct task *task = exact->tasks.items[i];
        if (task->state != TASK_GONE)
            continue;
        if (exact->current == task)
            exact->current = NULL;
        ARRAY_REMOVE(&exact->tasks, i, 1);
        free(task);
    }
}

void tasks_release_parent(struct exact *exact, const struct task *child)
{
    ARRAY_EACH (task, &exact->tasks)
        if ((*task)->vfork_child == child->pid)
            (*task)->vfork_child = 0;
}

static void mark_gone(struct exact *exact, struct task *task)
{
    map_set(&exact->by_pid, (uint64_t)task->pid, 0);
    threads_forget(exact->tracer, task->pid);
    close_fd(&task->stat_file);
    task->tracee = NULL;
    task->state = TASK_GONE;
    tasks_release_parent(exact, task);
    stir(exact, STIR_ALL);
}

/* A thread that execs takes the id of its process's first thread, which ends with no report. */
static struct task *take_over(struct exact *exact, struct task *leader)
{
    pid_t pid = leader->pid;
    struct task *actual = tasks_find(exact, tracee_event_pid(leader->tracee));
    if (!actual || actual == leader)
        return leader;
    mark_gone(exact, leader);
    map_set(&exact->by_pid, (uint64_t)actual->pid, 0);
    if (threads_rename(exact->tracer, actual->tracee, pid) < 0 ||
        map_set(&exact->by_pid, (uint64_t)pid, (uintptr_t)actual) < 0)
        _exit(1);
    close_fd(&actual->stat_file);
    actual->pid = pid;
    return actual;
}

static void note_report(struct exact *exact, pid_t pid, int status)
{
    struct task *task = tasks_find(exact, pid) ?: tasks_add(exact, pid);
    if (gdb_intercept(task, status))
        return;
    if (!WIFSTOPPED(status)) {
        culprit_note_end(exact, pid, status);
        services_note_exit(exact, pid, status);
        exact->command = pid == exact->command ? 0 : exact->command;
        timers_forget(exact, pid, true);
        return mark_gone(exact, task);
    }
    if (status >> 16 == PTRACE_EVENT_EXEC)
        task = take_over(exact, task);
    task->status = status;
    if (task->state == TASK_FREE)
        return lineage_pass_free(exact, task);
    if (task->state == TASK_BLOCKED)
        policy_note_ready(exact, task);
    task->state = TASK_STOPPED;
}

static bool take_report(struct exact *exact, int flags)
{
    int status;
    pid_t pid = waitpid(-1, &status, __WALL | flags);
    if (pid < 0 && errno == ECHILD)
        _exit(0);
    if (pid > 0)
        note_report(exact, pid, status);
    else if (!flags)
        gdb_poll();
    return pid > 0;
}

void tasks_collect(struct exact *exact)
{
    while (take_report(exact, WNOHANG))
        continue;
}

/* Sleeps until there is a report, or for `duration`. A tick that is not taken does not recur. */
void tasks_idle(struct exact *exact, int64_t duration)
{
    sigset_t report, tick;
    sigemptyset(&report);
    sigaddset(&report, SIGCHLD);
    sigemptyset(&tick);
    sigaddset(&tick, SIGALRM);
    struct timespec timeout = clock_timespec(duration > 0 ? duration : 0);
    bool is_long = duration > TICK;
    if (is_long)
        sigprocmask(SIG_BLOCK, &tick, NULL);
    sigtimedwait(&report, NULL, &timeout);
    if (is_long)
        sigprocmask(SIG_UNBLOCK, &tick, NULL);
    tasks_collect(exact);
}

/* The keeper signals the tracer with the rest of the run. */
bool tasks_told_to_stop(void)
{
    sigset_t pending;
    return sigpending(&pending) == 0 &&
           (sigismember(&pending, SIGTERM) || sigismember(&pending, SIGHUP));
}

/* Returns true once the task has stopped or gone, and false at a tick. */
bool task_await_tick(struct exact *exact, struct task *task)
{
    while (task->state == TASK_RUNNING || task->state == TASK_BLOCKED)
        if (!take_report(exact, 0))
            return false;
    return true;
}

/* `patience` may be NEVER. */
bool task_await(struct exact *exact, struct task *task, int64_t patience)
{
    for (int64_t began = gdb_clock(); !task_await_tick(exact, task);)
        if (gdb_clock() - began > patience)
            return false;
    return true;
}

void task_resume(struct task *task, int request, int signal)
{
    if (task->state == TASK_GONE)
        return;
    task->state = TASK_RUNNING;
    ptrace((enum __ptrace_request)gdb_before_resume(task, request), task->pid, NULL, (long)signal);
}

struct phrase task_proc_path(const struct task *task, const char *name)
{
    return phrase("/proc/%d/%s", task->pid, name);
}

struct phrase task_file_path(const struct task *task, uint64_t fd)
{
    return phrase("/proc/%d/fd/%d", task->pid, (int)fd);
}

int task_read_proc(const struct task *task, const char *name, struct buf *out)
{
    return read_file(AT_FDCWD, task_proc_path(task, name).text, out);
}

/*
 * Returns a descriptor of the tracer's for one of the task's open files, or -1. Before Linux 6.9
 * only a process's first thread can be asked, and it has none once it has exited.
 */
int task_borrow_file(const struct task *task, uint64_t fd)
{
    enum {
        OF_THREAD = O_EXCL /* PIDFD_THREAD */
    };
    AUTO_CLOSE int process = (int)syscall(SYS_pidfd_open, task->pid, OF_THREAD);
    if (process < 0)
        process = (int)syscall(SYS_pidfd_open, task->group, 0);
    return (int)syscall(SYS_pidfd_getfd, process, (int)fd, 0);
}

/* Says where a task stands. If it is stopped, this loads its registers. */
int64_t task_event(struct task *task)
{
    if (task->state != TASK_STOPPED)
        return task->state == TASK_GONE ? STOP_GONE
                                        : stop_event(STOP_BLOCKED, (int64_t)task_call(task));
    if (ptrace(PTRACE_GETREGS, task->pid, NULL, &task->tracee->regs) < 0)
        return STOP_GONE;
    int event = task->status >> 16, signal = WSTOPSIG(task->status);
    if (task->preempted)
        return stop_event(STOP_PREEMPTED,
                          task->at_lock ? PREEMPTED_AT_LOCK : event && event <= PTRACE_EVENT_CLONE);
    if (event == PTRACE_EVENT_SECCOMP)
        return stop_event(STOP_CALL, (int)task->tracee->regs.orig_rax);
    if (event)
        return stop_event(STOP_TRACE, event);
    return signal == CALL_RETURNED ? stop_event(STOP_RETURN, (int64_t)task_call(task))
                                   : stop_event(STOP_SIGNAL, signal);
}

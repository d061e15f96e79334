/*
 * alarm(), setitimer(), POSIX timers and timerfds are kept by the tracer, and the kernel's own are
 * never set. Those that count CPU time are left to the kernel, and signals.c notes them as a gap.
 *
 * A timerfd outlives the descriptor that set it, by dup() or fork(), and all have the same inode.
 * So its id is kept in the kernel's timer, as the interval of one that is not running.
 */
#include "fs/base/directory.h"
#include "fs/base/proc_text.h"
#include "snapd/init/tracer/exact/exact.h"

#include <fcntl.h>
#include <poll.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>
#include <sys/time.h>
#include <sys/timerfd.h>

#define SET_EXPIRATIONS _IOW('T', 0, uint64_t)
#define TAG_SECONDS (1 << 30) /* of an interval whose nanoseconds are an id */

static struct timer *find(struct exact *exact, const struct task *task, enum timer_kind kind,
                          int id)
{
    ARRAY_EACH (timer, &exact->timers)
        if (timer->kind == kind && timer->id == id &&
            (kind == TIMER_FILE || timer->group == task->group))
            return timer;
    return NULL;
}

static struct timer *add(struct exact *exact, const struct task *task, enum timer_kind kind, int id,
                         int clock)
{
    struct timer timer = {
        .kind = kind, .group = task->group, .id = id, .clock = clock, .deadline = NEVER};
    int64_t offset;
    return run_clock_offset(exact, clock, &offset) && ARRAY_PUSH(&exact->timers, timer) == 0
               ? ARRAY_LAST(&exact->timers)
               : NULL;
}

static void drop(struct exact *exact, const struct timer *timer)
{
    if (timer)
        ARRAY_REMOVE(&exact->timers, (size_t)(timer - exact->timers.items), 1);
}

/* An exec ends only the POSIX timers. A timerfd that is running may have another holder. */
void timers_forget(struct exact *exact, pid_t group, bool all)
{
    for (size_t i = exact->timers.count; i-- > 0;) {
        const struct timer *timer = exact->timers.items + i;
        bool ends = timer->kind == TIMER_FILE ? all && timer->deadline == NEVER
                                              : all || timer->kind == TIMER_POSIX;
        if (timer->group == group && ends)
            drop(exact, timer);
    }
}

static struct timer *alarm_of(struct exact *exact, const struct task *task)
{
    return find(exact, task, TIMER_ALARM, 0) ?: add(exact, task, TIMER_ALARM, 0, CLOCK_MONOTONIC);
}

/* Returns 0 for a timerfd that has none, and -1 for another file. */
static int id_of_file(int file)
{
    struct itimerspec setting;
    if (timerfd_gettime(file, &setting) < 0)
        return -1;
    return setting.it_interval.tv_sec == TAG_SECONDS ? (int)setting.it_interval.tv_nsec : 0;
}

static int set_file(int file, int id, long nanoseconds)
{
    return timerfd_settime(file, 0, &(struct itimerspec){{TAG_SECONDS, id}, {0, nanoseconds}},
                           NULL);
}

/* Setting a timerfd clears its count. */
static struct timer *file_timer_of(struct exact *exact, const struct task *task, int fd, bool clear)
{
    static int last_id;
    AUTO_CLOSE int file = task_borrow_file(task, (uint64_t)fd);
    int id = id_of_file(file);
    if (id < 0 || (!id && !clear))
        return NULL;
    id = id ?: ++last_id;
    struct timer *timer =
        find(exact, task, TIMER_FILE, id)
            ?: add(exact, task, TIMER_FILE, id, sleeps_clock_of_file(task->pid, fd));
    if (!timer)
        return NULL;
    timer->group = task->group;
    timer->fd = fd;
    if (clear)
        set_file(file, id, 0);
    return timer;
}

/* Returns -1 unless that descriptor is of the timer, and else makes it the timer's. */
static int borrow_timer(struct timer *timer, const struct task *task, int fd)
{
    AUTO_CLOSE int file = task_borrow_file(task, (uint64_t)fd);
    if (id_of_file(file) != timer->id)
        return -1;
    timer->group = task->group;
    timer->fd = fd;
    return dup(file);
}

/* Returns -1 if the task has none but `closed`. */
static int search_task(struct timer *timer, const struct task *task, int closed)
{
    AUTO_STRINGS struct strings names = {0};
    AUTO_CLOSE int files = open(task_proc_path(task, "fd").text, O_RDONLY | O_CLOEXEC);
    list_directory(files, &names);
    ARRAY_EACH (name, &names) {
        char target[32] = "";
        int fd = (int)strtol(*name, NULL, 10), file;
        if (fd != closed && readlinkat(files, *name, target, sizeof(target) - 1) > 0 &&
            strcmp(target, "anon_inode:[timerfd]") == 0 &&
            (file = borrow_timer(timer, task, fd)) >= 0)
            return file;
    }
    return -1;
}

/* Returns a descriptor of a timerfd, or -1 if the run has none but the one that `closer` closes. */
static int find_file(struct exact *exact, struct timer *timer, const struct task *closer)
{
    int file = -1;
    ARRAY_EACH (task, &exact->tasks)
        if (file < 0 && !closer && (*task)->group == timer->group)
            file = borrow_timer(timer, *task, timer->fd);
    pid_t searched = 0;
    ARRAY_EACH (item, &exact->tasks) {
        const struct task *task = *item;
        if (file >= 0 || task->group == searched || task->exiting || task->state == TASK_GONE)
            continue;
        searched = task->group;
        bool closes = closer && closer->group == task->group;
        file = search_task(timer, task, closes ? (int)task_argument(closer, 0) : -1);
    }
    return file;
}

/* The timer that a call names, or NULL if it is the kernel's to answer. */
static struct timer *named(struct exact *exact, const struct task *task)
{
    int id = (int)task_argument(task, 0);
    switch (task_call(task)) {
    case SYS_setitimer:
    case SYS_getitimer:
        return id == ITIMER_REAL ? alarm_of(exact, task) : NULL;
    case SYS_timerfd_settime:
    case SYS_timerfd_gettime:
        return file_timer_of(exact, task, id, task_call(task) == SYS_timerfd_settime);
    default:
        return find(exact, task, TIMER_POSIX, id);
    }
}

static int64_t unit_of(const struct timer *timer)
{
    return timer->kind == TIMER_ALARM ? MICROSECOND : 1;
}

static int64_t time_left(const struct timer *timer, int64_t now)
{
    return timer->deadline == NEVER                 ? 0
           : timer->deadline - now > unit_of(timer) ? timer->deadline - now
                                                    : unit_of(timer);
}

static int report(struct exact *exact, struct task *task, const struct timer *timer,
                  uint64_t address)
{
    int64_t left = time_left(timer, exact->now), unit = unit_of(timer),
            pairs[] = {timer->interval / SECOND, timer->interval % SECOND / unit, left / SECOND,
                       left % SECOND / unit};
    return task_write(exact, task, address, pairs, sizeof(pairs)) ? 0 : -EFAULT;
}

void timers_get(struct exact *exact, struct task *task)
{
    const struct timer *timer = named(exact, task);
    if (!timer)
        return;
    run_clock_read(exact);
    tracee_answer(task->tracee, report(exact, task, timer, task_argument(task, 1)));
}

void timers_set(struct exact *exact, struct task *task)
{
    struct timer *timer = named(exact, task);
    int argument = task_call(task) == SYS_setitimer ? 1 : 2;
    uint64_t new = task_argument(task, argument), old = task_argument(task, argument + 1);
    int64_t pairs[4] = {0}, offset = 0;
    if (!timer || ((new || argument == 2) && !task_read(exact, task, new, pairs, sizeof(pairs))))
        return;
    int64_t interval = run_clock_span(pairs, unit_of(timer)),
            value = run_clock_span(pairs + 2, unit_of(timer));
    if (interval < 0 || value < 0)
        return;
    int64_t now = run_clock_read(exact);
    tracee_answer(task->tracee, old ? report(exact, task, timer, old) : 0);
    bool absolute = argument == 2 && task_argument(task, 1) & TIMER_ABSTIME;
    run_clock_offset(exact, timer->clock, &offset);
    timer->deadline = !value ? NEVER : absolute ? value - offset : value + now;
    timer->interval = interval;
    timer->unread = 0;
}

void timers_alarm(struct exact *exact, struct task *task)
{
    struct timer *timer = alarm_of(exact, task);
    if (!timer)
        return;
    int64_t now = run_clock_read(exact), left = time_left(timer, now),
            seconds = (unsigned)task_argument(task, 0);
    tracee_answer(task->tracee, left && left < SECOND ? 1 : (left + SECOND / 2) / SECOND);
    timer->deadline = seconds ? now + seconds * SECOND : NEVER;
    timer->interval = 0;
}

static void note_created(struct exact *exact, struct task *task)
{
    int id;
    if (task->tracee->regs.rax || !task_read(exact, task, task_argument(task, 2), &id, sizeof(id)))
        return;
    struct timer *timer = add(exact, task, TIMER_POSIX, id, (int)task_argument(task, 0));
    if (!timer)
        return;
    timer->event = (struct sigevent){.sigev_value.sival_int = id, .sigev_signo = SIGALRM};
    if (task_argument(task, 1))
        task_read(exact, task, task_argument(task, 1), &timer->event, sizeof(timer->event));
}

void timers_create(struct exact *exact, struct task *task)
{
    (void)exact;
    task->on_return = note_created;
}

void timers_delete(struct exact *exact, struct task *task)
{
    drop(exact, named(exact, task));
}

void timers_close(struct exact *exact, struct task *task)
{
    for (size_t i = exact->timers.count; i-- > 0;) {
        struct timer *timer = exact->timers.items + i;
        if (timer->kind != TIMER_FILE || timer->group != task->group ||
            timer->fd != (int)task_argument(task, 0))
            continue;
        AUTO_CLOSE int other = timer->deadline == NEVER ? -1 : find_file(exact, timer, task);
        if (other < 0)
            drop(exact, timer);
    }
    stir(exact, STIR_FILES);
}

bool timers_has_posix(struct exact *exact, const struct task *task, int id)
{
    return find(exact, task, TIMER_POSIX, id);
}

/* Returns false if that cannot be told, as another timer has the same signal. */
static bool is_pending(const struct exact *exact, const struct timer *timer)
{
    const struct sigevent *event = &timer->event;
    ARRAY_EACH (other, &exact->timers)
        if (other != timer && other->group == timer->group &&
            other->event.sigev_signo == event->sigev_signo)
            return false;
    bool to_thread = event->sigev_notify & SIGEV_THREAD_ID;
    const char *name = to_thread ? "\nSigPnd:" : "\nShdPnd:";
    AUTO_BUF struct buf status = {0};
    task_read_proc(&(struct task){.pid = to_thread ? event->_sigev_un._tid : timer->group},
                   "status", &status);
    return hex_number_after(&status, name) >> (event->sigev_signo - 1) % 64 & 1;
}

/* The kernel would queue a real-time signal again and again, but a timer has one at a time. */
static void fire_posix(const struct exact *exact, struct timer *timer, uint64_t count)
{
    timer->unread += count;
    if (timer->interval && timer->event.sigev_notify != SIGEV_NONE && is_pending(exact, timer))
        return;
    const struct sigevent *event = &timer->event;
    siginfo_t info = {.si_signo = event->sigev_signo, .si_code = SI_TIMER};
    info.si_timerid = timer->id;
    info.si_overrun = (int)(timer->unread - 1);
    timer->unread = 0;
    info.si_value = event->sigev_value;
    if (event->sigev_notify & SIGEV_THREAD_ID)
        syscall(SYS_rt_tgsigqueueinfo, timer->group, event->_sigev_un._tid, info.si_signo, &info);
    else if (event->sigev_notify != SIGEV_NONE)
        syscall(SYS_rt_sigqueueinfo, timer->group, info.si_signo, &info);
}

/* A kernel without checkpointing cannot set the count, and there each read finds 1. */
static void fire_file(struct exact *exact, struct timer *timer, uint64_t count)
{
    AUTO_CLOSE int file = find_file(exact, timer, NULL);
    struct pollfd readable = {file, POLLIN, 0};
    if (file < 0)
        return drop(exact, timer);
    timer->unread = count + (poll(&readable, 1, 0) > 0 ? timer->unread : 0);
    if (ioctl(file, SET_EXPIRATIONS, &timer->unread) < 0 && set_file(file, timer->id, 1) == 0)
        poll(&readable, 1, 1);
}

void timers_fire(struct exact *exact, uint64_t index)
{
    int64_t now = run_clock_read(exact);
    if (index >= exact->timers.count || exact->timers.items[index].deadline > now)
        return journal_diverge(exact, NULL, stop_event(STOP_SIGNAL, SIGALRM), STOP_GONE);
    struct timer *timer = exact->timers.items + index;
    int64_t count = timer->interval ? (now - timer->deadline) / timer->interval + 1 : 1;
    timer->deadline = timer->interval ? timer->deadline + count * timer->interval : NEVER;
    if (timer->kind == TIMER_ALARM)
        kill(timer->group, SIGALRM);
    else if (timer->kind == TIMER_POSIX)
        fire_posix(exact, timer, (uint64_t)count);
    else
        fire_file(exact, timer, (uint64_t)count);
    stir(exact, STIR_ALL);
}

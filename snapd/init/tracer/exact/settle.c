/*
 * Calls block in the real kernel, so the tracer models no pipe, socket or futex. But a task that is
 * woken finishes its call by itself, beside the one whose turn it is. So before the next call is
 * made, every task that may have been woken is waited for, until it has stopped or sleeps again.
 * The kernel is then in a state that depends only on the order of the turns.
 */
#include "snapd/init/tracer/exact/exact.h"

#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/syscall.h>

#define FIRST_PAUSE (15 * MICROSECOND)
#define LONGEST_PAUSE MILLISECOND

enum {
    FIELDS_BEFORE_FLAGS = 6, /* in /proc/PID/stat, from the state on */
    FLAG_EXITING = 4,
};

/* Returns the letter of its state. One that sleeps on its way out counts as running. */
static char kernel_state(struct task *task)
{
    char text[192];
    if (task->stat_file < 0) {
        snprintf(text, sizeof(text), "/proc/%d/task/%d/stat", task->pid, task->pid);
        task->stat_file = open(text, O_RDONLY | O_CLOEXEC);
    }
    ssize_t length = pread(task->stat_file, text, sizeof(text) - 1, 0);
    text[length > 0 ? length : 0] = 0;
    const char *name_end = strrchr(text, ')'), *field = name_end;
    for (int i = 0; field && i <= FIELDS_BEFORE_FLAGS; i++)
        field = strchr(field + 1, ' ');
    if (!field)
        return 'X';
    if (name_end[2] == 'S' && strtoul(field, NULL, 10) & FLAG_EXITING)
        return 'R';
    return name_end[2];
}

bool task_is_asleep(struct task *task)
{
    return kernel_state(task) == 'S';
}

/* An old SIGCHLD ends a pause at once, and another pause costs less than a look at the task. */
static void pause_for(struct exact *exact, const struct task *task, int64_t duration)
{
    enum task_state was = task->state;
    for (int64_t began = clock_steady(); task->state == was && clock_steady() - began < duration;)
        tasks_idle(exact, duration);
}

/* A stopped task moves too, if it has been killed. */
static void settle_task(struct exact *exact, struct task *task)
{
    enum task_state was = task->state;
    int64_t pause = FIRST_PAUSE;
    for (int64_t began = clock_steady(); task->state == was && clock_steady() - began < PATIENCE;) {
        char state = kernel_state(task);
        if (state == 'S' || (state == 't' && was == TASK_STOPPED))
            return;
        if (state != 'R' && state != 'D')
            return tasks_collect(exact);
        pause_for(exact, task, pause);
        pause += pause < LONGEST_PAUSE ? pause / 2 : 0;
    }
}

static bool any_moves(struct exact *exact)
{
    ARRAY_EACH (task, &exact->tasks)
        if (((*task)->state == TASK_BLOCKED || (*task)->state == TASK_STOPPED) &&
            strchr("RD", kernel_state(*task)))
            return true;
    return false;
}

/*
 * The parent gets its SIGCHLD when the tracer takes the report of an exit, and which of its threads
 * does depends on which are asleep. So those that the closing of files woke must have stopped
 * first.
 */
static void settle_exit(struct exact *exact)
{
    int64_t began = clock_steady();
    for (int calm = 0; calm < 2 && clock_steady() - began < PATIENCE;) {
        calm = any_moves(exact) ? 0 : calm + 1;
        if (!calm)
            clock_sleep(4 * FIRST_PAUSE);
    }
}

/* For a task that has just been resumed into a call, which mostly returns at once. */
void settle_entry(struct exact *exact, struct task *task)
{
    if (task->exiting && (task_call(task) == SYS_exit_group || task->pid == task->group))
        settle_exit(exact);
    pause_for(exact, task, FIRST_PAUSE);
    if (task->state == TASK_BLOCKED)
        settle_task(exact, task);
}

static bool may_have_moved(const struct task *task, enum stir level, uint64_t futex)
{
    if (task->state != TASK_BLOCKED)
        return task->state == TASK_STOPPED && level == STIR_ALL;
    return level == STIR_ALL || (level == STIR_FILES && !task->sleeps) ||
           (futex && task->futex == futex);
}

/* A task that finishes its call can wake another, so this goes round until none has. */
void settle_stirred(struct exact *exact)
{
    sends_flush();
    while (exact->stirred || exact->woken_futex) {
        enum stir level = exact->stirred;
        uint64_t futex = exact->woken_futex;
        exact->stirred = STIR_NONE;
        exact->woken_futex = 0;
        for (size_t i = 0; i < exact->tasks.count; i++) {
            struct task *task = exact->tasks.items[i];
            if (!may_have_moved(task, level, futex))
                continue;
            bool in_file = task->state == TASK_BLOCKED && !task->sleeps;
            settle_task(exact, task);
            if (in_file && task->state == TASK_STOPPED)
                stir(exact, STIR_FILES);
        }
    }
}

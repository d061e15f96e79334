/*
 * The exact recorder lets one thread of the whole run execute at a time, and logs the order.
 *
 * A system call stops its thread, unless it is a shortcut (shortcut.h). A turn takes one thread, a
 * task, from one stop to the next: the tracer acts on the stop, resumes the task, and waits until
 * it has stopped again or sleeps in the kernel. A task that runs for long without a call is
 * preempted (preempt.c).
 *
 * - Between turns no task moves (settle.c), so what a call does follows from the order alone.
 * - The kernel keeps no time for the run. The tracer takes over timeouts and timers, and firing one
 *   is an entry in the journal like a turn.
 * - A recording chooses each entry (policy.c), and a replay reads it. All else is the same code,
 *   which leaves the same bytes in a task's registers and memory.
 * - No wait for one task is endless while others could run. Where control has to be given up, the
 *   run goes on, and the tape notes a gap or a divergence.
 */
#include "snapd/init/tracer/exact/services.h"

#include <sys/ptrace.h>
#include <sys/wait.h>

#define LAST_PAUSE (500 * MILLISECOND)
#define CHAOS_TICK (TICK / 4)
#define PAUSE (10 * MILLISECOND)

static void act_on_trace_event(struct exact *exact, struct task *task)
{
    int event = task->status >> 16;
    task->on_return = NULL;
    if (event == PTRACE_EVENT_EXEC) {
        lineage_note_exec(exact, task);
    } else if (event != PTRACE_EVENT_STOP) {
        lineage_note_child(exact, task);
        task->preempted = true; /* so that the child may be the first to go on */
    } else if (WSTOPSIG(task->status) != SIGTRAP) {
        ptrace(PTRACE_LISTEN, task->pid, NULL, NULL); /* job control */
        task->state = TASK_BLOCKED;
        stir(exact, STIR_ALL);
    }
}

/* Returns the signal to resume the task with. */
static int act(struct exact *exact, struct task *task, int64_t event)
{
    task->preempted = task->at_lock = task->blocks = false;
    switch (event & (STOP_KINDS - 1)) {
    case STOP_CALL:
        syscalls_enter(exact, task);
        return 0;
    case STOP_RETURN:
        if (task->on_return)
            STEAL(task->on_return)(exact, task);
        return 0;
    case STOP_SIGNAL:
        return signals_receive(exact, task, WSTOPSIG(task->status));
    case STOP_TRACE:
        act_on_trace_event(exact, task);
        return 0;
    default:
        return 0;
    }
}

static void enter_blocking_call(struct exact *exact, struct task *task)
{
    task_resume(task, task->exiting ? PTRACE_CONT : PTRACE_SYSCALL, 0);
    task->state = TASK_BLOCKED;
    task->blocked_at = exact->now;
    settle_entry(exact, task);
}

static void take_turn(struct exact *exact, struct task *task, int64_t event)
{
    struct task *last = exact->current;
    if (last && last != task && last->state != TASK_GONE)
        journal_note_switch(exact, last, task_event(last));
    exact->current = task;
    int signal = act(exact, task, event);
    culprit_note_turn(exact, task, event, signal);
    gdb_note_turn(task, event, signal);
    if (task->state == TASK_FREE)
        ptrace(PTRACE_CONT, task->pid, NULL, NULL);
    if (task->state != TASK_STOPPED || task->preempted)
        return;
    if (task->blocks)
        return enter_blocking_call(exact, task);
    readings_begin_turn(exact);
    shortcuts_begin_turn(exact, task);
    if (following(exact) && journal_peek(exact).kind == ENTRY_MARK)
        seek_run(exact, task, signal);
    else
        preempt_run(exact, task, signal, event == STOP_PREEMPTED);
    readings_end_turn(exact);
    shortcuts_end_turn(exact, task);
}

/* In a replay, a call that waited for the outside may take as long again. */
static void end_wait(struct exact *exact, struct task *task, bool expired)
{
    task->expired = expired;
    if (task->state == TASK_BLOCKED && task->on_return && (expired || task->given))
        ptrace(PTRACE_INTERRUPT, task->pid, NULL, NULL);
    task_await(exact, task, PATIENCE + exact->now - task->blocked_at);
    for (int64_t began = clock_steady();
         task->state == TASK_FREE && clock_steady() - began < PATIENCE;)
        tasks_idle(exact, PAUSE);
}

static void give_turn(struct exact *exact, struct entry entry)
{
    struct task *task = tasks_numbered(exact, entry.number);
    if (task)
        end_wait(exact, task, entry.kind == ENTRY_TIMEOUT);
    int64_t event = task ? task_event(task) : STOP_GONE, expected = journal_value(exact, event);
    if (event != expected)
        journal_diverge(exact, task, expected, event);
    if (!task || task->state != TASK_STOPPED)
        return;
    if (event == STOP_GONE)
        task->state = TASK_BLOCKED; /* it has been killed, and is yet to be reported */
    else
        take_turn(exact, task, event);
}

static void pause_run(struct exact *exact, int64_t duration, bool (*until)(void))
{
    for (int64_t began = clock_steady(); clock_steady() - began < duration && !(until && until());)
        tasks_idle(exact, PAUSE);
}

static void carry_out(struct exact *exact, struct entry entry)
{
    switch (entry.kind) {
    case ENTRY_TURN:
    case ENTRY_TIMEOUT:
        return give_turn(exact, entry);
    case ENTRY_TIMER:
        return timers_fire(exact, entry.number);
    case ENTRY_IDLE:
        run_clock_read(exact);
        return services_act(exact, entry.number);
    case ENTRY_STOP:
        gdb_note_end();
        pause_run(exact, PATIENCE + 2 * run_clock_read(exact), tasks_told_to_stop);
        return journal_close(exact);
    default:
        return journal_close(exact);
    }
}

static struct entry choose_entry(struct exact *exact)
{
    uint64_t action = services_choose(exact);
    return action ? (struct entry){ENTRY_IDLE, action} : policy_choose(exact);
}

static struct entry next_entry(struct exact *exact)
{
    enum {
        STEPS_BETWEEN_CHECKS = 64
    };
    if (following(exact) && exact->steps % STEPS_BETWEEN_CHECKS == 0 && tasks_told_to_stop())
        journal_close(exact);
    struct entry entry = following(exact) ? (struct entry){ENTRY_END, 0} : choose_entry(exact);
    if (exact->mode == JOURNAL_WRITING && tasks_told_to_stop()) /* before a task has its signal */
        entry = (struct entry){ENTRY_STOP, 0};
    return journal_entry(exact, entry);
}

static void step(struct exact *exact)
{
    exact->steps++;
    carry_out(exact, next_entry(exact));
    settle_stirred(exact);
    tasks_sweep(exact);
    if (exact->mode == JOURNAL_CLOSED && exact->schedule->divergence.step)
        gdb_note_divergence();
    else if (exact->mode == JOURNAL_CLOSED)
        gdb_note_end();
}

void turns_follow(struct tracer *tracer, pid_t command)
{
    struct exact exact = {.tracer = tracer,
                          .schedule = tape_at(tracer->tape, TAPE_START, sizeof(*exact.schedule)),
                          .command = command};
    cpus_pin(&exact, command);
    journal_open(&exact);
    gdb_begin(&exact);
    culprit_note_process(&exact, command, 0);
    run_clock_begin(&exact);
    policy_begin(&exact);
    tasks_begin(exact.hold_odds ? CHAOS_TICK : TICK);
    struct task *first = tasks_add(&exact, command);
    first->number = ++exact.tasks_made;
    first->state = TASK_FREE;
    services_begin(&exact, first);
    while (!exact.services && first->state == TASK_FREE)
        tasks_idle(&exact, PAUSE);
    while (exact.command)
        step(&exact);
    gdb_note_end();
    while (services_wind_down(&exact))
        step(&exact);
    /* The keeper now kills what is left, which must not get further in one run than in another. */
    pause_run(&exact, tasks_told_to_stop() ? 0 : LAST_PAUSE, NULL);
    for (;;)
        step(&exact);
}

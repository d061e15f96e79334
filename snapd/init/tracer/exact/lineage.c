/*
 * New threads and programs. A program that is 32-bit, or whose memory is closed to the tracer,
 * cannot take turns. It runs free, as do its children, until they execute one that can.
 */
#include "snapd/init/tracer/exact/outside.h"

#include <sys/ptrace.h>
#include <sys/wait.h>

void lineage_note_child(struct exact *exact, struct task *parent)
{
    struct tracee *tracee = parent->tracee;
    pid_t pid = tracee_event_pid(tracee);
    if (!pid)
        return;
    struct task *child = tasks_find(exact, pid) ?: tasks_add(exact, pid);
    uint64_t kind = threads_kind_of_child(&tracee->regs);
    tracee->child = event_claim(exact->tracer, tracee, kind);
    if (threads_note_child(exact->tracer, tracee, pid) < 0)
        _exit(1);
    child->number = ++exact->tasks_made;
    child->group = kind == EVENT_THREAD ? parent->group : pid;
    child->image = parent->image;
    child->kernel_vdso = parent->kernel_vdso;
    child->cpus = parent->cpus;
    policy_note_new(exact, child);
    if (kind != EVENT_THREAD)
        culprit_note_process(exact, pid, parent->group);
    if (parent->state == TASK_FREE) {
        if (child->state == TASK_STOPPED)
            ptrace(PTRACE_CONT, pid, NULL, NULL);
        child->state = TASK_FREE;
        return;
    }
    if (kind == EVENT_THREAD)
        traps_note_thread(exact, parent);
    if (parent->status >> 16 == PTRACE_EVENT_VFORK)
        parent->vfork_child = pid;
    task_await(exact, child, PATIENCE);
}

void lineage_begin(struct exact *exact, struct task *command)
{
    exact->begun = true;
    cpus_begin(exact, command);
    files_begin(exact, command);
}

void lineage_note_exec(struct exact *exact, struct task *task)
{
    if (!exact->begun)
        lineage_begin(exact, task);
    int controlled = program_prepare(exact->tracer, task->tracee);
    if (controlled < 0)
        _exit(1);
    task->kernel_vdso = task->tracee->regs.rip; /* the prologue is there */
    traps_note_exec(exact, task);
    timers_forget(exact, task->group, false);
    culprit_note_exec(exact, task->group);
    tasks_release_parent(exact, task);
    stir(exact, STIR_ALL);
    task->state = controlled ? TASK_STOPPED : TASK_FREE;
}

/* Acts on a free task's stop at once. */
void lineage_pass_free(struct exact *exact, struct task *task)
{
    int event = task->status >> 16, signal = WSTOPSIG(task->status);
    if (event == PTRACE_EVENT_EXEC) {
        task->state = TASK_STOPPED;
        return;
    }
    if (event == PTRACE_EVENT_STOP && signal != SIGTRAP) {
        ptrace(PTRACE_LISTEN, task->pid, NULL, NULL);
        return;
    }
    ptrace(PTRACE_GETREGS, task->pid, NULL, &task->tracee->regs);
    if (event == PTRACE_EVENT_SECCOMP)
        outside_pass_free(exact, task);
    if (event && event <= PTRACE_EVENT_CLONE)
        lineage_note_child(exact, task);
    bool delivers = !event && signal != CALL_RETURNED &&
                    (signal != SIGSEGV || !clocks_serve_counter(exact->tracer, task->tracee));
    ptrace(PTRACE_CONT, task->pid, NULL, (long)(delivers ? signal : 0));
}

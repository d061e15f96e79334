/*
 * Tracking threads. Each has an entry on the tape, which %gs points to, and in a replay it is
 * matched with a recorded thread. There it also gets that thread's id: children are started one at
 * a time, and before each the keeper is told which id comes next.
 *
 * A new thread's first stop and its parent's report of it come in either order. It runs after both.
 */
#include "snapd/init/tracer/internal.h"

#include <sched.h>
#include <string.h>
#include <sys/ptrace.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <time.h>

static struct tracee *lookup(const struct tracer *tracer, pid_t pid)
{
    /* NOLINTNEXTLINE(performance-no-int-to-ptr) */
    return (struct tracee *)map_get(&tracer->tracees, (uint64_t)pid);
}

struct tracee *threads_find(struct tracer *tracer, pid_t pid)
{
    struct tracee *known = lookup(tracer, pid);
    AUTO_FREE struct tracee *fresh = known ? NULL : malloc(sizeof(*fresh));
    if (!fresh)
        return known;
    *fresh = (struct tracee){.pid = pid, .stand_in = -1};
    return map_set(&tracer->tracees, (uint64_t)pid, (uintptr_t)fresh) < 0 ? NULL : STEAL(fresh);
}

static struct tape_thread *recorded_thread(const struct tracer *tracer, uint64_t offset)
{
    return tape_at(tracer->tape, offset, sizeof(struct tape_thread));
}

/* `model` is the thread that started it, or NULL. */
static tape_offset add_tape_thread(struct tracer *tracer, struct tracee *tracee,
                                   const struct tape_thread *model, tape_offset counterpart)
{
    tape_offset at = tape_allocate(tracer->tape, sizeof(struct tape_thread), TAPE_SIZE);
    const struct tape_thread *part = recorded_thread(tracer, counterpart);
    tracee->counterpart = part ? counterpart : 0;
    tracee->thread = recorded_thread(tracer, at) ?: &tracer->header->spare;
    if (!at)
        return 0;
    struct tape_thread *thread = tracee->thread;
    *thread = (struct tape_thread){
        .address = TAPE_ADDRESS + at, .counterpart = tracee->counterpart, .pid = tracee->pid};
    if (model) {
        memcpy(thread->name, model->name, sizeof(thread->name));
        thread->burst = model->burst;
        thread->uses_counter = model->uses_counter;
        thread->kernel_clock = model->kernel_clock;
    }
    for (unsigned i = 0; i < TRACKS; i++) {
        bool own =
            i == CLOCK_PROCESS_CPUTIME_ID || i == CLOCK_THREAD_CPUTIME_ID || i == TRACK_OTHER_CPU;
        thread->tracks[i].chunk = part ? part->tracks[i].first : 0;
        thread->tracks[i].lead = model && !own ? model->tracks[i].lead : 0;
    }
    *tracer->last_thread = at;
    tracer->last_thread = &thread->next;
    return at;
}

static void leave_process(struct tracee *tracee)
{
    if (tracee->process && --tracee->process->threads == 0)
        free(tracee->process);
    tracee->process = NULL;
}

static int lead_process(struct tracee *tracee, const struct process *model, tape_offset place)
{
    struct process *process = malloc(sizeof(*process));
    if (!process)
        return -ENOMEM;
    *process = *model;
    process->threads = 1;
    process->first = tracee->thread->process = place;
    process->counterpart = tracee->counterpart;
    leave_process(tracee);
    tracee->process = process;
    return 0;
}

int threads_add_first(struct tracer *tracer, pid_t pid)
{
    struct tracee *first = threads_find(tracer, pid);
    if (!first)
        return -ENOMEM;
    tape_offset recorded = tracer->replaying ? tracer->header->recorded.threads : 0;
    tracer->spare_pid = (pid > getpid() ? pid : getpid()) + 1;
    const struct tape_thread *thread;
    for (tape_offset at = recorded; (thread = recorded_thread(tracer, at));
         at = thread->next > at ? thread->next : 0)
        if (thread->pid >= tracer->spare_pid && thread->pid < INT32_MAX / 2)
            tracer->spare_pid = thread->pid + 1;
    first->begun = true;
    first->lineage = mix(tracer->header->seed, 0);
    tape_offset place = add_tape_thread(tracer, first, NULL, recorded);
    clocks_begin(tracer, first->thread);
    return lead_process(first, &(struct process){0}, place);
}

uint64_t threads_kind_of_child(const struct user_regs_struct *regs)
{
    return regs->orig_rax == SYS_clone && regs->rdi & CLONE_THREAD ? EVENT_THREAD : EVENT_PROCESS;
}

/* A claim outlasts a call that fails, as a signal makes the kernel start a fork over. */
static void choose_pid(struct tracer *tracer, struct tracee *parent)
{
    uint64_t what = threads_kind_of_child(&parent->entry);
    if (!parent->child || parent->child->what != what)
        parent->child = event_claim(tracer, parent, what);
    const struct tape_thread *part =
        parent->child ? recorded_thread(tracer, parent->child->value) : NULL;
    int pid = part ? part->pid : tracer->spare_pid++, problem;
    if (send(tracer->pid_chooser, &pid, sizeof(pid), MSG_NOSIGNAL) < 0 ||
        recv(tracer->pid_chooser, &problem, sizeof(problem), 0) <= 0 || problem)
        tape_note_gap(tracer->tape, GAP_PIDS);
}

static void leave_fork_queue(struct tracer *tracer, struct tracee *tracee)
{
    struct tracee **at = &tracer->fork_queue;
    while (*at && *at != tracee)
        at = &(*at)->next_in_queue;
    if (!*at)
        return;
    *at = STEAL(tracee->next_in_queue);
    tracee->on_return = NULL;
    if (at == &tracer->fork_queue && *at) {
        choose_pid(tracer, *at);
        (*at)->waits = false;
        tracee_resume(*at, 0);
    }
}

void threads_before_child(struct tracer *tracer, struct tracee *tracee)
{
    struct tracee **at = &tracer->fork_queue;
    while (*at)
        at = &(*at)->next_in_queue;
    *at = tracee;
    tracee->on_return = leave_fork_queue;
    tracee->waits = tracer->fork_queue != tracee;
    if (!tracee->waits)
        choose_pid(tracer, tracee);
}

/* %gs is 0 where the tape could not be mapped. */
static void start_thread(struct tracee *tracee)
{
    if (!tracee->begun || !tracee->process)
        return;
    if (ptrace(PTRACE_GETREGS, tracee->pid, NULL, &tracee->regs) == 0 &&
        tracee->regs.gs_base - TAPE_ADDRESS < TAPE_SIZE) {
        tracee->regs.gs_base = tracee->thread->address;
        tracee_store(tracee);
    }
    tracee_resume(tracee, 0);
}

void threads_note_first_stop(struct tracee *tracee)
{
    tracee->begun = true;
    start_thread(tracee);
}

int threads_note_child(struct tracer *tracer, struct tracee *parent, pid_t pid)
{
    struct tracee *child = threads_find(tracer, pid);
    if (!child)
        return -ENOMEM;
    uint64_t what = threads_kind_of_child(&parent->regs);
    const struct tape_event *recorded = STEAL(parent->child);
    leave_fork_queue(tracer, parent);
    child->lineage = event_fresh_key(tracer, parent);
    tape_offset place =
        add_tape_thread(tracer, child, parent->thread, recorded ? (tape_offset)recorded->value : 0);
    event_log(tracer, parent, what, place, NULL);
    if (what == EVENT_THREAD) {
        leave_process(child);
        child->process = parent->process;
        child->process->threads++;
        parent->thread->threads++;
        child->thread->process = child->process->first;
    } else {
        TRY(lead_process(child, parent->process, place));
    }
    start_thread(child);
    return 0;
}

int threads_note_exec(struct tracer *tracer, struct tracee *tracee, const char *name)
{
    uint64_t hash = 0;
    for (const char *letter = name; *letter; letter++)
        hash = mix(hash, (uint8_t)*letter);
    uint64_t what = event_what(EVENT_EXEC, hash);
    const struct tape_event *recorded = event_claim(tracer, tracee, what);
    const struct tracee before = *tracee;
    tape_offset place =
        add_tape_thread(tracer, tracee, before.thread, recorded ? (tape_offset)recorded->value : 0);
    event_log(tracer, &before, what, place, NULL);
    memset(tracee->thread->name, 0, sizeof(tracee->thread->name));
    memcpy(tracee->thread->name, name, strnlen(name, sizeof(tracee->thread->name)));
    return lead_process(tracee, &(struct process){.reads_stop = before.process->reads_stop}, place);
}

int threads_rename(struct tracer *tracer, struct tracee *tracee, pid_t pid)
{
    TRY(map_set(&tracer->tracees, (uint64_t)tracee->pid, 0));
    tracee->pid = pid;
    return map_set(&tracer->tracees, (uint64_t)pid, (uintptr_t)tracee);
}

void threads_forget(struct tracer *tracer, pid_t pid)
{
    AUTO_FREE struct tracee *tracee = lookup(tracer, pid);
    if (!tracee)
        return;
    map_set(&tracer->tracees, (uint64_t)pid, 0);
    leave_fork_queue(tracer, tracee);
    leave_process(tracee);
    close_fd(&tracee->stand_in);
}

/*
 * Running a task to its next stop, and taking its turn away if it keeps others waiting.
 *
 * A replay has to find the same moment again, so the task is first watched for a while: its memory
 * is sampled a few times, to learn which words tell its moments apart. It is then stepped to an
 * instruction that a replay can patch, and the journal gets a mark. Most tasks make a call before
 * that, and the samples are dropped. A watched task takes no shortcuts, which could unmap memory.
 */
#include "fs/base/bytes.h"
#include "snapd/init/tracer/exact/patch_site.h"
#include "snapd/init/tracer/exact/samples.h"

#include <sys/ptrace.h>
#include <sys/wait.h>

#define STUCK SECOND /* asleep for so long, in a call that was not expected to wait */
#define COST_KEPT (10 * MILLISECOND)
#define SHORTEST_GAP (200 * MICROSECOND)

enum {
    GAPS_BEFORE_MARK = 2,
    GAP_IN_COSTS = 6,    /* a task runs for so many times what a sample costs */
    STEPS_FOR_BEST = 16, /* after these, a jump may cover several instructions */
    STEPS_FOR_JUMP = 48, /* and after these a breakpoint will do */
    MOST_STEPS = 96,
};

struct watch {
    struct samples samples;
    int64_t began, awake, sampled_at; /* on the real clock */
    int64_t first_sampled, sampled;   /* by time_run() */
    int64_t gap;                      /* between samples; 0 until it is known */
};

static void watch_free(struct watch *watch)
{
    samples_free(&watch->samples);
}

/* Its CPU time, where the kernel tells that. On a busy machine the real time says little. */
static int64_t time_run(const struct task *task)
{
    AUTO_BUF struct buf text = {0};
    task_read_proc(task, "schedstat", &text);
    return strtoll(buf_text(&text), NULL, 10) ?: gdb_clock();
}

static bool is_interrupt(const struct task *task)
{
    return task->state == TASK_STOPPED && task->status >> 16 == PTRACE_EVENT_STOP &&
           WSTOPSIG(task->status) == SIGTRAP;
}

/*
 * Returns true if it stopped for that. If it has come to a call meanwhile, the interrupt may still
 * be pending and would cut the call short. So the call is made anew.
 */
static bool interrupt(struct exact *exact, struct task *task)
{
    ptrace(PTRACE_INTERRUPT, task->pid, NULL, NULL);
    if (!task_await(exact, task, STUCK) || task->state != TASK_STOPPED)
        return false;
    struct tracee *tracee = task->tracee;
    ptrace(PTRACE_GETREGS, task->pid, NULL, &tracee->regs);
    if (task->status >> 16 == PTRACE_EVENT_SECCOMP) {
        struct user_regs_struct last = tracee->entry;
        tracee->entry = tracee->regs;
        tracee_rewind(tracee);
        tracee->entry = last;
        task_resume(task, PTRACE_CONT, 0);
    }
    bool restarts =
        (int64_t)tracee->regs.orig_rax >= 0 && is_interrupted((int64_t)tracee->regs.rax);
    /* Behind a breakpoint, its signal may be pending. */
    return is_interrupt(task) && !restarts && !traps_is_behind(task);
}

/* A jump that covers several instructions needs room far below, which seek.c explains. */
static bool is_good_site(const struct patch_site *site, unsigned steps)
{
    if (!site->count || steps >= STEPS_FOR_JUMP)
        return site->count;
    bool needs_room = site->instructions[site->count - 1].start == JUMP_LENGTH - 1;
    return site->length >= JUMP_LENGTH &&
           (site->count == 1 ||
            (steps >= STEPS_FOR_BEST && (!needs_room || site->address > UINT32_MAX)));
}

/* A step over a system call or pushf would show the program the processor's trap flag. */
static bool can_step(const uint8_t *code)
{
    return code[0] != 0x9c && code[0] != 0xcc && code[0] != 0xcd &&
           !(code[0] == 0x0f && code[1] == 0x05);
}

/* If it fails, the task is running again, or at a stop of its own. */
static bool step_to_site(struct exact *exact, struct task *task)
{
    struct user_regs_struct *regs = &task->tracee->regs;
    uint64_t mask = tracee_allow_traps(task->tracee);
    bool found = false, stepped = true;
    for (unsigned steps = 0; stepped && steps < MOST_STEPS; steps++) {
        struct patch_site site = {.address = regs->rip};
        if (!task_read(exact, task, site.address, site.code, sizeof(site.code)))
            break;
        patch_site_decode(&site, JUMP_LENGTH);
        found = !task_is_in_vdso(task) && is_good_site(&site, steps) &&
                tracee_patch(task->tracee, site.address, site.code, site.length);
        if (found || !can_step(site.code))
            break;
        task_resume(task, PTRACE_SINGLESTEP, 0);
        task_await(exact, task, NEVER);
        stepped = task_event(task) == stop_event(STOP_SIGNAL, SIGTRAP);
    }
    if (task->state == TASK_STOPPED)
        tracee_set_mask(task->tracee, mask);
    if (!found && stepped)
        task_resume(task, PTRACE_CONT, 0);
    return found;
}

static void log_mark(struct exact *exact, struct task *task, struct watch *watch)
{
    static struct mark mark;
    samples_make_mark(&watch->samples, task, &mark);
    readings_end_turn(exact);
    shortcuts_end_turn(exact, task);
    journal_entry(
        exact, (struct entry){ENTRY_MARK, (uint64_t)((gdb_clock() - watch->began) / MICROSECOND)});
    journal_bytes(exact, &mark, offsetof(struct mark, blocks));
    journal_bytes(exact, mark.blocks, mark.block_count * sizeof(*mark.blocks));
}

static void take_sample(struct exact *exact, struct task *task, struct watch *watch)
{
    shortcuts_close(exact);
    if (samples_take(&watch->samples, exact, task) < 0)
        tape_note_gap(exact->tracer->tape, GAP_MEMORY);
    watch->sampled = time_run(task);
    watch->sampled_at = gdb_clock();
    if (watch->samples.count == 1)
        watch->first_sampled = watch->sampled;
}

static void sample_or_preempt(struct exact *exact, struct task *task, struct watch *watch)
{
    if (!shortcuts_close(exact) || !interrupt(exact, task))
        return;
    settle_stirred(exact);
    if (task->state != TASK_STOPPED)
        return;
    if (exact->mode == JOURNAL_CLOSED) {
        task->preempted = !task_is_in_vdso(task);
        return;
    }
    bool last = watch->samples.count &&
                time_run(task) - watch->first_sampled >= GAPS_BEFORE_MARK * watch->gap;
    if (last && !step_to_site(exact, task))
        return;
    take_sample(exact, task, watch);
    task->preempted = last;
    if (!last)
        return task_resume(task, PTRACE_CONT, 0);
    log_mark(exact, task, watch);
    policy_note_preempted(exact, task);
}

/* What a process's samples cost changes slowly, and most of its turns need none. */
static int64_t gap_of(struct exact *exact, const struct task *task, int64_t now)
{
    static struct {
        pid_t group;
        int64_t at, cost;
    } last;
    if (exact->hold_odds && exact->eager_turns++ < EAGER_TURNS)
        return SHORTEST_GAP;
    if (last.group != task->group || now - last.at > COST_KEPT) {
        last.group = task->group;
        last.at = now;
        last.cost = samples_cost(task);
    }
    return SHORTEST_GAP + last.cost * GAP_IN_COSTS;
}

/* The real time is a bound on the task's own, and costs less to read. */
static bool may_be_due(struct exact *exact, const struct task *task, struct watch *watch,
                       int64_t now)
{
    if (task->on_return || now - watch->began < SHORTEST_GAP)
        return false;
    watch->gap = watch->gap ?: gap_of(exact, task, now);
    return now - watch->began >= watch->gap / 2 && now - watch->sampled_at >= watch->gap;
}

/* The first is taken early, so that the samples span nearly all of the turn. */
static bool is_sample_due(const struct task *task, struct watch *watch)
{
    int64_t time = time_run(task);
    watch->sampled =
        watch->sampled ?: time - (int64_t)max_u64(SHORTEST_GAP, (uint64_t)watch->gap / 2);
    return time - watch->sampled >= watch->gap;
}

/* The task is left to itself until its next stop. */
static void give_up(struct exact *exact, struct task *task)
{
    tape_note_gap(exact->tracer->tape, GAP_BLOCKED);
    task->state = TASK_BLOCKED;
}

static void on_tick(struct exact *exact, struct task *task, struct watch *watch)
{
    if (following(exact) && tasks_told_to_stop())
        journal_close(exact);
    int64_t now = gdb_clock(), due = policy_next_due(exact, task);
    bool overdue = following(exact) || due <= run_clock_real(exact);
    if (!overdue && (due == NEVER || watch->samples.count))
        return;
    if (overdue && !following(exact))
        shortcuts_close(exact);
    bool may_sample = !following(exact) && may_be_due(exact, task, watch, now);
    if (!may_sample && now - watch->awake < STUCK / 10)
        return;
    if (!task_is_asleep(task)) {
        watch->awake = now;
        if (may_sample && is_sample_due(task, watch))
            sample_or_preempt(exact, task, watch);
    } else if (overdue && now - watch->awake > STUCK + (following(exact) ? PATIENCE : 0)) {
        give_up(exact, task);
    }
}

void preempt_run(struct exact *exact, struct task *task, int signal, bool computes)
{
    int64_t now = gdb_clock();
    AUTO(watch_free) struct watch watch = {.began = now, .awake = now};
    int request = task->on_return ? PTRACE_SYSCALL : PTRACE_CONT;
    if (computes && exact->mode == JOURNAL_WRITING && policy_next_due(exact, task) != NEVER)
        take_sample(exact, task, &watch);
    task_resume(task, request, signal);
    while (task->state == TASK_RUNNING) {
        if (!task_await_tick(exact, task))
            on_tick(exact, task, &watch);
        if (is_interrupt(task) && !task->preempted)
            task_resume(task, request, 0);
    }
}

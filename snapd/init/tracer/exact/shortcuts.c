/*
 * The tracer's side of shortcuts. A recording lets a turn take some, and logs how many it took,
 * with what stat() and epoll_wait() said. A replay lets it take just as many.
 */
#include "fs/base/bytes.h"
#include "snapd/init/tracer/exact/exact.h"
#include "snapd/init/tracer/shortcut.h"

#include <sys/stat.h>
#include <sys/sysmacros.h>

#define FILE_RULES (~0U << SHORTCUT_PATH)

static struct tape_shortcuts *state_of(const struct exact *exact)
{
    return tape_shortcuts(exact->tracer->tape);
}

/* Refuses each kind of call that could wake a task. */
static void note_sleepers(const struct exact *exact, const struct task *running,
                          struct tape_shortcuts *state)
{
    if (exact->stirred) /* one may be waking now */
        state->refused |= 1U << SHORTCUT_POLL | 1U << SHORTCUT_EVENT;
    ARRAY_EACH (item, &exact->tasks) {
        const struct task *task = *item;
        if (task->state != TASK_BLOCKED)
            continue;
        if (task->futex)
            state->futexes |= shortcut_futex_bit(task->futex);
        if (task->sleeps)
            continue;
        if (exact->watches_files || task_call(task) == SYS_flock || task_call(task) == SYS_fcntl)
            state->refused |= FILE_RULES;
        if (task->given && task->group == running->group)
            state->refused |= 1U << SHORTCUT_WATCH;
    }
}

/* Of a file's status, the workspace repeats all but the device by itself. */
static void pass_status(struct exact *exact, struct kept_status *kept)
{
    bool is_workspace =
        kept->given == STATUS_WORDS && devices_is_workspace(exact->tracer, *kept->words);
    kept->recorded_result = journal_value(exact, kept->result);
    uint64_t given =
        (uint64_t)journal_value(exact, is_workspace && !kept->result ? 1 : (int64_t)kept->given);
    if (given == 1)
        *kept->words = exact->tracer->header->devices[0];
    else
        journal_bytes(exact, kept->words, min_u64(given, STATUS_WORDS) * sizeof(*kept->words));
    kept->given = given;
}

/* Returns how many calls the entry stands for. */
static uint32_t pass_entry(struct exact *exact, struct tape_shortcuts *state)
{
    struct entry entry = journal_entry(exact, (struct entry){ENTRY_SHORTCUTS, state->used});
    uint64_t statuses = (uint64_t)journal_value(exact, state->statuses_used);
    for (size_t i = 0; i < min_u64(statuses, SHORTCUTS_KEPT); i++)
        pass_status(exact, state->statuses + i);
    return (uint32_t)min_u64(entry.number, SHORTCUTS_KEPT);
}

void shortcuts_begin_turn(struct exact *exact, const struct task *task)
{
    struct tape_shortcuts *state = state_of(exact);
    state->used = state->statuses_used = state->stop_after = state->refused = state->busy = 0;
    state->futexes = 0;
    state->workspace = minor(exact->tracer->devices[0]);
    state->live = !following(exact);
    if (following(exact)) {
        state->limit = journal_peek(exact).kind == ENTRY_SHORTCUTS ? pass_entry(exact, state) : 0;
        return;
    }
    state->limit = exact->has_own_filter ? 0 : SHORTCUTS_KEPT;
    note_sleepers(exact, task, state);
}

static void check_results(struct exact *exact, const struct task *task,
                          const struct tape_shortcuts *state)
{
    for (size_t i = 0; i < min_u64(state->statuses_used, SHORTCUTS_KEPT); i++) {
        const struct kept_status *kept = state->statuses + i;
        if (kept->result != kept->recorded_result)
            return journal_diverge(exact, task, stop_event(STOP_RESULT, kept->recorded_result),
                                   stop_event(STOP_RESULT, kept->result));
    }
}

void shortcuts_end_turn(struct exact *exact, const struct task *task)
{
    struct tape_shortcuts *state = state_of(exact);
    if (following(exact))
        check_results(exact, task, state);
    else if (state->used)
        pass_entry(exact, state);
    state->limit = state->used = state->statuses_used = 0;
}

bool shortcuts_close(struct exact *exact)
{
    struct tape_shortcuts *state = state_of(exact);
    state->limit = 0;
    return !state->busy;
}

bool shortcuts_run_out(struct exact *exact, struct task *task, int *signal)
{
    struct tape_shortcuts *state = state_of(exact);
    state->stop_after = state->limit;
    if (!state->stop_after)
        return true;
    preempt_run(exact, task, *signal, false);
    *signal = 0;
    return task_event(task) == stop_event(STOP_CALL, SHORTCUT_STOP) && task_is_in_vdso(task);
}

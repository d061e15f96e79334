/*
 * Whose turn it is. The order is like that of a fair kernel with one CPU: a task that wakes is due
 * almost at once, and one that was displaced after a slice. Both times vary with the seed. A
 * timeout may wait for a slice too, or a runtime that polls would take most of the turns.
 *
 * Chaos also switches at random, and holds a task back now and then for up to some milliseconds, as
 * a busy machine would. That makes a rare order common. The holds are rationed, so that they slow a
 * run by half at the most.
 */
#include "snapd/init/tracer/exact/exact.h"

#define WAKE_DELAY (200 * MICROSECOND)
#define SLICE (2 * MILLISECOND)
#define LONGEST_HOLD (8 * MILLISECOND)
#define LONGEST_LAG (20 * MILLISECOND)
#define FREE_HOLDS (60 * MILLISECOND)
#define LONGEST_IDLE (100 * MILLISECOND)
#define OTHER_PROCESS_WAIT (40 * MILLISECOND)

enum {
    HOLD_SCALES = 11, /* halvings of the longest hold */
    ODDS_SCALES = 9,
    SLOW_SLICES = 8,
    LOCK_ODDS_SCALES = 5,
    LOCK_HOLD_SCALES = 5,
};

uint64_t policy_roll(struct exact *exact, uint64_t sides)
{
    exact->random_state = mix(exact->random_state, 0);
    return exact->random_state % sides;
}

static int64_t up_to(struct exact *exact, int64_t longest)
{
    return (int64_t)policy_roll(exact, (uint64_t)longest);
}

void policy_begin(struct exact *exact)
{
    exact->random_state = ~exact->tracer->header->seed;
    if (exact->schedule->chaos && policy_roll(exact, 8))
        exact->hold_odds = 3U << policy_roll(exact, ODDS_SCALES);
    if (exact->hold_odds && policy_roll(exact, 4))
        exact->lock_odds = 2U << policy_roll(exact, LOCK_ODDS_SCALES);
}

/* Lateness wears off as it is used, so that it cannot add up to more than a second. */
static int64_t use_lag(struct task *task)
{
    task->oversleep -= task->oversleep / 256;
    return task->lag -= task->lag / 32;
}

static void hold(struct exact *exact, struct task *task, int64_t now, int64_t duration)
{
    if (exact->held > FREE_HOLDS + now / 3 || policy_next_due(exact, task) == NEVER)
        return;
    exact->held += duration;
    task->held = now + duration;
    task->due = task->held + use_lag(task);
}

static void maybe_hold(struct exact *exact, struct task *task, int64_t now, unsigned odds)
{
    if (odds && !policy_roll(exact, odds))
        hold(exact, task, now, up_to(exact, LONGEST_HOLD >> policy_roll(exact, HOLD_SCALES)));
}

static bool is_of_other_process(const struct exact *exact, struct entry next)
{
    const struct task *other = next.kind == ENTRY_TIMER ? NULL : tasks_numbered(exact, next.number);
    return other && other->group != exact->current->group;
}

/* Some processes get a smaller share, as they would on a CPU that has other work. */
static int64_t slices_to_wait(const struct exact *exact, struct entry next)
{
    bool is_slow = mix(~exact->tracer->header->seed, (uint64_t)exact->current->group) % 3 == 0;
    return is_slow && is_of_other_process(exact, next) ? SLOW_SLICES : 1;
}

/* Chaos makes some tasks late from their start: in their timeouts, or behind all that can run. */
void policy_note_new(struct exact *exact, struct task *task)
{
    if (exact->hold_odds && policy_roll(exact, 2))
        task->oversleep = up_to(exact, SLICE);
    if (exact->hold_odds && !policy_roll(exact, 4))
        task->lag = up_to(exact, LONGEST_LAG);
}

/* Races are mostly decided where a task starts or wakes, so it is held more often there. */
void policy_note_ready(struct exact *exact, struct task *task)
{
    int64_t now = run_clock_real(exact);
    task->due = now + use_lag(task) + up_to(exact, WAKE_DELAY);
    maybe_hold(exact, task, now, (exact->hold_odds + 3) / 4 + !!exact->hold_odds);
}

/* Preemptions are few, so chaos makes the most of one: it lets the others get well ahead. */
void policy_note_preempted(struct exact *exact, struct task *task)
{
    if (!exact->hold_odds || exact->eager_turns > EAGER_TURNS || !policy_roll(exact, 4))
        return;
    task->lag = LONGEST_LAG / 2 + up_to(exact, LONGEST_LAG / 2);
    hold(exact, task, run_clock_real(exact), up_to(exact, LONGEST_HOLD));
}

/* A site counts for less the more often it is passed, so that a busy one cannot use up the holds.
 */
bool policy_at_lock(struct exact *exact, struct task *task, unsigned hits)
{
    if (following(exact) || policy_roll(exact, exact->lock_odds + hits / 4))
        return false;
    int64_t now = run_clock_real(exact);
    hold(exact, task, now, up_to(exact, LONGEST_HOLD >> policy_roll(exact, LOCK_HOLD_SCALES)));
    return true;
}

void policy_yield(struct exact *exact, struct task *task)
{
    tracee_answer(task->tracee, 0);
    task->due = run_clock_real(exact) + WAKE_DELAY;
    exact->current = NULL;
}

static bool is_ready(const struct task *task)
{
    return task->state == TASK_STOPPED && task->number && !task->vfork_child;
}

/* The entry that is due first, and from when it can be taken. */
struct candidate {
    struct entry entry;
    int64_t due, earliest;
};

static void consider(struct candidate *best, int64_t now, struct candidate other)
{
    bool can = other.earliest <= now, best_can = best->earliest <= now;
    if (can != best_can ? can : can ? other.due < best->due : other.earliest < best->earliest)
        *best = other;
}

static struct candidate best_besides(const struct exact *exact, const struct task *besides,
                                     int64_t now)
{
    struct candidate best = {{ENTRY_IDLE, 0}, NEVER, NEVER};
    int64_t slack = exact->hold_odds ? 0 : SLICE;
    ARRAY_EACH (item, &exact->tasks) {
        const struct task *task = *item;
        if (is_ready(task) && task != besides)
            consider(&best, now,
                     (struct candidate){{ENTRY_TURN, task->number}, task->due, task->held});
        else if (task->state == TASK_BLOCKED && task->deadline != NEVER)
            consider(&best, now,
                     (struct candidate){{ENTRY_TIMEOUT, task->number},
                                        task->deadline + task->oversleep + task->lag + slack,
                                        task->deadline + task->oversleep});
    }
    ARRAY_EACH (timer, &exact->timers)
        consider(&best, now,
                 (struct candidate){{ENTRY_TIMER, (uint64_t)(timer - exact->timers.items)},
                                    timer->deadline,
                                    timer->deadline});
    return best;
}

/*
 * When a task that makes no call will keep another waiting, as far as is known; or NEVER. Other
 * processes seldom share its memory, so they wait for longer.
 */
int64_t policy_next_due(const struct exact *exact, const struct task *running)
{
    int64_t soonest = NEVER;
    ARRAY_EACH (item, &exact->tasks) {
        const struct task *task = *item;
        int64_t due = is_ready(task) ? task->due : task->deadline;
        if (task == running || due == NEVER || task->state == TASK_GONE)
            continue;
        due += task->group == running->group ? 0 : OTHER_PROCESS_WAIT;
        due += is_ready(task) ? 0 : task->oversleep + task->lag;
        soonest = due < soonest ? due : soonest;
    }
    ARRAY_EACH (timer, &exact->timers)
        soonest = timer->deadline < soonest ? timer->deadline : soonest;
    return soonest;
}

static bool keeps_turn(struct exact *exact, const struct candidate *other, int64_t now)
{
    if (other->earliest > now)
        return true;
    if (exact->current->preempted || (exact->hold_odds && !policy_roll(exact, exact->hold_odds)))
        return false;
    /* A pipe's reader does more in a turn if it has waited a little. */
    bool waits = !exact->hold_odds && is_of_other_process(exact, other->entry);
    return other->due + (waits ? SLICE / 2 : 0) > now;
}

/* Returns ENTRY_IDLE after it has waited for something to happen. */
struct entry policy_choose(struct exact *exact)
{
    int64_t now = run_clock_real(exact);
    struct task *current = exact->current && is_ready(exact->current) ? exact->current : NULL;
    if (current && current->held <= now)
        maybe_hold(exact, current, now, exact->hold_odds);
    if (current && current->held > now)
        current = NULL;
    struct candidate other = best_besides(exact, current, now);
    if (current && keeps_turn(exact, &other, now))
        return (struct entry){ENTRY_TURN, current->number};
    if (current)
        current->due = now + use_lag(current) +
                       (SLICE / 2 + up_to(exact, SLICE)) * slices_to_wait(exact, other.entry);
    if (other.earliest <= now)
        return other.entry;
    tasks_idle(exact, other.earliest - now < LONGEST_IDLE ? other.earliest - now : LONGEST_IDLE);
    return (struct entry){ENTRY_IDLE, 0};
}

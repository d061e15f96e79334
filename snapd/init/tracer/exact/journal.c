/*
 * The journal is one list of numbers for the whole run. A recording and its replay run the same
 * code, which passes each thing that could differ through here. At the first difference a replay
 * closes the journal, and the run goes on by itself.
 */
#include "fs/base/bytes.h"
#include "snapd/init/tracer/exact/exact.h"

#include <string.h>

void journal_open(struct exact *exact)
{
    exact->mode = exact->tracer->replaying ? JOURNAL_FOLLOWING : JOURNAL_WRITING;
    exact->journal.chunk = exact->schedule->journal;
}

void journal_close(struct exact *exact)
{
    if (following(exact))
        run_clock_resume(exact);
    exact->mode = JOURNAL_CLOSED;
}

static bool take(char *tape, struct track *journal, int64_t *out)
{
    journal->logged = 0;
    if (!track_advance(tape, journal))
        return false;
    *out = journal->logged;
    return true;
}

int64_t journal_value(struct exact *exact, int64_t value)
{
    char *tape = exact->tracer->tape;
    if (exact->mode == JOURNAL_WRITING && track_room(tape, &exact->journal)) {
        exact->journal.logged = 0;
        track_write(tape, &exact->journal, value);
        exact->schedule->journal = exact->journal.first;
    } else if (!following(exact) || !take(tape, &exact->journal, &value)) {
        journal_close(exact);
    }
    return value;
}

static struct entry entry_of(int64_t value)
{
    return (struct entry){(uint64_t)value % ENTRY_KINDS, (uint64_t)value / ENTRY_KINDS};
}

struct entry journal_entry(struct exact *exact, struct entry entry)
{
    return entry_of(journal_value(exact, (int64_t)(entry.number * ENTRY_KINDS + entry.kind)));
}

struct entry journal_peek(const struct exact *exact)
{
    struct track ahead = exact->journal;
    int64_t value = ENTRY_END;
    take(exact->tracer->tape, &ahead, &value);
    return entry_of(value);
}

void journal_bytes(struct exact *exact, void *bytes, size_t length)
{
    for (size_t at = 0; at < length; at += sizeof(int64_t)) {
        int64_t word = 0;
        size_t size = min_u64(sizeof(word), length - at);
        memcpy(&word, (char *)bytes + at, size);
        word = journal_value(exact, word);
        memcpy((char *)bytes + at, &word, size);
    }
}

void journal_memory(struct exact *exact, struct task *task, uint64_t address, size_t length)
{
    char piece[PAGE_SIZE];
    for (size_t at = 0; address && at < length && exact->mode != JOURNAL_CLOSED;
         at += sizeof(piece)) {
        size_t size = min_u64(sizeof(piece), length - at);
        if (!task_read(exact, task, address + at, piece, size))
            return;
        journal_bytes(exact, piece, size);
        if (following(exact))
            task_write(exact, task, address + at, piece, size);
    }
}

static struct schedule_event describe(const struct exact *exact, const struct task *task,
                                      int64_t event)
{
    struct schedule_event described = {.step = exact->steps, .event = event};
    if (task && task->tracee) {
        described.pid = task->group;
        described.thread = task->pid;
        memcpy(described.name, task->tracee->thread->name, sizeof(described.name));
    }
    return described;
}

/* `task` may be NULL. */
void journal_diverge(struct exact *exact, const struct task *task, int64_t expected, int64_t event)
{
    if (following(exact) && !tasks_told_to_stop()) {
        exact->schedule->divergence = describe(exact, task, event);
        exact->schedule->expected = expected;
    }
    journal_close(exact);
}

void journal_note_switch(struct exact *exact, const struct task *task, int64_t event)
{
    struct tape_schedule *schedule = exact->schedule;
    if (event == stop_event(STOP_SIGNAL, SIGTRAP) && traps_is_behind(task))
        event = stop_event(STOP_PREEMPTED, PREEMPTED_AT_LOCK);
    schedule->switches[schedule->switch_count++ % SWITCHES_KEPT] = describe(exact, task, event);
}

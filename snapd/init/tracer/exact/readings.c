/*
 * A task reads the clock without a stop, through the vDSO, which keeps each reading on the tape. A
 * recording moves them to the journal when the turn ends, and a replay puts them back before it
 * starts. A task that has used them all makes the system call, so one that spins on the clock still
 * lets the others in.
 */
#include "fs/base/bytes.h"
#include "snapd/init/tracer/exact/exact.h"

static struct tape_readings *readings_of(const struct exact *exact)
{
    return tape_at(exact->tracer->tape, READINGS_START, sizeof(struct tape_readings));
}

static uint32_t load(struct exact *exact, struct tape_readings *readings)
{
    if (journal_peek(exact).kind != ENTRY_READINGS)
        return 0;
    uint32_t count =
        (uint32_t)min_u64(journal_entry(exact, (struct entry){ENTRY_END, 0}).number, READINGS_KEPT);
    for (uint32_t i = 0; i < count; i++) {
        int64_t time = run_clock_pass(exact, exact->now) + exact->origin;
        readings->times[i][0] = time / SECOND;
        readings->times[i][1] = time % SECOND;
    }
    return count;
}

/* In chaos, a reading is now and then a place to switch. */
void readings_begin_turn(struct exact *exact)
{
    struct tape_readings *readings = readings_of(exact);
    readings->used = 0;
    readings->live = !following(exact);
    readings->limit = following(exact)                            ? load(exact, readings)
                      : exact->hold_odds && policy_roll(exact, 4) ? 0
                                                                  : READINGS_KEPT;
    for (int clock = 0; clock < TRACKS; clock++) {
        int64_t offset;
        readings->is_kept[clock] = run_clock_offset(exact, clock, &offset);
        readings->offsets[clock] = readings->is_kept[clock] ? offset - exact->origin : 0;
    }
}

void readings_end_turn(struct exact *exact)
{
    struct tape_readings *readings = readings_of(exact);
    uint32_t count = (uint32_t)min_u64(readings->used, READINGS_KEPT);
    readings->used = 0;
    if (!count || following(exact))
        return;
    journal_entry(exact, (struct entry){ENTRY_READINGS, count});
    for (uint32_t i = 0; i < count; i++)
        run_clock_pass(exact, run_clock_span(readings->times[i], 1) - exact->origin);
}

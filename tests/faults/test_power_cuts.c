#include "tests/faults/seam.h"
#include "tests/faults/workload.h"

#include <stdio.h>

TestSuite(power_cuts, .init = workload_set_up, .fini = workload_tear_down);

static size_t step, points, cuts;

/* All that is unsynced is lost, all is kept, and then some of it, in several proportions. */
static void cut_here(size_t first)
{
    static const unsigned shares[] = {500, 990, 900, 998, 100};
    points++;
    for (unsigned i = 0; i < (getenv("SNAPFS_TEST_LONG") ? 102 : 4); i++) {
        seed_random(++cuts << 32);
        workload_describe("cut %zu", cuts);
        workload_check_cut(first, step, i < 2 ? 1000 * i : shares[cuts % COUNT_OF(shares)]);
    }
}

static void *cut_within_step(void *unused)
{
    cut_here(step ? step - 1 : 0);
    return unused;
}

/* The thread that syncs holds the store's locks, so another one opens what a cut would leave. */
static void cut_on_another_thread(void)
{
    pthread_t thread;
    MUST(-pthread_create(&thread, NULL, cut_within_step, NULL));
    pthread_join(thread, NULL);
}

Test(power_cuts, a_cut_at_any_sync_keeps_what_was_acknowledged_and_all_or_none_of_the_rest)
{
    workload_reset();
    seam.before_sync = cut_on_another_thread;
    for (step = 0; step < workload_steps; step++) {
        CHECK(workload_perform(step) == 0, "step %zu", step);
        cut_here(step);
    }
    cr_assert_gt(points, 2 * workload_steps, "the syncs do not pass through the seam");
    printf("%zu power cuts at %zu points\n", cuts, points);
}

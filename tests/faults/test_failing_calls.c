#include "tests/faults/seam.h"
#include "tests/faults/workload.h"

#include <stdio.h>

TestSuite(failing_calls, .init = workload_set_up, .fini = workload_tear_down);

/* After a disk's failure the store may refuse to go on. Lack of memory must leave no trace. */
static void recover(size_t step)
{
    bool may_restart = seam.fault.kind != CALL_ALLOCATE;
    if (may_restart && workload_observe(step) < 0)
        workload_restart();
    if (workload_settle() < 0) {
        CHECK(may_restart, "%s: no sync after step %zu", workload_place, step);
        workload_restart();
    }
    int done = workload_observe(step);
    CHECK(done >= 0, "%s: %s after step %zu", workload_place, error_text(done), step);
    if (!done && workload_perform(step) < 0) {
        CHECK(may_restart, "%s: step %zu fails again", workload_place, step);
        workload_restart();
        CHECK(workload_observe(step) == 1 || workload_perform(step) == 0,
              "%s: step %zu fails after a restart", workload_place, step);
    }
}

/* A fault ends with the step in which it began. The workload must then run to its end. */
static void run_with(struct fault fault)
{
    workload_reset();
    workload_describe("call %u, %s, %s", fault.at, error_text(-fault.error),
                      fault.lasts ? "lasting" : "once");
    seam.fault = fault;
    bool struck = false;
    for (size_t step = 0; step < workload_steps; step++) {
        int r = workload_perform(step);
        bool now = seam.fault.at && seam.calls[fault.kind] >= fault.at;
        struck |= now;
        if (now)
            seam.fault.at = 0;
        if (now && r == 0)
            workload_check_cut(step, step, 0);
        CHECK(r == 0 || now || (struck && fault.kind != CALL_ALLOCATE), "%s: step %zu: %s",
              workload_place, step, error_text(r));
        if (r < 0)
            recover(step);
    }
    workload_check_cut(workload_steps - 1, workload_steps - 1, 0);
}

/* The short form tries an even sample of the calls, of this size. */
static void fail_each(const char *what, struct fault fault, unsigned sample)
{
    run_with(fault);
    unsigned count = seam.calls[fault.kind], runs = 0;
    cr_assert_gt(count, workload_steps, "the calls do not pass through the seam");
    unsigned stride = getenv("SNAPFS_TEST_LONG") ? 1 : (count + sample - 1) / sample;
    for (fault.at = 1; fault.at <= count; fault.at += stride, runs += 2) {
        fault.lasts = false;
        run_with(fault);
        fault.lasts = true;
        run_with(fault);
    }
    printf("%u runs with a failure among %u %s\n", runs, count, what);
}

Test(failing_calls, a_write_that_finds_no_space_loses_nothing)
{
    fail_each("writes", (struct fault){.kind = CALL_WRITE, .error = ENOSPC}, 15);
}

Test(failing_calls, a_write_that_the_disk_fails_loses_nothing)
{
    fail_each("writes", (struct fault){.kind = CALL_WRITE, .error = EIO}, 10);
}

Test(failing_calls, a_failed_sync_loses_nothing)
{
    fail_each("syncs", (struct fault){.kind = CALL_SYNC, .error = EIO}, 15);
}

Test(failing_calls, a_failed_allocation_loses_nothing)
{
    fail_each("allocations", (struct fault){.kind = CALL_ALLOCATE, .error = ENOMEM}, 20);
}

/* Gives the result of a step whose calls fail from its `nth` on, or 1 if it makes fewer. */
static int fail_within(size_t step, struct fault fault, unsigned nth)
{
    workload_reset();
    for (size_t earlier = 0; earlier < step; earlier++)
        MUST(workload_perform(earlier));
    fault.at = seam.calls[fault.kind] + nth;
    seam.fault = fault;
    int r = workload_perform(step);
    seam.fault.at = 0;
    return seam.calls[fault.kind] < fault.at ? 1 : r;
}

Test(failing_calls, a_restore_whose_step_cannot_be_written_changes_no_file)
{
    const struct fault fault = {.kind = CALL_WRITE, .error = ENOSPC, .lasts = true};
    unsigned failed = 0;
    for (size_t step = 0; step < workload_steps; step++) {
        int r;
        for (unsigned nth = 1;
             workload_is_restore(step) && (r = fail_within(step, fault, nth)) != 1; nth++) {
            cr_assert_eq(workload_observe(step), r == 0, "step %zu, write %u", step, nth);
            failed += r < 0;
        }
    }
    cr_assert(failed);
}

/* Gives the result of a merge of version D whose writes fail from its `nth` on. */
static int merge_failing(unsigned nth)
{
    workload_reset();
    size_t step = 0;
    do
        MUST(workload_perform(step++));
    while (read_version(workload_daemon(), "child", "b") != 'D');
    seam.fault = (struct fault){
        .kind = CALL_WRITE, .error = ENOSPC, .lasts = true, .at = seam.calls[CALL_WRITE] + nth};
    seam.active = true;
    int r = ask(workload_daemon(), "'verb': 'merge', 'workspace': 'ws', 'ref': 'child'", NULL);
    seam.active = false;
    seam.fault.at = 0;
    return r;
}

Test(failing_calls, a_merge_whose_step_cannot_be_written_changes_no_file)
{
    unsigned nth = 1;
    for (; merge_failing(nth) < 0; nth++)
        cr_assert_eq(read_version(workload_daemon(), "ws", "b"), 'B', "write %u", nth);
    cr_assert(nth > 1 && read_version(workload_daemon(), "ws", "b") == 'D');
}

Test(failing_calls, a_request_whose_sync_fails_does_not_claim_to_have_changed_nothing)
{
    const struct fault fault = {.kind = CALL_SYNC, .error = EIO};
    unsigned requests = 0;
    for (size_t step = 0; step < workload_steps; step++) {
        if (!workload_is_changing_request(step))
            continue;
        cr_assert_eq(fail_within(step, fault, 1), -EINPROGRESS, "step %zu", step);
        requests++;
    }
    cr_assert_geq(requests, 5);
}

/*
 * Changed code cannot follow a recorded order of threads, so one replay proves nothing. Instead the
 * old and the new files are tried in pairs, at the same time and with chaos.
 *
 * If the change made no difference, each failure is as likely to be on one side as on the other.
 * So the chance that k failures are all on the old side is 1 in 2^k, whenever the trial stops.
 */
#include "snapd/replay/experiment.h"

#include "snapd/catalog/names.h"

enum {
    FAILURES_FOR_FIXED = 7 /* which leaves a chance of under 1% */
};

static int start_attempt(struct run_group *group, const struct experiment *experiment,
                         enum side side, struct optional_number seed)
{
    struct run_request request = *experiment->requests[side];
    struct run_options options = *request.options; /* borrows all that it holds */
    options.record = SOME_FLAG(true);
    options.seed = seed;
    request.options = &options;
    request.replay_of = 0;
    request.chaos = true;
    return run_group_start(group, experiment->callers[side], &request);
}

/* The attempt on the new files was started first, and so has the lower number. */
static int finish_pair(struct run_group *group, struct experiment *experiment, struct error *error)
{
    json_int_t numbers[SIDES];
    bool failed[SIDES];
    for (size_t i = 0; i < SIDES; i++) {
        struct run *run = run_group_next(group, INT64_MAX);
        numbers[i] = run->number;
        failed[i] = run_has_failed(run);
        TRY(run_finish(run, error) ?: group->failure);
    }
    size_t new = numbers[1] < numbers[0];
    experiment->attempts++;
    experiment->failures[SIDE_NEW] += failed[new];
    experiment->failures[SIDE_OLD] += failed[!new];
    experiment->failed_run = failed[new] ? numbers[new] : 0;
    return 0;
}

int experiment_run(struct run_group *group, struct optional_number seed,
                   struct experiment *experiment)
{
    group->input_ended = true;
    while (experiment->attempts < experiment->limit && !experiment->failures[SIDE_NEW] &&
           experiment->failures[SIDE_OLD] < FAILURES_FOR_FIXED) {
        TRY(start_attempt(group, experiment, SIDE_NEW, seed));
        TRY(start_attempt(group, experiment, SIDE_OLD, seed));
        TRY(finish_pair(group, experiment, experiment->callers[SIDE_NEW]->error));
        seed = no_options.seed;
    }
    return 0;
}

bool experiment_shows_fix(const struct experiment *experiment)
{
    return !experiment->failures[SIDE_NEW] &&
           experiment->failures[SIDE_OLD] >= FAILURES_FOR_FIXED && !experiment->doubt;
}

int experiment_report(const struct experiment *experiment, json_t *result)
{
    json_int_t old = experiment->failures[SIDE_OLD], new = experiment->failures[SIDE_NEW];
    AUTO_JSON json_t *fields = json_pack(
        "{s:I, s:I, s:I, s:I, s:s, s:o, s:o, s:s?}", "attempts", experiment->attempts, "failures",
        new, "baseline_attempts", experiment->attempts, "baseline_failures", old, "verdict",
        new                                ? "still_fails"
        : experiment_shows_fix(experiment) ? "fixed"
                                           : "unsure",
        "chance", new || experiment->doubt ? json_null() : json_real(1.0 / (1 << old)),
        "failed_run", new ? run_name_json(experiment->failed_run) : json_null(), "doubt",
        new ? NULL : experiment->doubt);
    return json_object_update(result, fields) < 0 ? -ENOMEM : 0;
}

/*
 * Each round tests as many snapshots as there are jobs. The culprit lies after the newest snapshot
 * that has passed, and no later than the first failure after that. So a history that broke and was
 * mended many times, as one of a person's edits is, yields the break that is still in effect.
 *
 * The daemon makes and removes each test's fork, so none stays however this process ends.
 */
#include "client/flows/bisect.h"

#include "client/flows/trials.h"
#include "fs/base/bytes.h"

enum {
    PROBE_LIMIT = 32 /* tests, before giving up on finding a snapshot that passes */
};

struct bisection {
    struct exploration *settings;
    json_t *file;     /* what the newest snapshot's project file says, if that was needed */
    bool has_good;    /* the first snapshot is the one that the user says is good */
    json_t *timeline; /* that verb's result. A snapshot that was chosen has a "state" there. */
    struct trials trials;
};

/* Positions in the timeline. `good` is -1 until one passes, and `bad` the end until one fails. */
struct bounds {
    ssize_t good, bad;
};

static void bisection_release(struct bisection *bisection)
{
    trials_release(&bisection->trials);
    json_decref(bisection->timeline);
    json_decref(bisection->file);
}

static ssize_t snapshot_count(const struct bisection *bisection)
{
    return (ssize_t)json_array_size(json_object_get(bisection->timeline, "snapshots"));
}

/* NULL beyond either end. */
static json_t *row_at(const struct bisection *bisection, ssize_t position)
{
    return json_array_get(json_object_get(bisection->timeline, "snapshots"), (size_t)position);
}

static bool state_is(const struct bisection *bisection, ssize_t position, const char *state)
{
    return text_is(row_at(bisection, position), "state", state);
}

static bool is_untested(const struct bisection *bisection, ssize_t position)
{
    return !json_text(row_at(bisection, position), "state");
}

static struct bounds bounds_of(const struct bisection *bisection)
{
    struct bounds bounds = {snapshot_count(bisection) - 1, snapshot_count(bisection)};
    for (; bounds.good >= 0 && !state_is(bisection, bounds.good, "passed"); bounds.good--)
        bounds.bad = state_is(bisection, bounds.good, "failed") ? bounds.good : bounds.bad;
    return bounds;
}

/* How many more tests this round can take. */
static size_t room(const struct bisection *bisection)
{
    return bisection->settings->jobs - (bisection->trials.each.count - bisection->trials.next);
}

/* Does nothing if the round is full, or the snapshot was chosen before. */
static int choose(struct bisection *bisection, ssize_t position)
{
    json_t *row = row_at(bisection, position);
    if (!room(bisection) || !is_untested(bisection, position))
        return 0;
    return trials_add(&bisection->trials,
                      (struct trial){.workspace = json_text(bisection->timeline, "workspace"),
                                     .at = json_text(row, "snapshot"),
                                     .row = json_incref(row)});
}

/* Fills the round with snapshots that cut the untested ones within the bounds into equal parts. */
static int choose_evenly(struct bisection *bisection, struct bounds bounds)
{
    size_t untested = 0, seen = 0, chosen = 0;
    for (ssize_t i = bounds.good + 1; i < bounds.bad; i++)
        untested += is_untested(bisection, i);
    size_t wanted = min_u64(room(bisection), untested);
    for (ssize_t i = bounds.good + 1; chosen < wanted; i++) {
        if (is_untested(bisection, i) && ++seen == (chosen + 1) * (untested + 1) / (wanted + 1)) {
            TRY(choose(bisection, i));
            chosen++;
        }
    }
    return 0;
}

/*
 * The oldest snapshot may be from before the test, or from before its dependencies. This looks 1,
 * 2, 4... snapshots back from the newest, then 3, 6, 12... and so on, which in time is every one.
 */
static int probe_for_pass(struct bisection *bisection)
{
    ssize_t newest = snapshot_count(bisection) - 1;
    for (ssize_t odd = 1; odd < newest; odd += 2)
        for (ssize_t back = odd; back < newest && bisection->trials.each.count < PROBE_LIMIT;
             back *= 2)
            TRY(choose(bisection, newest - back));
    return 0;
}

static bool good_fails(const struct bisection *bisection)
{
    return bisection->has_good && state_is(bisection, 0, "failed");
}

static int plan_round(struct bisection *bisection)
{
    struct bounds bounds = bounds_of(bisection);
    bool oldest_is_known = !is_untested(bisection, 0);
    TRY(choose(bisection, snapshot_count(bisection) - 1));
    if (bounds.good >= 0)
        return choose_evenly(bisection, bounds);
    if (oldest_is_known)
        return good_fails(bisection) ? 0 : probe_for_pass(bisection);
    return choose(bisection, 0) ?: choose_evenly(bisection, bounds);
}

static const char *verdict_of(const struct bisection *bisection, struct bounds bounds)
{
    bool fails = bounds.bad < snapshot_count(bisection);
    if (bisection->trials.interrupted)
        return "interrupted";
    if (bounds.good >= 0)
        return fails ? "found" : "passes";
    return good_fails(bisection) ? "good_fails" : fails ? "never_passed" : "untestable";
}

/* Lists the tests from the oldest snapshot on, and the skipped ones that may be the culprit. */
static int add_lists(const struct bisection *bisection, struct bounds suspects, json_t *result)
{
    for (ssize_t i = 0; i < snapshot_count(bisection); i++) {
        json_t *row = row_at(bisection, i);
        if (!is_untested(bisection, i))
            TRY(json_push(json_object_get(result, "tested"), json_incref(row)));
        if (i > suspects.good && i < suspects.bad)
            TRY(json_push(json_object_get(result, "skipped"),
                          json_incref(json_object_get(row, "snapshot"))));
    }
    return 0;
}

static int conclude(struct bisection *bisection, json_t **answer)
{
    struct bounds bounds = bounds_of(bisection);
    const char *verdict = verdict_of(bisection, bounds);
    bool found = strcmp(verdict, "found") == 0;
    json_int_t tests = 0;
    AUTO_JSON json_t *rows = trials_rows(&bisection->trials);
    JSON_EACH (row, rows)
        tests += json_text(row, "run") != NULL;
    AUTO_JSON json_t *result =
        json_pack("{s:s, s:s?, s:s?, s:I, s:I, s:[], s:[]}", "verdict", verdict, "first_bad",
                  found ? json_text(row_at(bisection, bounds.bad), "snapshot") : NULL, "last_good",
                  json_text(row_at(bisection, bounds.good), "snapshot"), "tests", tests,
                  "snapshots", (json_int_t)snapshot_count(bisection), "skipped", "tested");
    TRY(add_lists(bisection, found ? bounds : (struct bounds){0}, result));
    TRY(found ? bisect_add_diff(bisection->settings, result) : 0);
    *answer = STEAL(result);
    return 0;
}

static int begin(struct bisection *bisection, const char *good, json_t **answer)
{
    struct exploration *settings = bisection->settings;
    if (json_flag(settings->run_fields, "detach") || json_flag(settings->run_fields, "linger"))
        return refuse(answer, -EINVAL, "leave out --detach and --linger",
                      "bisect waits for its runs, and removes their forks");
    TRY(explore_request(settings,
                        json_pack("{s:s, s:o, s:o, s:o}", "verb", "timeline", "environment",
                                  explore_environment(settings), "of", json_bytes(settings->ref),
                                  "since", json_bytes(good)),
                        NULL, answer));
    bisection->timeline = STEAL(*answer);
    const char *newest = json_text(row_at(bisection, snapshot_count(bisection) - 1), "snapshot");
    if (!settings->test && newest)
        TRY(trials_take_defaults(settings, newest, &bisection->file, answer));
    TRY(trials_check(settings, answer));
    return explore_default_cwd(settings, json_text(bisection->timeline, "cwd"));
}

int bisect(const struct exploration *settings, const char *good, json_t **answer)
{
    struct exploration settled = *settings;
    AUTO(bisection_release)
    struct bisection bisection = {&settled, .has_good = good != NULL,
                                  .trials.exploration = &settled};
    TRY(begin(&bisection, good, answer));
    while (!bisection.trials.interrupted) {
        TRY(plan_round(&bisection));
        if (room(&bisection) == settings->jobs)
            break;
        TRY(trials_run(&bisection.trials, answer));
    }
    return conclude(&bisection, answer);
}

/* All forks are made at once, from one snapshot. Workers then take the trials in their order. */
#include "client/flows/explore.h"

#include "client/flows/trial.h"
#include "fs/base/bytes.h"
#include "fs/base/clock.h"
#include "fs/base/lock.h"

#include <poll.h>
#include <sys/eventfd.h>

enum {
    WATCH_INTERVAL_MS = 100,
    JOBS_LIMIT = 256, /* each takes three descriptors */
};

struct search {
    const struct exploration *exploration;
    json_t *forked; /* the result of the fork */
    struct trial *trials;
    atomic_size_t next, working;
    atomic_bool cancelled;
    int idle; /* an eventfd, for when the last worker is done */
    bool interrupted;
    struct mutex lock;
    json_t *rows;    /* lock */
    json_t *problem; /* lock */
};

static void search_release(struct search *search)
{
    json_decref(search->forked);
    json_decref(search->rows);
    json_decref(search->problem);
    free(search->trials);
    close_fd(&search->idle);
}

/* Unless a name was given, the daemon gives out the next of try1, try2 and so on. */
static int fork_all(struct search *search)
{
    const struct exploration *exploration = search->exploration;
    if (!exploration->name)
        TRY(call_verb(&search->forked, "exploring", "{}"));
    json_t *request =
        json_pack("{s:s, s:o, s:[o], s:I}", "verb", "fork", "ref", json_bytes(exploration->ref),
                  "names", json_bytes(exploration->name ?: json_text(search->forked, "name")),
                  "count", (json_int_t)exploration->count);
    return explore_request(exploration, request, NULL, &search->forked);
}

static const char *fork_name(const struct search *search, size_t index)
{
    return json_string_value(json_array_get(json_object_get(search->forked, "workspaces"), index));
}

static int prepare_trials(struct search *search)
{
    const struct exploration *exploration = search->exploration;
    if (!(search->trials = calloc(exploration->count, sizeof(struct trial))))
        return -ENOMEM;
    for (size_t i = 0; i < exploration->count; i++) {
        const struct explore_candidate *candidate = &exploration->candidates[i];
        json_t *row =
            json_pack("{s:s, s:o, s:s, s:b, s:n, s:n, s:n, s:n, s:n, s:n, s:i, s:i, s:s, s:s}",
                      "workspace", fork_name(search, i), candidate->command ? "try" : "patch",
                      json_bytes(candidate->command ?: candidate->patch_name), "state", "waiting",
                      "passed", false, "run", "exit", "snapshot", "changed", "score", "reason",
                      "protected", 0, "wall_ms", 0, "stdout", "", "stderr", "");
        TRY(json_push(search->rows, row));
        search->trials[i] = (struct trial){.exploration = exploration,
                                           .candidate = candidate,
                                           .workspace = fork_name(search, i),
                                           .cancelled = &search->cancelled,
                                           .lock = &search->lock,
                                           .row = row,
                                           .kill_fd = -1};
    }
    return 0;
}

/* Takes over the reference to `problem`, which may be NULL. */
static void cancel(struct search *search, json_t *problem)
{
    GUARD(&search->lock);
    if (search->problem)
        json_decref(problem);
    else
        search->problem = problem;
    if (atomic_exchange(&search->cancelled, true))
        return;
    for (size_t i = 0; i < search->exploration->count; i++)
        trial_kill(&search->trials[i]);
}

static void leave(struct search *search)
{
    if (--search->working == 0)
        eventfd_write(search->idle, 1);
}

static void *work(void *context)
{
    struct search *search = context;
    for (size_t index; (index = search->next++) < search->exploration->count;) {
        json_t *problem = NULL;
        int outcome = trial_run(&search->trials[index], &problem);
        if (outcome < 0 || (outcome > 0 && search->exploration->first))
            cancel(search, problem);
    }
    leave(search);
    return NULL;
}

static json_t *rows_now(struct search *search)
{
    GUARD(&search->lock);
    for (size_t i = 0; i < search->exploration->count; i++) {
        const struct trial *trial = &search->trials[i];
        int64_t elapsed = trial->started ? (trial->ended ?: clock_steady()) - trial->started : 0;
        json_put(trial->row, "wall_ms", json_integer(elapsed / MILLISECOND));
    }
    return json_deep_copy(search->rows);
}

static void watch_until_idle(struct search *search)
{
    const struct exploration *exploration = search->exploration;
    struct pollfd waits[] = {{search->idle, POLLIN, 0}, {exploration->cancel, POLLIN, 0}};
    while (!waits[0].revents) {
        if (exploration->watch) {
            AUTO_JSON json_t *rows = rows_now(search);
            exploration->watch(exploration->context, rows);
        }
        if (poll(waits, COUNT_OF(waits), WATCH_INTERVAL_MS) > 0 && waits[1].revents) {
            search->interrupted = true;
            waits[1].fd = -1;
            cancel(search, NULL);
        }
    }
}

static int run_trials(struct search *search)
{
    const struct exploration *exploration = search->exploration;
    pthread_t workers[JOBS_LIMIT];
    size_t started = 0,
           wanted = min_u64(min_u64(exploration->jobs, exploration->count), JOBS_LIMIT);
    if ((search->idle = eventfd(0, EFD_CLOEXEC)) < 0)
        return last_error();
    for (search->working = 2; started < wanted; started++, search->working++)
        if (pthread_create(&workers[started], NULL, work, search) != 0)
            break;
    leave(search); /* for the worker that was not started */
    leave(search);
    watch_until_idle(search);
    for (size_t i = 0; i < started; i++)
        pthread_join(workers[i], NULL);
    return started ? 0 : -EAGAIN;
}

static bool beats(const json_t *row, const json_t *best)
{
    const json_t *score = json_object_get(row, "score"), *other = json_object_get(best, "score");
    return !best || (json_is_real(score) &&
                     (!json_is_real(other) || json_real_value(score) > json_real_value(other)));
}

static const char *choose_winner(const json_t *rows)
{
    const json_t *best = NULL;
    JSON_EACH (row, rows)
        if (json_flag(row, "passed") && beats(row, best))
            best = row;
    return json_text(best, "workspace");
}

static int remove_all_but(const struct search *search, const char *winner, json_t **answer)
{
    AUTO_JSON json_t *targets = json_array();
    for (size_t i = 0; i < search->exploration->count; i++)
        if (!winner || strcmp(winner, fork_name(search, i)) != 0)
            TRY(json_push(targets, json_string(fork_name(search, i))));
    if (!json_array_size(targets))
        return 0;
    return explore_request(
        search->exploration,
        json_pack("{s:s, s:O, s:b}", "verb", "rm", "targets", targets, "force", true), NULL,
        answer);
}

static json_t *merge_winner(const struct exploration *exploration, const char *winner)
{
    json_t *answer = NULL;
    explore_request(
        exploration,
        json_pack(
            "{s:s, s:o, s:o, s:s}", "verb", "merge", "environment", own_environment(), "workspace",
            json_stringn_nocheck(exploration->ref, strcspn(exploration->ref, "@")), "ref", winner),
        NULL, &answer);
    return answer;
}

/* A glob that matches nothing still keeps new files out, but more likely it is mistyped. */
static void note_unmatched_globs(const struct search *search, json_t *answer)
{
    const json_t *globs = search->exploration->protect;
    AUTO_JSON json_t *result = NULL;
    if (json_array_size(globs) &&
        explore_request(search->exploration,
                        json_pack("{s:s, s:O, s:o}", "verb", "match", "ref",
                                  json_object_get(search->forked, "snapshot"), "globs",
                                  json_deep_copy(globs)),
                        NULL, &result) == 0)
        json_put(answer, "unmatched_protect", json_incref(json_object_get(result, "unmatched")));
}

/* Errors from here on are reported beside the result, which must not be lost. */
static int conclude(struct search *search, json_t **answer)
{
    const struct exploration *exploration = search->exploration;
    AUTO_JSON json_t *rows = rows_now(search), *removal = NULL;
    const char *winner = search->interrupted ? NULL : choose_winner(rows);
    *answer = json_pack("{s:s?, s:O, s:O, s:b, s:[]}", "winner", winner, "candidates", rows,
                        "snapshot", json_object_get(search->forked, "snapshot"), "interrupted",
                        search->interrupted, "unmatched_protect");
    note_unmatched_globs(search, *answer);
    if (!search->interrupted)
        explore_summary_save(exploration, *answer);
    if (!exploration->keep && remove_all_but(search, winner, &removal) < 0)
        json_put(*answer, "cleanup", STEAL(removal));
    json_put(*answer, "removed", json_incref(json_object_get(removal, "removed")) ?: json_array());
    if (winner && exploration->merge)
        json_put(*answer, "merge", merge_winner(exploration, winner));
    return *answer ? 0 : -1;
}

static int check(const struct exploration *exploration, json_t **answer)
{
    if (!exploration->test || !*exploration->test)
        return refuse(answer, -EINVAL, "give one with --test", "there is no test");
    if (!exploration->count)
        return refuse(answer, -EINVAL, "give --try or --patch", "there is no candidate");
    if (!exploration->jobs)
        return refuse(answer, -EINVAL, "", "-j must be 1 or more");
    if (json_flag(exploration->run_fields, "detach") ||
        json_flag(exploration->run_fields, "discard"))
        return refuse(answer, -EINVAL, "leave out --detach and --discard",
                      "explore waits for its runs, and needs what they change");
    if (exploration->merge && (*exploration->ref == '@' || ref_is_of_run(exploration->ref)))
        return refuse(answer, -EINVAL, "explore WS or WS@LABEL",
                      "--merge needs a workspace to merge into");
    return 0;
}

int explore(const struct exploration *exploration, json_t **answer)
{
    TRY(check(exploration, answer));
    AUTO(search_release)
    struct search search = {.exploration = exploration, .idle = -1, .rows = json_array()};
    if (fork_all(&search) < 0) {
        *answer = STEAL(search.forked);
        return -1;
    }
    int r = prepare_trials(&search) ?: run_trials(&search);
    if (r == 0 && !search.problem)
        return conclude(&search, answer);
    AUTO_JSON json_t *removal = NULL;
    remove_all_but(&search, NULL, &removal);
    *answer = STEAL(search.problem);
    return r < 0 ? refuse(answer, r, "try a lower -j", "%s", error_text(r)) : -1;
}

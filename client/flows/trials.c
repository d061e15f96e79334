#include "client/flows/trials.h"

#include "fs/base/bytes.h"
#include "fs/base/clock.h"

#include <poll.h>
#include <sys/eventfd.h>

enum {
    WATCH_INTERVAL_MS = 100,
    JOBS_LIMIT = 256, /* each takes three descriptors */
};

void trials_release(struct trials *trials)
{
    json_decref(trials->rows);
    json_decref(trials->problem);
    ARRAY_FREE(&trials->each);
}

int trials_check(const struct exploration *exploration, json_t **answer)
{
    if (!exploration->test || !*exploration->test)
        return refuse(answer, -EINVAL, "give one with --test, or as the test of snapfs.yaml",
                      "there is no test");
    return exploration->jobs ? 0 : refuse(answer, -EINVAL, "", "-j must be 1 or more");
}

int trials_take_defaults(struct exploration *exploration, const char *ref, json_t **file,
                         json_t **answer)
{
    TRY(explore_request(exploration,
                        json_pack("{s:s, s:o, s:o}", "verb", "project", "ref", json_bytes(ref),
                                  "environment", explore_environment(exploration)),
                        NULL, answer));
    *file = STEAL(*answer);
    exploration->tests_at_top = !exploration->test && !json_text(exploration->run_fields, "cwd");
    exploration->test = exploration->test ?: json_text(*file, "test");
    exploration->protect = exploration->protect ?: json_object_get(*file, "protect");
    return 0;
}

int trials_add(struct trials *trials, struct trial trial)
{
    trials->rows = trials->rows ?: json_array();
    TRY(json_push(trials->rows, trial.row));
    if (json_object_update_new(trial.row,
                               json_pack("{s:s, s:b, s:n, s:n, s:n, s:i, s:s, s:s}", "state",
                                         "waiting", "passed", false, "run", "exit", "reason",
                                         "wall_ms", 0, "stdout", "", "stderr", "")) < 0)
        return -ENOMEM;
    trial.exploration = trials->exploration;
    trial.cancelled = &trials->cancelled;
    trial.lock = &trials->lock;
    trial.kill_fd = -1;
    return ARRAY_PUSH(&trials->each, trial);
}

/* Takes over the reference to `problem`, which may be NULL. */
static void cancel(struct trials *trials, json_t *problem)
{
    GUARD(&trials->lock);
    if (trials->problem)
        json_decref(problem);
    else
        trials->problem = problem;
    if (atomic_exchange(&trials->cancelled, true))
        return;
    for (size_t i = 0; i < trials->each.count; i++)
        trial_kill(&trials->each.items[i]);
}

static void leave(struct trials *trials)
{
    if (--trials->working == 0)
        eventfd_write(trials->idle, 1);
}

static void *work(void *context)
{
    struct trials *trials = context;
    for (size_t index; (index = trials->next++) < trials->each.count;) {
        json_t *problem = NULL;
        int outcome = trial_run(&trials->each.items[index], &problem);
        if (outcome < 0 || (outcome > 0 && trials->exploration->first))
            cancel(trials, problem);
    }
    leave(trials);
    return NULL;
}

json_t *trials_rows(struct trials *trials)
{
    GUARD(&trials->lock);
    for (size_t i = 0; i < trials->each.count; i++) {
        const struct trial *trial = &trials->each.items[i];
        int64_t elapsed = trial->started ? (trial->ended ?: clock_steady()) - trial->started : 0;
        json_put(trial->row, "wall_ms", json_integer(elapsed / MILLISECOND));
    }
    return json_deep_copy(trials->rows);
}

static void watch_until_idle(struct trials *trials)
{
    const struct exploration *exploration = trials->exploration;
    struct pollfd waits[] = {{trials->idle, POLLIN, 0}, {exploration->cancel, POLLIN, 0}};
    while (!waits[0].revents) {
        if (exploration->watch) {
            AUTO_JSON json_t *rows = trials_rows(trials);
            exploration->watch(exploration->context, rows);
        }
        if (poll(waits, COUNT_OF(waits), WATCH_INTERVAL_MS) > 0 && waits[1].revents) {
            trials->interrupted = true;
            waits[1].fd = -1;
            cancel(trials, NULL);
        }
    }
}

static int run_workers(struct trials *trials)
{
    pthread_t workers[JOBS_LIMIT];
    size_t started = 0, waiting = trials->each.count - trials->next,
           wanted = min_u64(min_u64(trials->exploration->jobs, waiting), JOBS_LIMIT);
    AUTO_CLOSE int idle = trials->idle = eventfd(0, EFD_CLOEXEC);
    if (idle < 0)
        return last_error();
    for (trials->working = 2; started < wanted; started++, trials->working++)
        if (pthread_create(&workers[started], NULL, work, trials) != 0)
            break;
    leave(trials); /* for the worker that was not started */
    leave(trials);
    watch_until_idle(trials);
    for (size_t i = 0; i < started; i++)
        pthread_join(workers[i], NULL);
    trials->next = trials->each.count;
    return started ? 0 : -EAGAIN;
}

int trials_run(struct trials *trials, json_t **answer)
{
    int r = run_workers(trials);
    if (r < 0)
        return refuse(answer, r, "try a lower -j", "%s", error_text(r));
    if (!trials->problem)
        return 0;
    json_decref(*answer);
    *answer = STEAL(trials->problem);
    return -1;
}

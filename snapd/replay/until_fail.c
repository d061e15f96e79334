/* The fork of the attempt that fails is the one that stays, and keeps its run from expiring. */
#include "snapd/replay/until_fail.h"

#include "client/proto/wire.h"
#include "snapd/core/options.h"
#include "snapd/replay/watch.h"
#include "snapd/runs/discard.h"
#include "snapd/workspace/step.h"

struct until_fail {
    struct watch watch;
    json_t *options;
    bool keeps;
    struct buf workspace, ref;
};

static void until_fail_release(struct until_fail *search)
{
    watch_release(&search->watch);
    json_decref(search->options);
    buf_free(&search->workspace);
    buf_free(&search->ref);
}

static int prepare(const struct caller *caller, const struct run_request *request,
                   struct until_fail *search)
{
    AUTO_WORKSPACE struct workspace *workspace = NULL;
    struct id snapshot;
    TRY(workspace_open(caller, request->workspace, &workspace));
    TRY(options_merge(workspace->record.config, request->options, &search->options, caller->error));
    search->keeps = !json_flag(search->options, "discard");
    TRY(json_put(search->options, "record", json_true()));
    TRY(step_snapshot(workspace, "auto", &snapshot));
    return buf_printf(&search->workspace, "%s.attempt", workspace->record.name)
               ?: buf_printf(&search->ref, "@%s", snapshot.text);
}

/* With a seed given, the attempts count up from it. */
static int start_attempt(const struct caller *caller, json_t *command, struct until_fail *search)
{
    TRY(watch_start(&search->watch, caller,
                    &(struct run_request){.workspace = search->workspace.data,
                                          .ref = search->ref.data,
                                          .command = command,
                                          .options = search->options}));
    json_int_t next = (json_number(search->options, "seed") + 1) % SEED_LIMIT;
    return json_object_get(search->options, "seed")
               ? json_put(search->options, "seed", json_integer(next))
               : 0;
}

static int keep_attempt(struct run *run)
{
    GUARD(&run->workspace->lock);
    run->discards = false;
    return run->workspace->record.removed ? 0 : discard_spare(run->workspace);
}

static int finish_attempt(struct until_fail *search, struct until_fail_result *found,
                          struct error *error)
{
    struct run *run = watch_next(&search->watch, INT64_MAX);
    int failure = search->watch.failure;
    found->run = run->number;
    found->attempts++;
    found->failed = run->outcome.ending != ENDED_EXIT || run->outcome.code != 0;
    int kept = found->failed && search->keeps && !failure ? keep_attempt(run) : 0;
    TRY(run_finish(run, error) ?: kept);
    if (failure == -EFBIG)
        return FAIL_HINT(error, -EINVAL, "put it in a file of the workspace",
                         "the input is too long to be given to every attempt");
    return failure < 0 ? FAIL(error, -EINTR, "interrupted after %lld attempts", found->attempts - 1)
                       : 0;
}

/* If the client has gone, the watch will find out. */
static void report_progress(int client, json_int_t passed, json_int_t limit)
{
    wire_send_message(client,
                      json_pack("{s:{s:I, s:I}}", "progress", "attempts", passed, "total", limit));
}

int run_until_fail(const struct caller *caller, const struct run_request *request, json_int_t limit,
                   int client, struct until_fail_result *out)
{
    if (limit < 1)
        return FAIL(caller->error, -EINVAL, "--until-fail must be 1 or more");
    if (json_flag(request->options, "detach") || json_flag(request->options, "linger"))
        return FAIL_HINT(caller->error, -EINVAL, "leave one out",
                         "--until-fail waits for each attempt to end, so none can %s",
                         json_flag(request->options, "detach") ? "--detach" : "--linger");
    AUTO(until_fail_release)
    struct until_fail state = {.watch = {.client = client, .client_feeds = true}};
    TRY(prepare(caller, request, &state));
    /* Two attempts could not publish one port. */
    size_t at_once = json_array_size(json_object_get(state.options, "publish")) ? 1 : cpu_count();
    *out = (struct until_fail_result){0};
    for (json_int_t started = 0; !out->failed && out->attempts < limit;) {
        for (; started < limit && watch_count(&state.watch) < at_once; started++)
            TRY(start_attempt(caller, request->command, &state));
        report_progress(client, out->attempts, limit);
        TRY(finish_attempt(&state, out, caller->error));
    }
    return 0;
}

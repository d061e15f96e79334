/* The fork of the attempt that fails is the one that stays, and keeps its run from expiring. */
#include "snapd/replay/until_fail.h"

#include "client/proto/wire.h"
#include "snapd/core/options.h"
#include "snapd/project/project.h"
#include "snapd/replay/run_group.h"
#include "snapd/runs/discard.h"
#include "snapd/up/up.h"
#include "snapd/workspace/step.h"

struct until_fail {
    struct run_group group;
    struct run_options options;
    bool keeps, has_started;
    struct buf workspace, ref;
};

static void until_fail_release(struct until_fail *search)
{
    run_group_release(&search->group);
    run_options_release(&search->options);
    buf_free(&search->workspace);
    buf_free(&search->ref);
}

static int prepare(const struct caller *caller, const struct run_request *request,
                   struct until_fail *search)
{
    AUTO_WORKSPACE struct workspace *workspace = NULL;
    AUTO_RUN_OPTIONS struct run_options defaults = {0};
    AUTO_BUF struct buf problem = {0};
    struct id snapshot;
    TRY(project_run_defaults(caller, request->workspace, request->at, &defaults, &problem));
    TRY(workspace_open(caller, request->workspace, &workspace));
    TRY(options_merge(&defaults, request->options, caller->directory, &search->options,
                      caller->error));
    search->keeps = !search->options.discard.value && !request->at;
    search->options.record = SOME_FLAG(true);
    TRY(buf_printf(&search->workspace, "%s.attempt", workspace->record.name));
    if (request->at)
        return buf_printf(&search->ref, "%s", request->at);
    return step_snapshot(workspace, KIND_AUTO, &snapshot)
               ?: buf_printf(&search->ref, "@%s", snapshot.text);
}

/* With a seed given, the attempts count up from it. */
static int start_attempt(const struct caller *caller, const struct run_request *request,
                         struct until_fail *search)
{
    TRY(run_group_start(&search->group, caller,
                        &(struct run_request){.workspace = search->workspace.data,
                                              .ref = search->ref.data,
                                              .command = request->command,
                                              .chaos = true,
                                              .start_services = request->start_services,
                                              .services_context = request->services_context,
                                              .tell = search->has_started ? NULL : request->tell,
                                              .tell_context = request->tell_context,
                                              .options = &search->options}));
    search->has_started = true;
    struct optional_number *seed = &search->options.seed;
    if (seed->is_set)
        seed->value = (seed->value + 1) % SEED_LIMIT;
    return 0;
}

static int keep_attempt(struct run *run)
{
    GUARD(&run->workspace->lock);
    run->discards = false;
    return run->workspace->record.removed ? 0 : discard_keep(run->workspace);
}

/* Once an attempt has passed, 126 or 127 is a race, such as for a program that is being built. */
static int check_start(struct daemon *daemon, struct until_fail_result *found)
{
    enum {
        NOT_EXECUTABLE = 126,
        NOT_FOUND = 127
    };
    AUTO_RUN_RECORD struct run_record record = {0};
    TRY(found->failed ? run_record_load(daemon->store, found->run, &record) : 0);
    json_int_t status = record.exit.value;
    found->could_not_start =
        record.recording.service_failed ||
        (found->attempts == 1 && (status == NOT_EXECUTABLE || status == NOT_FOUND));
    return 0;
}

static int finish_attempt(struct until_fail *search, struct until_fail_result *found,
                          struct error *error)
{
    struct run *run = run_group_next(&search->group, INT64_MAX);
    int failure = search->group.failure;
    found->run = run->number;
    found->seed = run->record.recording.seed.value;
    found->attempts++;
    found->failed = run_has_failed(run);
    int kept = found->failed && search->keeps && !failure ? keep_attempt(run) : 0;
    struct daemon *daemon = run->workspace->daemon;
    struct id fork = run->workspace->id;
    bool has_services = run->record.with_services && !run->discards;
    AUTO_STRINGS struct strings stopped = {0};
    TRY(run_finish(run, error) ?: kept ?: check_start(daemon, found));
    TRY(has_services ? down_in_turn(daemon, fork, NULL, &stopped) : 0);
    if (failure == -EFBIG)
        return FAIL_HINT(error, -EINVAL, "put it in a file of the workspace",
                         "the input is too long to be given to every attempt");
    return failure < 0 ? FAIL(error, -EINTR, "interrupted after %lld attempts", found->attempts - 1)
                       : 0;
}

/* If the client has gone, the next poll finds that out. */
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
    if (request->options->detach.value || request->options->linger.value)
        return FAIL_HINT(caller->error, -EINVAL, "leave one out",
                         "--until-fail waits for each attempt to end, so none can %s",
                         request->options->detach.value ? "--detach" : "--linger");
    AUTO(until_fail_release)
    struct until_fail state = {.group = {.client = client, .client_feeds = true}};
    TRY(prepare(caller, request, &state));
    /* Two attempts could not publish one port. */
    size_t at_once = state.options.publish.count ? 1 : cpu_count();
    *out = (struct until_fail_result){0};
    for (json_int_t started = 0; !out->failed && out->attempts < limit;) {
        for (; started < limit && state.group.members.count < at_once; started++)
            TRY(start_attempt(caller, request, &state));
        report_progress(client, out->attempts, limit);
        TRY(finish_attempt(&state, out, caller->error));
    }
    return 0;
}

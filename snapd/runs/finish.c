/*
 * The last stage of a run. Its output, its last snapshot and its record are durable before any
 * client hears of its end. A thread does the slow work that no client needs to wait for: removing
 * the namespaces.
 */
#include "fs/base/clock.h"
#include "fs/base/log.h"
#include "fs/fuse/handover.h"
#include "snapd/core/stats.h"
#include "snapd/runs/annex.h"
#include "snapd/runs/changes.h"
#include "snapd/runs/discard.h"
#include "snapd/runs/missing.h"
#include "snapd/runs/mount_pool.h"
#include "snapd/runs/recording_scope.h"
#include "snapd/runs/standby.h"
#include "snapd/runs/supervise.h"
#include "snapd/watch/watch.h"
#include "snapd/workspace/authorship.h"
#include "snapd/workspace/late_writes.h"
#include "snapd/workspace/step.h"

static const char reasons[][WORD_SIZE] = {
    [ENDED_EXIT] = "exit",     [ENDED_SIGNAL] = "signal", [ENDED_TIMEOUT] = "timeout",
    [ENDED_KILLED] = "killed", [ENDED_MEMORY] = "memory", [ENDED_DISK] = "disk",
    [ENDED_LOST] = "lost"};

static int count_change(void *count, const char *path, const char *kind)
{
    (void)path;
    (void)kind;
    ++*(json_int_t *)count;
    return 0;
}

/* A failure leaves the count unknown, and must not lose the run. */
static void note_changes(struct run *run, const struct tree_state *state)
{
    struct daemon *daemon = run->workspace->daemon;
    STORED_TREE(after, engine_pool(daemon->engine), state);
    json_int_t count = 0;
    if (run_each_change(daemon, &run->record, &after, count_change, &count) >= 0)
        run->record.changed = SOME_NUMBER(count);
}

static void note_outcome(struct run *run)
{
    struct run_record *record = &run->record;
    const char *reason = reasons[run->outcome.ending];
    memcpy(record->reason, reason, WORD_SIZE);
    if (run->outcome.ending == ENDED_EXIT)
        record->exit = SOME_NUMBER(run->outcome.code);
    if (run->outcome.ending == ENDED_SIGNAL)
        record->signal = SOME_NUMBER(run->outcome.code);
    stats_note_run(run->workspace->daemon->stats, reason, record->wall_ms.value * MILLISECOND);
    LOG_EVENT("run", "run", run_name(run->number).text, "workspace", run->workspace->record.name,
              "reason", reason);
}

/*
 * Whatever the run writes after this is missing from its step. If saving fails, so are its earlier
 * writes.
 */
static int save_files(const struct run *run, struct tree_state *out)
{
    TRY(workspace_open_volume(run->workspace));
    struct authors *authors = volume_authors(run->workspace->volume);
    authors_set_wrote(authors, run->number, false);
    int r = workspace_save(run->workspace, out);
    if (r < 0)
        authors_set_wrote(authors, run->number, true);
    return r;
}

/* If the files cannot be saved, this still closes the run, at the last snapshot, and then fails. */
static int commit_step(struct run *run)
{
    struct workspace *workspace = run->workspace;
    struct run_record *record = &run->record;
    struct tree_state state;
    int saved = save_files(run, &state);
    AUTO_STEP struct step step = step_begin(workspace, (struct journal_entry){.kind = KIND_RUN});
    step.entry.previous = record->before;
    if (saved == 0)
        TRY(step_reach(&step, &state));
    step.entry.run = run->number;
    step.entry.client = record->client;
    step.entry.overlapped = run->overlapped;
    step.entry.unsaved = saved < 0;
    /* A throwaway fork that stays, as a failed attempt's does, exists only to keep its run. */
    step.entry.kept = record->options.discard.value;
    note_outcome(run);
    TRY(authorship_count_parts(workspace, run->number, &record->marks));
    run->unsettled = saved < 0 || run->outcome.lingers;
    TRY(run->unsettled ? late_writes_expect(&step.batch, run->number) : 0);
    record->after = step.record.current;
    if (saved == 0)
        note_changes(run, &state);
    TRY(run_record_put(&step.batch, record));
    TRY(catalog_delete(&step.batch, KEY_RUNNING(run->number)));
    return step_commit(&step, workspace) ?: saved;
}

static int close_record(struct run *run)
{
    ASSERT(holds_mutex(&run->workspace->lock));
    struct run_record *record = &run->record;
    TRY(supervise_note_usage(run, record));
    record->peak_memory = record->peak_memory ?: (json_int_t)run->outcome.peak_bytes;
    record->cpu_ms = SOME_NUMBER(run->outcome.cpu_time / MILLISECOND);
    record->wanted_network = run->outcome.had_no_route && !run->sandbox.config.host_network;
    TRY(missing_list_options(run, &record->wanted_options));
    TRY(missing_explain_users(run, &record->wanted_users));
    record->overlapped = run->overlapped;
    record->output_lost = run->transcript.failed;
    for (enum stream stream = 0; stream < STREAM_ORDER; stream++)
        transcript_hash(&run->transcript, stream, record->hashes[stream]);
    record->input =
        (struct run_input){SOME_NUMBER((json_int_t)run->transcript.files[STREAM_INPUT].offered),
                           run->input_ended, run->input_withheld};
    /* A recording that cannot be stored must not lose the run. */
    if (run->recording && (annex_end(run) ?:
        recording_end(run->recording, run->workspace->daemon, run->number, &record->recording) ?: recording_scope_note_end(run)) < 0)
        record->recording.lost = true;
    record->recording.exact &= !record->recording.lost;
    if (!run_has_failed(run))
        json_decref(STEAL(record->recording.switches));
    else if (run->keeps_failed_fork && !run->workspace->record.removed)
        run->discards = discard_keep(run->workspace) < 0;
    return commit_step(run);
}

/* Adds what became of the processes that lingered. */
static int amend_record(struct run *run)
{
    ASSERT(holds_mutex(&run->workspace->lock));
    struct store *store = run->workspace->daemon->store;
    if (run->broken_limit != STARTED) {
        memcpy(run->record.linger_limit, reasons[run->broken_limit], WORD_SIZE);
        LOG_EVENT("lingering", "run", run_name(run->number).text, "reason",
                  run->record.linger_limit);
    }
    AUTO_BUF struct buf batch = {0};
    int exists = catalog_has(store, KEY_RUN(run->number));
    if (exists <= 0)
        return exists; /* it may have expired meanwhile */
    TRY(supervise_note_usage(run, &run->record));
    return run_record_put(&batch, &run->record) ?: store_apply(store, &batch);
}

/* If this fails, the next daemon closes the run as lost. */
void run_erase_record(struct store *store, json_int_t number)
{
    AUTO_BUF struct buf batch = {0};
    if (catalog_delete(&batch, KEY_RUNNING(number)) == 0 &&
        catalog_delete(&batch, KEY_RUN(number)) == 0)
        store_apply(store, &batch);
}

/* If the snapshot fails, a later one settles the run. */
static void end_authorship(const struct run *run)
{
    struct authors *authors = volume_authors(run->workspace->volume);
    if (!run->unsettled) {
        authors_remove(authors, run->number);
        return;
    }
    authors_identify(authors, run->number, NULL, NULL);
    step_snapshot(run->workspace, KIND_AUTO, &(struct id){""});
}

/* Its ports are free before any client hears of its end. */
void run_unlist(struct run *run)
{
    ASSERT(holds_mutex(&run->workspace->lock));
    struct workspace *workspace = run->workspace;
    struct run **at = &workspace->runs;
    while (*at != run)
        at = &(*at)->next;
    *at = run->next;
    supervise_set_quota(workspace);
    if (workspace->mount)
        mount_unpin(workspace->mount, (uint64_t)run->number);
    end_authorship(run);
    if (!sandbox_has_let_go(&run->sandbox) && workspace->mount)
        mount_keep(workspace->mount);
    struct watch *watch;
    if (run->record.follows && watch_find(workspace->daemon, workspace->record.root, &watch) == 0)
        watch_unfollow(watch, workspace->id);
    gateway_close(STEAL(run->sandbox.gateway));
    recording_free(STEAL(run->recording));
    workspace->last_used = clock_steady();
    pthread_cond_broadcast(&workspace->run_ended);
}

/* Unlists a run that has ended, and leaves its mount ready for the next. */
static void retire(struct run *run)
{
    run_unlist(run);
    if (run->may_use_standby && run->outcome.ending != ENDED_KILLED)
        standby_offer(run->workspace, &run->sandbox.config);
    mount_pool_take_back(run->workspace);
}

static int record_end(struct run *run, bool lingers)
{
    struct workspace *workspace = run->workspace;
    GUARD(&workspace->lock);
    int r = run->ended ? amend_record(run) : close_record(run);
    run->ended = true;
    if (lingers) {
        pthread_cond_broadcast(&workspace->run_ended);
        return r;
    }
    retire(run);
    return r;
}

void run_free(struct run *run)
{
    agent_free(run->agent);
    close_fd(&run->attach_event);
    sandbox_release(&run->sandbox);
    recording_free(run->recording);
    transcript_close(&run->transcript);
    strings_free(&run->secrets);
    layout_release(&run->layout);
    host_mounts_free(&run->host_mounts);
    for (size_t i = 0; i < COUNT_OF(run->unmasked); i++)
        buf_free(&run->unmasked[i]);
    run_record_release(&run->record);
    workspace_release(run->workspace);
    free(run);
}

void count_supervisor(struct daemon *daemon, int change)
{
    GUARD(&daemon->lock);
    daemon->supervisors += change;
    pthread_cond_broadcast(&daemon->supervisor_left);
}

static void *clean_up(void *argument)
{
    struct run *run = argument;
    struct daemon *daemon = run->workspace->daemon;
    run_free(run);
    count_supervisor(daemon, -1);
    return NULL;
}

/* Its processes are gone, and no client needs to wait until its namespaces are too. */
static void free_later(struct run *run)
{
    count_supervisor(run->workspace->daemon, 1);
    if (thread_start_detached(clean_up, run) < 0)
        clean_up(run);
}

static bool unlist_if_idle(struct run *run)
{
    struct workspace *workspace = run->workspace;
    GUARD(&workspace->lock);
    struct author_status status;
    if (authors_status(volume_authors(workspace->volume), run->number, &status) < 0 ||
        status.wrote || status.parts || run->outcome.lingers || run->discards)
        return false;
    retire(run);
    run_erase_record(workspace->daemon->store, run->number);
    return true;
}

bool run_forget(struct run *run)
{
    if (!unlist_if_idle(run))
        return false;
    free_later(run);
    return true;
}

int run_finish(struct run *run, struct error *error)
{
    struct daemon *daemon = run->workspace->daemon;
    json_int_t number = run->number;
    bool lingers = run->outcome.lingers;
    transcript_sync(&run->transcript);
    int r = record_end(run, lingers) ?: store_sync(daemon->store);
    char discarded[WORKSPACE_NAME_MAX + 1] = "";
    if (run->discards && !lingers) {
        GUARD(&run->workspace->lock);
        memcpy(discarded, run->workspace->record.name, sizeof(discarded));
    }
    if (lingers)
        run_detach(run);
    else
        free_later(run);
    if (*discarded)
        discard_workspace(daemon, discarded);
    return r < 0
               ? FAIL_ERRNO(error, r, "r%lld has ended, but what it wrote cannot be stored", number)
               : 0;
}

static void *supervise_detached(void *argument)
{
    struct run *run = argument;
    struct daemon *daemon = run->workspace->daemon;
    struct error error = {0};
    if (run->record.attachable && !run->ended)
        run_supervise_attachable(run);
    else
        supervise_until_end(run);
    if (run_finish(run, &error) < 0)
        log_line("%s", error.message);
    count_supervisor(daemon, -1);
    return NULL;
}

int run_detach(struct run *run)
{
    count_supervisor(run->workspace->daemon, 1);
    if (!run->ended &&
        (!run->record.attachable || (run->detached && !run->record.terminal.rows.is_set)))
        supervise_end_input(run);
    int r = thread_start_detached(supervise_detached, run);
    if (r < 0) {
        sandbox_kill(&run->sandbox);
        supervise_detached(run);
    }
    return r;
}

static int close_as_lost(struct daemon *daemon, json_int_t number, bool overlapped)
{
    AUTO_RUN_RECORD struct run_record record = {0};
    TRY(run_record_load(daemon->store, number, &record));
    AUTO_WORKSPACE struct workspace *workspace = NULL;
    int r = workspace_open_id(daemon, record.workspace, &workspace);
    if (r == -ENOENT)
        run_erase_record(daemon->store, number);
    TRY(r);
    return commit_step(&(struct run){.workspace = workspace,
                                     .number = number,
                                     .record = record,
                                     .overlapped = overlapped,
                                     .outcome.ending = ENDED_LOST});
}

int runs_recover(struct daemon *daemon)
{
    AUTO_ARRAY struct key_numbers running = {0};
    int r = catalog_get_number(daemon->store, KEY_LAST_RUN, &daemon->last_run);
    TRY(ok_if_missing(r));
    TRY(late_writes_recover(daemon));
    TRY(catalog_list_numbers(daemon->store, KEY_ALL_RUNNING, &running));
    ARRAY_EACH (number, &running)
        if ((r = close_as_lost(daemon, *number, running.count > 1)) < 0)
            log_line("cannot close r%lld: %s", *number, error_text(r));
    return 0;
}

/* apply and apply --revert: choosing what to write to the origin, and reporting it. */
#include "snapd/landing/apply_write.h"

static void job_release(struct apply_job *job)
{
    report_release(&job->report);
}

static int encode_result(const struct apply_job *job, json_t **out)
{
    const struct error *error = job->origin->caller->error;
    TRY(report_encode(&job->report, out));
    TRY(json_put(*out, "origin", json_bytes(job->origin->path.data)));
    TRY(json_put(*out, "review", json_incref(job->report.review) ?: json_array()));
    if (!job->stopped)
        return 0;
    return json_put(*out, "error",
                    json_pack("{s:s, s:o, s:o}", "code", "stopped", "message",
                              json_bytes(error->message), "hint", json_bytes(error->hint)));
}

int landing_apply(const struct caller *caller, const struct landing_request *request, json_t **out)
{
    AUTO_ORIGIN struct origin origin = NO_ORIGIN;
    AUTO(job_release) struct apply_job job = {&origin, .request = request};
    struct id workspace;
    TRY(origin_open(caller, request->ref, &origin, &workspace));
    const struct apply_record *last = &origin.record.apply;
    bool is_own = last->unfinished == UNFINISHED_APPLY && id_equal(last->workspace, workspace);
    TRY(is_own ? apply_write(&job, APPLY_FINISH, last) : origin_check_finished(&origin));
    if (!last->unfinished && !job.stopped)
        TRY(apply_write(&job, APPLY_NEW, NULL));
    return encode_result(&job, out);
}

/* Returns 1 if a workspace is `ancestor`, or was forked from it, however indirectly. */
static int stems_from(struct store *store, struct id workspace, struct id ancestor)
{
    while (id_is_set(workspace) && !id_equal(workspace, ancestor)) {
        AUTO_RECORD struct workspace_record record = {0};
        TRY(ok_if_missing(record_load(store, workspace, &record)));
        workspace = record.parent;
    }
    return id_is_set(workspace);
}

/*
 * Finds a workspace's unfinished or last apply. If it has none, an apply of one of its forks
 * counts, as after an explore, provided that this was the last thing done to the origin.
 */
static int find_own_apply(const struct origin *origin, struct id workspace,
                          const struct apply_record **out)
{
    struct store *store = origin->caller->daemon->store;
    const struct origin_record *record = &origin->record;
    if (record->apply.unfinished) {
        int is_own = TRY(stems_from(store, record->apply.workspace, workspace));
        *out = &record->apply;
        return is_own ? 0 : origin_check_finished(origin);
    }
    const struct apply_record *own = NULL, *last = ARRAY_LAST(&record->applies);
    ARRAY_EACH (apply, &record->applies)
        own = id_equal(apply->workspace, workspace) ? apply : own;
    int is_of_fork =
        TRY(!own && last && !record->reverted ? stems_from(store, last->workspace, workspace) : 0);
    *out = is_of_fork ? last : own;
    if (*out)
        return 0;
    struct error *error = origin->caller->error;
    error_format(error, 0, "%s has no apply to revert in %s", origin->ref.data, origin->path.data);
    if (last)
        error_hint(error, "for the last one there, run snapfs apply --revert %s", last->ref);
    return -ENOENT;
}

int landing_revert(const struct caller *caller, const struct landing_request *request, json_t **out)
{
    AUTO_ORIGIN struct origin origin = NO_ORIGIN;
    AUTO(job_release) struct apply_job job = {&origin, .request = request};
    const struct apply_record *apply;
    struct id workspace;
    TRY(origin_open_applied(caller, request->ref, &origin, &workspace));
    TRY(find_own_apply(&origin, workspace, &apply));
    AUTO_JSON json_t *reverted = json_bytes(apply->ref); /* the revert removes it from the record */
    TRY(apply_write(&job, APPLY_REVERT, apply));
    return encode_result(&job, out) ?: json_put(*out, "reverted", STEAL(reverted));
}

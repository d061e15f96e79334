#include "snapd/workspace/late_writes.h"

#include "fs/base/log.h"
#include "snapd/workspace/authorship.h"
#include "snapd/workspace/step.h"

int late_writes_expect(struct buf *batch, json_int_t run)
{
    return catalog_put(batch, KEY_UNSETTLED(run), json_integer(run));
}

static int expect_no_more(struct store *store, json_int_t run)
{
    AUTO_BUF struct buf batch = {0};
    return catalog_delete(&batch, KEY_UNSETTLED(run)) ?: store_apply(store, &batch);
}

static int continue_step(struct workspace *workspace, json_int_t run)
{
    struct store *store = workspace->daemon->store;
    AUTO_JSON json_t *record = NULL;
    int r = catalog_get(store, KEY_RUN(run), &record);
    if (r < 0)
        return r == -ENOENT ? expect_no_more(store, run) : r;
    json_int_t parts;
    TRY(authorship_count_parts(workspace, run, &parts));
    AUTO_STEP struct step step;
    step_begin(&step, store, &workspace->record, "linger");
    step.previous = id_parse(json_text(record, "after"));
    TRY(json_put(step.details, "continues", json_integer(run)));
    TRY(json_put(step.details, "marks", json_integer(parts)));
    TRY(json_put(step.details, "message", json_sprintf("late writes of r%lld", run)));
    TRY(catalog_delete(&step.batch, KEY_UNSETTLED(run)));
    return step_commit(&step, workspace);
}

int late_writes_settle(struct workspace *workspace)
{
    struct authors *authors = volume_authors(workspace->volume);
    AUTO_ARRAY struct run_numbers runs = {0};
    TRY(authors_list(authors, &runs));
    ARRAY_EACH (run, &runs) {
        struct author_status status;
        if (authors_status(authors, *run, &status) < 0 || !status.ended)
            continue;
        TRY(status.wrote ? continue_step(workspace, *run)
                         : expect_no_more(workspace->daemon->store, *run));
        authors_remove(authors, *run);
    }
    return 0;
}

static int recover(struct daemon *daemon, json_int_t run)
{
    AUTO_JSON json_t *record = NULL;
    AUTO_WORKSPACE struct workspace *workspace = NULL;
    int r = catalog_get(daemon->store, KEY_RUN(run), &record);
    if (r >= 0)
        r = workspace_open_id(daemon, id_parse(json_text(record, "workspace")), &workspace);
    if (r < 0)
        return r == -ENOENT ? expect_no_more(daemon->store, run) : r;
    struct id now;
    TRY(step_snapshot(workspace, "auto", &now));
    return id_equal(now, id_parse(json_text(record, "after"))) ? expect_no_more(daemon->store, run)
                                                               : continue_step(workspace, run);
}

static int recover_or_log(void *daemon, const char *key, json_t *run)
{
    (void)key;
    int r = recover(daemon, json_integer_value(run));
    if (r < 0)
        log_line("cannot close r%lld: %s", json_integer_value(run), error_text(r));
    return 0;
}

int late_writes_recover(struct daemon *daemon)
{
    return catalog_each(daemon->store, KEY_ALL_UNSETTLED, recover_or_log, daemon);
}

#include "snapd/history/late_writes.h"

#include "fs/base/log.h"
#include "snapd/history/authorship.h"
#include "snapd/history/step.h"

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
    struct store *store = workspace->history->store;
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
    AUTO_BUF struct buf runs = {0};
    TRY(authors_list(authors, &runs));
    BUF_EACH (int64_t, run, &runs) {
        struct author_status status;
        if (authors_status(authors, *run, &status) < 0 || !status.ended)
            continue;
        TRY(status.wrote ? continue_step(workspace, *run)
                         : expect_no_more(workspace->history->store, *run));
        authors_remove(authors, *run);
    }
    return 0;
}

static int recover(struct history *history, json_int_t run)
{
    AUTO_JSON json_t *record = NULL;
    AUTO_WORKSPACE struct workspace *workspace = NULL;
    int r = catalog_get(history->store, KEY_RUN(run), &record);
    if (r >= 0)
        r = workspace_open_id(history, id_parse(json_text(record, "workspace")), &workspace);
    if (r < 0)
        return r == -ENOENT ? expect_no_more(history->store, run) : r;
    struct id now;
    TRY(step_snapshot(workspace, "auto", &now));
    return id_equal(now, id_parse(json_text(record, "after"))) ? expect_no_more(history->store, run)
                                                               : continue_step(workspace, run);
}

static int recover_or_log(void *history, const char *key, json_t *run)
{
    (void)key;
    int r = recover(history, json_integer_value(run));
    if (r < 0)
        log_line("cannot close r%lld: %s", json_integer_value(run), error_text(r));
    return 0;
}

int late_writes_recover(struct history *history)
{
    return catalog_each(history->store, KEY_ALL_UNSETTLED, recover_or_log, history);
}

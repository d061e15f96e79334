#include "snapd/workspace/late_writes.h"

#include "fs/base/log.h"
#include "snapd/catalog/run_record.h"
#include "snapd/workspace/authorship.h"
#include "snapd/workspace/step.h"

int late_writes_expect(struct buf *batch, json_int_t run)
{
    return catalog_put_number(batch, KEY_UNSETTLED(run), run);
}

static int expect_no_more(struct store *store, json_int_t run)
{
    AUTO_BUF struct buf batch = {0};
    return catalog_delete(&batch, KEY_UNSETTLED(run)) ?: store_apply(store, &batch);
}

static int continue_step(struct workspace *workspace, json_int_t run)
{
    struct store *store = workspace->daemon->store;
    AUTO_RUN_RECORD struct run_record record = {0};
    int r = run_record_load(store, run, &record);
    if (r < 0)
        return r == -ENOENT ? expect_no_more(store, run) : r;
    struct phrase message = phrase("late writes of r%lld", run);
    AUTO_STEP struct step step = step_begin(
        workspace,
        (struct journal_entry){.kind = KIND_LINGER, .continues = run, .message = message.text});
    step.entry.previous = record.after;
    TRY(authorship_count_parts(workspace, run, &step.entry.marks));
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
    AUTO_RUN_RECORD struct run_record record = {0};
    AUTO_WORKSPACE struct workspace *workspace = NULL;
    int r = run_record_load(daemon->store, run, &record);
    if (r >= 0)
        r = workspace_open_id(daemon, record.workspace, &workspace);
    if (r < 0)
        return r == -ENOENT ? expect_no_more(daemon->store, run) : r;
    struct id now;
    TRY(step_snapshot(workspace, KIND_AUTO, &now));
    return id_equal(now, record.after) ? expect_no_more(daemon->store, run)
                                       : continue_step(workspace, run);
}

int late_writes_recover(struct daemon *daemon)
{
    AUTO_ARRAY struct key_numbers runs = {0};
    TRY(catalog_list_numbers(daemon->store, KEY_ALL_UNSETTLED, &runs));
    ARRAY_EACH (run, &runs) {
        int r = recover(daemon, *run);
        if (r < 0)
            log_line("cannot close r%lld: %s", *run, error_text(r));
    }
    return 0;
}

/*
 * Undo goes by the journal and not by snapshots' parents, so that repeating it walks further back.
 * Each undo's entry names the step that it took back, and the first of those that it passed over.
 */
#include "snapd/rollback/undo_choice.h"

#include "fs/merge/database.h"
#include "fs/merge/repository.h"
#include "snapd/catalog/run_record.h"
#include "snapd/workspace/journal.h"
#include "snapd/workspace/refs.h"

struct search {
    const struct caller *caller;
    struct workspace *workspace;
    const struct undo_selector *selector;
    struct map undone;      /* by the step's number */
    struct map late;        /* by run: the step that continues its own */
    json_int_t passed_from; /* an undo has passed over the steps from this one on */
    bool named_is_undone;
};

static void search_release(struct search *search)
{
    map_free(&search->undone);
    map_free(&search->late);
}

int undo_selector_parse(const struct caller *caller, const char *name,
                        struct undo_selector *selector)
{
    AUTO_RUN_RECORD struct run_record record = {0};
    selector->name = name;
    if (!strchr(name, '@')) {
        TRY(run_lookup(caller, name, &record));
        selector->run = record.number;
        return 0;
    }
    struct snapshot snapshot;
    struct id unused;
    TRY(ref_snapshot(caller, name, &snapshot, &unused));
    selector->snapshot = snapshot.id;
    return 0;
}

bool undo_is_callers(const struct caller *caller, const char *client)
{
    return !caller->client || (client && strcmp(client, caller->client) == 0);
}

static bool names_a_step(const struct undo_selector *selector)
{
    return selector->name || selector->number;
}

static int note_undos(struct search *search, json_int_t number, const struct journal_entry *entry)
{
    json_int_t undoes = entry->undoes, continues = entry->continues,
               passes = entry->passes ?: undoes;
    if (passes > 0 && passes < search->passed_from)
        search->passed_from = passes;
    TRY(undoes ? map_set(&search->undone, (uint64_t)undoes, 1) : 0);
    return continues ? map_set(&search->late, (uint64_t)continues, (uint64_t)number) : 0;
}

static bool is_wanted(const struct search *search, json_int_t number,
                      const struct journal_entry *entry)
{
    const struct undo_selector *selector = search->selector;
    if (selector->number)
        return number == selector->number;
    if (selector->run)
        return entry->run == selector->run;
    if (selector->name)
        return id_equal(entry->snapshot, selector->snapshot);
    return number < search->passed_from && undo_is_callers(search->caller, entry->client);
}

static int refuse_unsaved(const struct search *search, const char *run)
{
    struct error *error = search->caller->error;
    error_format(error, 0, "what %s changed is not known, since it could not be stored", run);
    error_hint(error, "\"snapfs restore %s %s@before\" reverts it; --force skips it",
               search->workspace->record.name, run);
    return -ENOTEMPTY;
}

static int stop_at_own(void *context, const struct difference *difference, enum owner owner)
{
    (void)context;
    (void)difference;
    return owner != OWNER_OTHER;
}

static int stop_at_own_work(void *context, const struct difference *difference, enum owner owner)
{
    const struct work *work = context;
    if (owner == OWNER_OTHER)
        return 0;
    return !TRY(repository_index_was_refreshed(&work->source, &work->after, difference->where));
}

static int stop_at_database(void *sides, const struct difference *difference)
{
    AUTO_BUF struct buf path = {0};
    return database_find(sides, difference->where, &path);
}

/* The client of a database server writes nothing itself, and yet may be what the user means. */
static int check_no_server_wrote(const struct search *search, const struct work *work)
{
    if (search->selector->force || !work->entry.overlapped || work->record.options.detach.value)
        return 0;
    AUTO(database_memo_release) struct database_memo memo = {0};
    struct database_sides sides = {.base = &work->source, .theirs = &work->after, .memo = &memo};
    if (!TRY(diff_all_areas(&work->source, &work->after, DIFF_CONTENT, stop_at_database, &sides)))
        return 0;
    struct error *error = search->caller->error;
    error_format(error, 0, "%s wrote nothing itself, but a database changed while it ran",
                 work->name.text);
    error_hint(error,
               "\"snapfs restore %s %s@before\" reverts everything; --step names another step, and "
               "--force skips this one",
               search->workspace->record.name, work->name.text);
    return -ENOTEMPTY;
}

/* Returns 1, with the work open, if the step changed something itself. */
static int open_if_changed(const struct search *search, json_int_t number,
                           struct journal_entry *entry, struct work *out)
{
    struct workspace *workspace = search->workspace;
    json_int_t run = entry->run;
    work_release(out);
    TRY(work_begin(workspace->daemon->store, number, entry, out));
    out->late = run ? (json_int_t)map_get(&search->late, (uint64_t)run) : 0;
    if (out->entry.unsaved && work_is_unmarked(out) && !search->selector->force)
        return refuse_unsaved(search, out->name.text);
    if (!TRY(work_open(workspace, out, search->caller->error)))
        return 0;
    return work_each(out, names_a_step(search->selector) ? stop_at_own : stop_at_own_work, out)
               ?: check_no_server_wrote(search, out);
}

static int refuse_nothing(const struct search *search, bool changed_nothing)
{
    struct error *error = search->caller->error;
    const char *name = search->workspace->record.name, *step = search->selector->name;
    if (step && search->named_is_undone)
        return FAIL(error, -ENOENT, "%s has been undone already", step);
    if (step && changed_nothing)
        return FAIL(error, -ENOENT, "%s changed nothing, so there is nothing to undo", step);
    if (step)
        return FAIL_HINT(error, -ENOENT, "snapfs log lists the steps",
                         "%s has no step %s that undo can revert", name, step);
    if (search->caller->client)
        return FAIL_HINT(error, -ENOENT, "to revert another client's step, name that step",
                         "there is nothing to undo in %s among this client's steps", name);
    return FAIL_HINT(
        error, -ENOENT,
        "undo reverts runs, restores, merges and updates; restore goes to any snapshot",
        "there is nothing to undo in %s", name);
}

int undo_choose(const struct caller *caller, struct workspace *workspace,
                const struct undo_selector *selector, struct work *out)
{
    AUTO(search_release)
    struct search search = {caller, workspace, selector, .passed_from = INT64_MAX};
    bool changed_nothing = false;
    for (json_int_t number = workspace->record.steps; number > 0; number--) {
        AUTO_JOURNAL_ENTRY struct journal_entry entry = {0};
        int r = journal_step_at(caller->daemon->store, workspace->id, &number, &entry);
        if (r == -ENOENT)
            break; /* it has expired, and undo skips no step that changed something */
        TRY(r ?: note_undos(&search, number, &entry));
        if (!kind_is_undoable(entry.kind) || !is_wanted(&search, number, &entry))
            continue;
        if (map_get(&search.undone, (uint64_t)number)) {
            search.named_is_undone = names_a_step(selector);
            continue;
        }
        if (TRY(open_if_changed(&search, number, &entry, out)))
            return 0;
        changed_nothing = true;
    }
    return refuse_nothing(&search, changed_nothing);
}

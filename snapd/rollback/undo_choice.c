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
#include "snapd/workspace/step.h"

struct search {
    const struct caller *caller;
    struct workspace *workspace;
    const struct undo_wish *wish;
    struct map undone;      /* by the step's number */
    struct map late;        /* by run: the step that continues its own */
    json_int_t passed_from; /* an undo has passed over the steps from this one on */
    bool wish_undone;
};

static void search_release(struct search *search)
{
    map_free(&search->undone);
    map_free(&search->late);
}

int undo_wish_parse(const struct caller *caller, const char *name, struct undo_wish *wish)
{
    AUTO_RUN_RECORD struct run_record record = {0};
    wish->name = name;
    if (!strchr(name, '@')) {
        TRY(run_lookup(caller, name, &record));
        wish->run = record.number;
        return 0;
    }
    struct snapshot snapshot;
    struct id unused;
    TRY(ref_snapshot(caller, name, &snapshot, &unused));
    wish->snapshot = snapshot.id;
    return 0;
}

static bool is_particular(const struct undo_wish *wish)
{
    return wish->name || wish->number;
}

static int remember(struct search *search, json_int_t number, const json_t *entry)
{
    json_int_t undoes = json_number(entry, "undoes"), continues = json_number(entry, "continues"),
               passes = json_number(entry, "passes") ?: undoes;
    if (passes > 0 && passes < search->passed_from)
        search->passed_from = passes;
    TRY(undoes ? map_set(&search->undone, (uint64_t)undoes, 1) : 0);
    return continues ? map_set(&search->late, (uint64_t)continues, (uint64_t)number) : 0;
}

static bool is_wanted(const struct search *search, json_int_t number, const json_t *entry)
{
    const struct undo_wish *wish = search->wish;
    if (wish->number)
        return number == wish->number;
    if (wish->run)
        return json_number(entry, "run") == wish->run;
    if (wish->name)
        return id_equal(id_parse(json_text(entry, "snapshot")), wish->snapshot);
    return number < search->passed_from && step_is_callers(entry, search->caller);
}

static int refuse_unsaved(const struct search *search, const char *run)
{
    struct error *error = search->caller->error;
    error_format(error, 0, "what %s changed is not known, since it could not be stored", run);
    error_hint(error, "\"snapfs restore %s %s@before\" takes it back; --force passes over it",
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
    int refreshed = repository_index_was_refreshed(&work->source, &work->after, difference->where);
    return refreshed < 0 ? refreshed : !refreshed;
}

static int stop_at_database(void *sides, const struct difference *difference)
{
    AUTO_BUF struct buf path = {0};
    return database_find(sides, difference->where, &path);
}

/* The client of a database server writes nothing itself, and yet may be what the user means. */
static int check_no_server_wrote(const struct search *search, const struct work *work)
{
    if (search->wish->force || !json_flag(work->entry, "overlapped") ||
        json_flag(json_object_get(work->record, "options"), "detach"))
        return 0;
    AUTO(database_memo_release) struct database_memo memo = {0};
    struct database_sides sides = {.base = &work->source, .theirs = &work->after, .memo = &memo};
    int found = diff_all_areas(&work->source, &work->after, DIFF_CONTENT, stop_at_database, &sides);
    if (found <= 0)
        return found;
    struct error *error = search->caller->error;
    error_format(error, 0, "%s wrote nothing itself, but a database changed while it ran",
                 work->name.text);
    error_hint(error,
               "\"snapfs restore %s %s@before\" takes everything back; --step names another step, "
               "and --force passes over this one",
               search->workspace->record.name, work->name.text);
    return -ENOTEMPTY;
}

/* Gives 1, with the work open, if the step changed something itself. */
static int consider(const struct search *search, json_int_t number, json_t *entry, struct work *out)
{
    struct workspace *workspace = search->workspace;
    json_int_t run = json_number(entry, "run");
    work_release(out);
    TRY(work_describe(workspace->daemon->store, number, entry, out));
    out->late = run ? (json_int_t)map_get(&search->late, (uint64_t)run) : 0;
    if (json_flag(entry, "unsaved") && work_is_unmarked(out) && !search->wish->force)
        return refuse_unsaved(search, out->name.text);
    int differs = work_open(workspace, out, search->caller->error);
    if (differs <= 0)
        return differs;
    return work_each(out, is_particular(search->wish) ? stop_at_own : stop_at_own_work, out)
               ?: check_no_server_wrote(search, out);
}

static int refuse_nothing(const struct search *search, bool changed_nothing)
{
    struct error *error = search->caller->error;
    const char *name = search->workspace->record.name, *step = search->wish->name;
    if (step && search->wish_undone)
        return FAIL(error, -ENOENT, "%s has been undone already", step);
    if (step && changed_nothing)
        return FAIL(error, -ENOENT, "%s changed nothing, so there is nothing to undo", step);
    if (step)
        return FAIL_HINT(error, -ENOENT, "snapfs log lists the steps",
                         "%s has no step %s that undo can take back", name, step);
    if (search->caller->client)
        return FAIL_HINT(error, -ENOENT, "to take back another's, name it as the step",
                         "there is nothing to undo in %s among this client's steps", name);
    return FAIL_HINT(
        error, -ENOENT,
        "undo takes back runs, restores, merges and updates; restore goes to any snapshot",
        "there is nothing to undo in %s", name);
}

int undo_choose(const struct caller *caller, struct workspace *workspace,
                const struct undo_wish *wish, struct work *out)
{
    AUTO(search_release)
    struct search search = {caller, workspace, wish, .passed_from = INT64_MAX};
    bool changed_nothing = false;
    for (json_int_t number = workspace->record.steps; number > 0; number--) {
        AUTO_JSON json_t *entry = NULL;
        int r = journal_step_at(caller->daemon->store, workspace->id, &number, &entry);
        if (r == -ENOENT)
            break; /* it has expired, and undo skips no step that changed something */
        TRY(r ?: remember(&search, number, entry));
        if (!step_is_undoable(entry) || !is_wanted(&search, number, entry))
            continue;
        if (map_get(&search.undone, (uint64_t)number)) {
            search.wish_undone = is_particular(wish);
            continue;
        }
        int found = consider(&search, number, entry, out);
        if (found)
            return found < 0 ? found : 0;
        changed_nothing = true;
    }
    return refuse_nothing(&search, changed_nothing);
}

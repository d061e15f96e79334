#include "snapd/workspace/refs.h"

#include "fs/base/clock.h"
#include "fs/base/spelling.h"
#include "snapd/catalog/run_record.h"
#include "snapd/core/moment.h"
#include "snapd/workspace/history.h"
#include "snapd/workspace/step.h"

#include <ctype.h>

#define REF_HINT "write WS, WS@LABEL, WS@base, WS@{10m}, @ID, RUN@before or RUN@after"

static int by_prefix(const struct caller *caller, const char *text, struct id *out)
{
    struct id prefix = {""};
    size_t length = strlen(text);
    if (length == 0 || length > ID_LENGTH || text[strspn(text, "0123456789abcdefABCDEF")])
        return FAIL_HINT(caller->error, -EINVAL, REF_HINT, "\"@%s\" is not a snapshot's id", text);
    for (size_t i = 0; i < length; i++)
        prefix.text[i] = (char)tolower((unsigned char)text[i]);
    AUTO_STRINGS struct strings matches = {0};
    TRY(catalog_list_keys(caller->daemon->store, KEY_SNAPSHOT(prefix.text), &matches));
    if (matches.count == 0)
        return FAIL_HINT(caller->error, -ENOENT, "snapfs log lists them", "no snapshot @%s", text);
    if (matches.count > 1)
        return FAIL_HINT(caller->error, -EINVAL, "give more digits", "@%s matches %zu snapshots",
                         text, matches.count);
    *out = id_parse(phrase("%s%s", prefix.text, matches.items[0]).text);
    return 0;
}

static int by_run(const struct caller *caller, const char *name, const char *which, struct id *out,
                  struct id *through)
{
    if (strcmp(which, "before") != 0 && strcmp(which, "after") != 0)
        return FAIL(caller->error, -EINVAL, "a run has two snapshots: write %s@before or %s@after",
                    name, name);
    AUTO_RUN_RECORD struct run_record run = {0};
    TRY(run_lookup(caller, name, &run));
    *through = run.workspace;
    *out = strcmp(which, "before") == 0 ? run.before : run.after;
    return id_is_set(*out) ? 0
                           : FAIL_HINT(caller->error, -EBUSY, "wait for it to end",
                                       "r%lld is still running", run.number);
}

/* The steps on either side of a point in time. */
struct time_search {
    int64_t time;
    json_int_t last, next;
    struct id after_last, before_next;
    json_int_t next_time;
    json_int_t since; /* when the workspace came to `before_next` */
};

static int stop_after_time(void *context, json_int_t number, const struct journal_entry *entry)
{
    struct time_search *search = context;
    if (entry->time <= search->time) {
        search->last = number;
        search->after_last = entry->snapshot;
        return 0;
    }
    search->next = number;
    search->next_time = entry->time;
    search->before_next = entry->previous;
    search->since = entry->since;
    return 1;
}

/*
 * Gives the snapshot that a workspace was at, or -ENOENT before its first step. Among steps that
 * have expired, only the last change is known; before that it gives -ENODATA. Where a directory's
 * checkpoints have only been thinned out, it gives the one before.
 */
static int find_at_time(struct store *store, const struct workspace_record *record, int64_t time,
                        struct id *out)
{
    struct time_search search = {time, .next = record->steps + 1, .before_next = record->current,
                                 .since = record->moved};
    TRY(journal_entries_each(store, (struct journal){record->id, record->steps}, stop_after_time,
                             &search));
    if (!search.last)
        return -ENOENT;
    bool in_gap = search.next > search.last + 1 &&
                  !(record->is_directory && search.next_time - time < CHECKPOINT_SPACING_LIMIT);
    *out = in_gap ? search.before_next : search.after_last;
    return in_gap && search.since > time ? -ENODATA : 0;
}

static int by_time(const struct caller *caller, const struct workspace_record *record,
                   const char *braced, struct id *out)
{
    size_t length = strlen(braced);
    AUTO_FREE char *text = strndup(braced + 1, length - 1 - (braced[length - 1] == '}'));
    int64_t time;
    int r = text && braced[length - 1] == '}'
                ? moment_parse(text, caller->time_zone, clock_wall(), &time)
                : -EINVAL;
    if (r < 0)
        return FAIL_HINT(caller->error, -EINVAL, MOMENT_HINT, "\"%s\" is %s", braced,
                         r == -ERANGE ? "in the future" : "not an age or a time");
    r = find_at_time(caller->daemon->store, record, time, out);
    if (r == -ENODATA)
        return FAIL_HINT(caller->error, -ENOENT, "snapfs log shows what is left",
                         "the snapshot %s@%s has expired", record->name, braced);
    if (r != -ENOENT)
        return r;
    error_format(caller->error, 0, "%s has no snapshot as old as %s", record->name, braced);
    error_hint(caller->error, "its oldest is %s@base", record->name);
    return -ENOENT;
}

/* An ancestor's label counts if its snapshot is no younger than the fork that leads here. */
static int find_label(struct store *store, struct id workspace, const char *label, struct id *out)
{
    for (json_int_t forked_at = INT64_MAX; id_is_set(workspace);) {
        struct snapshot labelled;
        int r = catalog_get_id(store, KEY_LABEL(workspace, label), out)
                    ?: snapshot_load(store, *out, &labelled);
        if (r == 0 ? labelled.time <= forked_at : r != -ENOENT)
            return r;
        AUTO_RECORD struct workspace_record record = {0};
        TRY(record_load(store, workspace, &record));
        workspace = record.parent;
        forked_at = record.base_time;
    }
    return -ENOENT;
}

static int label_unknown(const struct caller *caller, const struct workspace_record *record,
                         const char *label)
{
    struct store *store = caller->daemon->store;
    struct suggestion nearest = {.typed = label};
    suggestion_offer(&nearest, "base");
    AUTO_STRINGS struct strings keys = {0};
    catalog_list_keys(store, KEY_ALL_LABELS, &keys);
    ARRAY_EACH (key, &keys) {
        struct suggestion better = nearest;
        struct id unused;
        suggestion_offer(&better, strlen(*key) > ID_LENGTH ? *key + ID_LENGTH + 1 : "base");
        if (better.best != nearest.best && find_label(store, record->id, better.best, &unused) == 0)
            nearest = better;
    }
    if (nearest.best)
        return FAIL(caller->error, -ENOENT, "%s has no label \"%s\" (did you mean \"%s\"?)",
                    record->name, label, nearest.best);
    error_format(caller->error, 0, "%s has no label \"%s\"", record->name, label);
    error_hint(caller->error, "\"snapfs log %s\" shows its labels", record->name);
    return -ENOENT;
}

static int by_workspace(const struct caller *caller, const char *name, const char *suffix,
                        struct id *out, struct id *through)
{
    struct store *store = caller->daemon->store;
    AUTO_RECORD struct workspace_record record = {0};
    TRY(workspace_find(caller, name, through));
    TRY(record_load(store, *through, &record));
    if (!*suffix)
        return FAIL_HINT(caller->error, -EINVAL, REF_HINT, "nothing follows the @ in \"%s@\"",
                         name);
    if (*suffix == '{')
        return by_time(caller, &record, suffix, out);
    *out = record.base;
    int r = strcmp(suffix, "base") == 0 ? 0 : find_label(store, record.id, suffix, out);
    return r == -ENOENT ? label_unknown(caller, &record, suffix) : r;
}

static bool is_live(const char *ref)
{
    return !strchr(ref, '@') && !name_is_run(ref, NULL) && !name_stem_length(ref);
}

static int by_history(const struct caller *caller, const char *name, struct id *out,
                      struct id *through)
{
    AUTO_RECORD struct workspace_record record = {0};
    TRY(workspace_find(caller, name, through));
    TRY(record_load(caller->daemon->store, *through, &record));
    *out = record.current;
    return 0;
}

static int resolve(const struct caller *caller, const char *ref, struct id *out, struct id *through)
{
    if (is_live(ref)) {
        AUTO_WORKSPACE struct workspace *workspace = NULL;
        TRY(workspace_open(caller, ref, &workspace));
        *through = workspace->id;
        return step_snapshot(workspace, KIND_AUTO, out);
    }
    size_t length = strcspn(ref, "@");
    if (!ref[length] && name_stem_length(ref))
        return by_history(caller, ref, out, through);
    const char *suffix = ref + length + (ref[length] == '@');
    AUTO_FREE char *name = strndup(ref, length);
    if (!name)
        return -ENOMEM;
    if (length == 0)
        return by_prefix(caller, suffix, out);
    return name_is_run(name, NULL) ? by_run(caller, name, suffix, out, through)
                                   : by_workspace(caller, name, suffix, out, through);
}

int ref_snapshot(const struct caller *caller, const char *ref, struct snapshot *out,
                 struct id *through)
{
    ASSERT(holds_rank(LOCK_REMOVAL));
    struct id id = {""};
    *through = id;
    TRY(resolve(caller, ref, &id, through));
    int r = snapshot_load(caller->daemon->store, id, out);
    if (r == -ENOENT || (r == 0 && out->expired))
        return FAIL_HINT(caller->error, -ENOENT, "label a snapshot to keep it",
                         "the snapshot %s has expired", ref);
    TRY(r);
    if (out->removed)
        return FAIL(caller->error, -ENOENT, "the snapshot %s was removed", ref);
    if (!id_is_set(*through))
        *through = out->workspace;
    return 0;
}

int ref_open(const struct caller *caller, const char *ref, struct opened_ref *out)
{
    struct daemon *daemon = caller->daemon;
    GUARD_SHARED(&daemon->removal_lock);
    AUTO_WORKSPACE struct workspace *workspace = NULL;
    if (is_live(ref)) {
        TRY(workspace_open(caller, ref, &workspace));
        TRY(schema_copy(&workspace_record_schema, &workspace->record, &out->record));
        TRY(workspace_view(workspace, &out->tree));
    } else {
        struct snapshot snapshot;
        struct id through;
        TRY(ref_snapshot(caller, ref, &snapshot, &through));
        TRY(record_load(daemon->store, through, &out->record));
        tree_open(engine_pool(daemon->engine), &snapshot.state, &out->tree);
    }
    return volume_open_anchor(daemon->engine, &out->tree, &out->anchor);
}

void ref_close(struct opened_ref *opened)
{
    volume_close(STEAL(opened->anchor));
    tree_release(&opened->tree);
    record_release(&opened->record);
}

int ref_find_path(const struct opened_ref *opened, const char *text, enum last_name last,
                  struct buf *storage, struct tree_path *out, struct error *error)
{
    return user_path_find(&opened->tree, text, record_project(&opened->record), last, storage, out,
                          error);
}

/* Whether, at the time in a ref's suffix, the directory had changes that the workspace lacked. */
static bool was_behind(const struct caller *caller, const char *name, const char *suffix)
{
    AUTO_BUF struct buf directory_ref = {0}, workspace_ref = {0};
    struct snapshot directory, workspace, synced;
    struct id unused;
    GUARD_SHARED(&caller->daemon->removal_lock);
    if (buf_printf(&directory_ref, "%s" DIRECTORY_SUFFIX "%s", name, suffix) < 0 ||
        buf_printf(&workspace_ref, "%s%s", name, suffix) < 0 ||
        ref_snapshot(caller, directory_ref.data, &directory, &unused) < 0)
        return false;
    return ref_snapshot(caller, workspace_ref.data, &workspace, &unused) < 0 ||
           snapshot_load(caller->daemon->store, workspace.synced, &synced) < 0 ||
           synced.time < directory.time;
}

int ref_expand_dot(const struct caller *caller, const char *ref, struct buf *out)
{
    if (ref[0] != '.' || (ref[1] && ref[1] != '@'))
        return 0;
    struct caller quiet = *caller;
    quiet.error = &(struct error){0};
    struct id id;
    AUTO_RECORD struct workspace_record record = {0};
    if (workspace_find(&quiet, ".", &id) < 0 || record_load(caller->daemon->store, id, &record) < 0)
        return 0;
    bool of_directory = starts_with(ref, ".@{") && workspace_find_in_origin(caller, ".", &id) &&
                        was_behind(&quiet, record.name, ref + 1);
    return buf_printf(out, "%s%s%s", record.name, of_directory ? DIRECTORY_SUFFIX : "", ref + 1);
}

int snapshot_open(struct daemon *daemon, struct id id, struct tree *out)
{
    struct tree_state state;
    TRY(snapshot_load_state(daemon->store, id, &state));
    tree_open(engine_pool(daemon->engine), &state, out);
    return 0;
}

struct removed_search {
    const char *name;
    json_int_t removed;
    struct id last;
};

static int note_if_named(void *context, const char *key, void *found)
{
    (void)key;
    struct removed_search *search = context;
    const struct workspace_record *record = found;
    if (record->removed > search->removed && strcmp(record->name, search->name) == 0)
        *search = (struct removed_search){search->name, record->removed, record->current};
    return 0;
}

int ref_expand_removed(const struct caller *caller, const char *ref, struct buf *out)
{
    struct store *store = caller->daemon->store;
    struct removed_search search = {.name = ref};
    if (name_check(ref, &(struct error){0}) < 0 || TRY(catalog_has(store, KEY_NAME(ref))))
        return 0;
    TRY(catalog_scan(store, KEY_ALL_WORKSPACES, &workspace_record_schema, note_if_named, &search));
    return search.removed ? buf_printf(out, "@%s", search.last.text) : 0;
}

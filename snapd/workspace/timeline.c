#include "snapd/workspace/timeline.h"

#include "fs/base/clock.h"
#include "snapd/catalog/journal_entry.h"
#include "snapd/workspace/refs.h"

/* A snapshot, and when the workspace came to it. After a restore, one occurs twice. */
struct state {
    struct id snapshot;
    json_int_t time, run;
    enum step_kind kind;
};

struct timeline {
    struct store *store;
    ARRAY(struct state) states;
    json_int_t until; /* later steps of the journal that is being read are not part of it */
};

static void timeline_release(struct timeline *timeline)
{
    ARRAY_FREE(&timeline->states);
}

/* Without a time, the state has its snapshot's, and that one's kind. */
static int add_state(struct timeline *timeline, struct state state)
{
    const struct state *last = ARRAY_LAST(&timeline->states);
    struct snapshot snapshot;
    if (!id_is_set(state.snapshot) || (last && id_equal(last->snapshot, state.snapshot)))
        return 0;
    if (!TRY(was_found(snapshot_load(timeline->store, state.snapshot, &snapshot))) ||
        snapshot.removed)
        return 0;
    if (!state.time)
        state = (struct state){state.snapshot, snapshot.time, .kind = snapshot.kind};
    return ARRAY_PUSH(&timeline->states, state);
}

static int add_step(void *context, json_int_t number, const struct journal_entry *step)
{
    (void)number;
    struct timeline *timeline = context;
    if (step->time > timeline->until)
        return 0;
    TRY(add_state(timeline, (struct state){.snapshot = step->previous}));
    return add_state(timeline, (struct state){step->snapshot, step->time, step->run, step->kind});
}

/* Takes the last of `lineage` first. Each ancestor counts until the next was forked from it. */
static int add_journals(struct timeline *timeline, const struct ids *lineage)
{
    for (size_t i = lineage->count; i-- > 0;) {
        AUTO_RECORD struct workspace_record record = {0}, child = {0};
        TRY(record_load(timeline->store, lineage->items[i], &record));
        TRY(i ? record_load(timeline->store, lineage->items[i - 1], &child) : 0);
        timeline->until = i ? child.base_time : INT64_MAX;
        TRY(add_state(timeline, (struct state){.snapshot = record.base}));
        TRY(journal_entries_each(timeline->store, (struct journal){record.id, record.steps},
                                 add_step, timeline));
    }
    return 0;
}

/* Lists a workspace, and the ancestors that it takes to go back to a time. */
static int list_lineage(struct store *store, struct id id, json_int_t since, struct ids *out)
{
    while (id_is_set(id)) {
        AUTO_RECORD struct workspace_record record = {0};
        if (!TRY(was_found(record_load(store, id, &record))))
            break;
        TRY(ARRAY_PUSH(out, id));
        id = record.base_time > since ? record.parent : (struct id){""};
    }
    return 0;
}

/* A snapshot that the workspace was never at takes the place of all that is older. */
static int start_at(struct timeline *timeline, const struct snapshot *first)
{
    const struct state *states = timeline->states.items;
    size_t count = timeline->states.count, older = 0;
    for (size_t i = count; i-- > 0;) {
        if (id_equal(states[i].snapshot, first->id)) {
            ARRAY_REMOVE(&timeline->states, 0, i);
            return 0;
        }
    }
    while (older + 1 < count && states[older].time <= first->time)
        older++;
    AUTO(timeline_release) struct timeline whole = *timeline;
    *timeline = (struct timeline){.store = whole.store};
    TRY(add_state(timeline, (struct state){.snapshot = first->id}));
    return ARRAY_APPEND(&timeline->states, states + older, count - older);
}

static int find_first(const struct caller *caller, const struct workspace_record *record,
                      const char *ref, struct snapshot *out)
{
    struct id through;
    AUTO_RECORD struct workspace_record other = {0};
    TRY(ref_snapshot(caller, ref, out, &through));
    TRY(record_load(caller->daemon->store, through, &other));
    if (id_equal(other.root, record->root))
        return 0;
    return FAIL_HINT(caller->error, -EINVAL, "snapfs log shows the snapshots to choose from",
                     "%s and %s share no history", ref, record->name);
}

static json_t *encode_states(const struct timeline *timeline)
{
    AUTO_JSON json_t *rows = json_array();
    ARRAY_EACH (state, &timeline->states)
        if (json_push(rows,
                      json_pack("{s:o, s:s, s:s, s:o}", "snapshot", id_as_ref(state->snapshot),
                                "time", clock_text(state->time).text, "kind",
                                kind_names[state->kind], "made_by", run_name_json(state->run))) < 0)
            return NULL;
    return STEAL(rows);
}

int timeline_list(const struct caller *caller, const char *workspace, const char *since,
                  json_t **out)
{
    struct store *store = caller->daemon->store;
    GUARD_SHARED(&caller->daemon->removal_lock);
    AUTO(timeline_release) struct timeline timeline = {.store = store};
    AUTO_RECORD struct workspace_record record = {0};
    AUTO_ARRAY struct ids lineage = {0};
    struct snapshot first = {.time = INT64_MAX}, present;
    struct id id;
    TRY(workspace_find(caller, workspace, &id) ?: record_load(store, id, &record));
    TRY(since ? find_first(caller, &record, since, &first) : 0);
    TRY(ref_snapshot(caller, workspace, &present, &id));
    TRY(list_lineage(store, id, first.time, &lineage) ?: add_journals(&timeline, &lineage));
    TRY(add_state(&timeline, (struct state){.snapshot = present.id}));
    TRY(since ? start_at(&timeline, &first) : 0);
    const char *name = record.is_directory ? workspace : record.name;
    *out = json_pack("{s:s%, s:o}", "workspace", name, name_stem_length(name) ?: strlen(name),
                     "snapshots", encode_states(&timeline));
    return store_sync(store);
}

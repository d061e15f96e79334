#include "snapd/workspace/create.h"

#include "fs/base/clock.h"
#include "snapd/core/string_map.h"
#include "snapd/workspace/refs.h"

#include <stdio.h>

int create_add_workspace(struct step *step, const char *name, const struct tree_state *state)
{
    struct workspace_record *record = &step->record;
    snprintf(record->name, sizeof(record->name), "%s", name);
    record->base = record->current;
    record->created = clock_wall();
    TRY(catalog_put_id(&step->batch, KEY_NAME(name), record->id));
    TRY(volume_put_head(&step->batch, KEY_HEAD(record->id).text, state));
    return step_finish(step);
}

/* The names were free before the work began; this makes sure that they still are. */
int create_publish(const struct caller *caller, char *const *names, const struct buf *batch)
{
    struct daemon *daemon = caller->daemon;
    {
        GUARD(&daemon->lock);
        TRY(names_check_new(caller, names));
        TRY(store_apply(daemon->store, batch));
    }
    return store_sync(daemon->store);
}

static int check_distinct(const struct caller *caller, const struct strings *names)
{
    AUTO_STRING_MAP struct string_map seen = {0};
    ARRAY_EACH (name, names)
        TRY(string_map_add(&seen, *name)
                ?: FAIL(caller->error, -EINVAL, "the name \"%s\" is given twice", *name));
    return 0;
}

static int add_fork(struct store *store, const struct workspace_record *parent,
                    const struct snapshot *base, const char *name, bool throwaway,
                    struct buf *batch)
{
    AUTO_STEP struct step step =
        step_begin_at(store,
                      &(struct workspace_record){.id = id_random(),
                                                 .origin = parent->origin,
                                                 .project = parent->project,
                                                 .config = parent->config,
                                                 .parent = parent->id,
                                                 .root = parent->root,
                                                 .throwaway = throwaway},
                      (struct journal_entry){.kind = KIND_FORK, .from = parent->name});
    step.record.current = base->id;
    step.record.base_time = base->time;
    TRY(create_add_workspace(&step, name, &base->state));
    return buf_add(batch, step.batch.data, step.batch.length);
}

/* Forking a removed workspace's last snapshot under its old name brings that workspace back. */
static bool is_undelete(const struct workspace_record *parent, const struct snapshot *base,
                        const char *name)
{
    return parent->removed && id_equal(parent->current, base->id) &&
           strcmp(parent->name, name) == 0;
}

static int add_undeleted(const struct workspace_record *removed, const struct snapshot *last,
                         struct buf *batch)
{
    struct workspace_record record = *removed;
    record.removed = 0;
    record.throwaway = false;
    TRY(catalog_put_id(batch, KEY_NAME(record.name), record.id));
    TRY(volume_put_head(batch, KEY_HEAD(record.id).text, &last->state));
    return record_put(batch, &record);
}

static int adopt_root_config(struct store *store, struct workspace_record *history)
{
    AUTO_RECORD struct workspace_record root = {0};
    TRY(record_load(store, history->root, &root));
    history->config = STEAL(root.config);
    return 0;
}

static int make_forks(const struct caller *caller, const char *ref, const struct strings *names,
                      bool throwaway, struct id *out)
{
    struct store *store = caller->daemon->store;
    TRY(names_check_new(caller, strings_array(names)));
    TRY(check_distinct(caller, names));
    GUARD_SHARED(&caller->daemon->removal_lock);
    struct snapshot base;
    struct id through;
    TRY(ref_snapshot(caller, ref, &base, &through));
    AUTO_RECORD struct workspace_record parent = {0};
    TRY(record_load(store, through, &parent));
    TRY(parent.is_directory ? adopt_root_config(store, &parent) : 0);
    AUTO_BUF struct buf batch = {0};
    ARRAY_EACH (name, names)
        TRY(!throwaway && is_undelete(&parent, &base, *name)
                ? add_undeleted(&parent, &base, &batch)
                : add_fork(store, &parent, &base, *name, throwaway, &batch));
    TRY(create_publish(caller, strings_array(names), &batch));
    *out = base.id;
    return 0;
}

int create_forks(const struct caller *caller, const char *ref, const struct strings *names,
                 struct id *out)
{
    return make_forks(caller, ref, names, false, out);
}

int create_throwaway_forks(const struct caller *caller, const char *ref,
                           const struct strings *names)
{
    return make_forks(caller, ref, names, true, &(struct id){""});
}

/* Neither a full disk nor damage may prevent a removal, which is the cure for both. */
static bool keep_last_state(struct workspace *workspace)
{
    struct id unused;
    struct tree_state stored;
    if (step_snapshot(workspace, KIND_AUTO, &unused) == 0)
        return true;
    if (volume_read_head(workspace->daemon->store, KEY_HEAD(workspace->id).text, &stored) == 0)
        step_keep(workspace, &stored, KIND_AUTO, &unused);
    return false;
}

int workspace_retire(struct workspace *workspace, bool throwaway)
{
    ASSERT(holds_mutex(&workspace->lock) && !workspace->mount);
    bool whole = keep_last_state(workspace);
    volume_close(STEAL(workspace->volume));
    struct workspace_record record = workspace->record;
    record.removed = clock_wall();
    record.throwaway = throwaway;
    AUTO_BUF struct buf batch = {0};
    TRY(catalog_delete(&batch, KEY_NAME(record.name)));
    TRY(catalog_delete(&batch, KEY_HEAD(record.id)));
    return workspace_replace_record(workspace, &record, &batch) ?: !whole;
}

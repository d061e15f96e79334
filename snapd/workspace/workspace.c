#include "snapd/workspace/workspace.h"

#include "fs/base/clock.h"
#include "snapd/workspace/authorship.h"

static int hold_id(struct daemon *daemon, struct id id, struct workspace **out)
{
    GUARD(&daemon->lock);
    struct workspace *workspace =
        (struct workspace *)table_find(&daemon->loaded, id_number(id), NULL);
    if (!workspace) {
        AUTO_FREE struct workspace *loaded = malloc(sizeof(*loaded));
        if (!loaded)
            return -ENOMEM;
        *loaded = (struct workspace){.listed = true, .daemon = daemon, .id = id};
        TRY(record_load(daemon->store, id, &loaded->record));
        loaded->lock.rank = LOCK_WORKSPACE;
        pthread_cond_init(&loaded->run_ended, NULL);
        workspace = STEAL(loaded);
        table_insert(&daemon->loaded, &workspace->link, id_number(id));
    }
    workspace->references++;
    *out = workspace;
    return 0;
}

int workspace_open_id(struct daemon *daemon, struct id id, struct workspace **out)
{
    AUTO_WORKSPACE struct workspace *workspace = NULL;
    TRY(hold_id(daemon, id, &workspace));
    mutex_lock(&workspace->lock);
    if (workspace->record.removed)
        return -ENOENT;
    *out = STEAL(workspace);
    return 0;
}

int workspace_open(const struct caller *caller, const char *name, struct workspace **out)
{
    struct id id = {""};
    TRY(workspace_find_own(caller, name, &id));
    int r = workspace_open_id(caller->daemon, id, out);
    return r == -ENOENT ? name_unknown(caller, name) : r;
}

void workspace_close(struct workspace *workspace)
{
    workspace->last_used = clock_steady();
    if (workspace->record.removed)
        workspace_unload_if_unused(workspace);
    mutex_unlock(&workspace->lock);
    workspace_release(workspace);
}

void workspace_hold(struct workspace *workspace)
{
    GUARD(&workspace->daemon->lock);
    workspace->references++;
}

void workspace_release(struct workspace *workspace)
{
    mutex_lock(&workspace->daemon->lock);
    bool last = --workspace->references == 0 && !workspace->listed;
    mutex_unlock(&workspace->daemon->lock);
    if (last)
        workspace_free(workspace);
}

int workspaces_hold_all(struct daemon *daemon, struct workspaces *out)
{
    GUARD(&daemon->lock);
    TRY(ARRAY_RESERVE(out, daemon->loaded.count));
    TABLE_EACH (link, &daemon->loaded) {
        out->items[out->count++] = (struct workspace *)link;
        ((struct workspace *)link)->references++;
    }
    return 0;
}

int workspaces_each_open(struct daemon *daemon,
                         int (*visit)(struct workspace *workspace, void *context), void *context)
{
    AUTO_ARRAY struct workspaces all = {0};
    int r = workspaces_hold_all(daemon, &all);
    ARRAY_EACH (held, &all) {
        mutex_lock(&(*held)->lock);
        if (r == 0 && (*held)->volume)
            r = visit(*held, context);
        mutex_unlock(&(*held)->lock);
        workspace_release(*held);
    }
    return r;
}

static int save_if_possible(struct workspace *workspace, void *context)
{
    (void)context;
    workspace_save(workspace, NULL);
    return 0;
}

int workspaces_save_all(struct daemon *daemon)
{
    return workspaces_each_open(daemon, save_if_possible, NULL);
}

void workspace_unload_if_unused(struct workspace *workspace)
{
    GUARD(&workspace->daemon->lock);
    bool unused = workspace->references == 1 &&
                  !(workspace->volume && authors_any(volume_authors(workspace->volume)));
    if (workspace->listed && (unused || workspace->record.removed)) {
        table_remove(&workspace->daemon->loaded, &workspace->link);
        workspace->listed = false;
    }
}

void workspace_free(struct workspace *workspace)
{
    ASSERT(!workspace->mount && !workspace->runs && !workspace->standbys.first);
    volume_close(workspace->volume);
    record_release(&workspace->record);
    free(workspace);
}

int workspace_open_volume(struct workspace *workspace)
{
    ASSERT(holds_mutex(&workspace->lock));
    if (workspace->volume || workspace->record.is_directory)
        return workspace->volume ? 0 : -EISDIR;
    workspace->last_snapshot = clock_steady();
    TRY(volume_open(workspace->daemon->engine, KEY_HEAD(workspace->id).text, &workspace->volume));
    LOCKED_TREE(tree, workspace->volume);
    tree->growth = workspace->record.growth;
    return 0;
}

static int flush(struct workspace *workspace)
{
    ASSERT(holds_mutex(&workspace->lock));
    return workspace->mount ? mount_flush(workspace->mount) : workspace_open_volume(workspace);
}

int workspace_save(struct workspace *workspace, struct tree_state *out)
{
    TRY(flush(workspace) ?: volume_save(workspace->volume, out));
    LOCKED_TREE(tree, workspace->volume);
    workspace->record.growth = tree->growth; /* which its next step stores */
    return 0;
}

int workspace_view(struct workspace *workspace, struct tree *out)
{
    TRY(flush(workspace));
    volume_view(workspace->volume, out);
    return 0;
}

int workspace_sync(struct workspace *workspace)
{
    ASSERT(holds_mutex(&workspace->lock));
    return workspace->volume ? volume_sync(workspace->volume) : 0;
}

struct marked_edit {
    struct workspace_edit edit;
    struct authors *authors;
};

static int edit_and_mark(void *context, struct tree *tree, const struct tree_state *before)
{
    const struct marked_edit *marked = context;
    AUTO_TREE struct tree old;
    tree_clone(tree, &old);
    TRY(marked->edit.edit(marked->edit.context, tree, before));
    writer_id writer = marked->edit.is_step ? WRITER_STEP : WRITER_NOBODY;
    return authors_any(marked->authors)
               ? authorship_note_changes(marked->authors, writer, &old, tree)
               : 0;
}

int workspace_perform(struct workspace *workspace, struct workspace_edit edit,
                      struct tree_state *after)
{
    TRY(workspace_open_volume(workspace));
    struct marked_edit marked = {edit, volume_authors(workspace->volume)};
    return workspace->mount
               ? mount_edit(workspace->mount, edit.if_full, edit_and_mark, &marked, after)
               : volume_edit_if(workspace->volume, edit.if_full, edit_and_mark, &marked, after);
}

int workspace_edit(struct workspace *workspace, volume_editor *edit, void *context,
                   struct tree_state *after)
{
    return workspace_perform(workspace, (struct workspace_edit){edit, context, .is_step = true},
                             after);
}

int workspace_replace_record(struct workspace *workspace, const struct workspace_record *record,
                             struct buf *batch)
{
    ASSERT(holds_mutex(&workspace->lock));
    TRY(record_put(batch, record));
    TRY(store_apply(workspace->daemon->store, batch));
    workspace->record = *record;
    return 0;
}

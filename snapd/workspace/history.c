#include "snapd/workspace/history.h"

#include "fs/base/log.h"
#include "fs/merge/content.h"
#include "fs/merge/diff.h"
#include "snapd/catalog/origin_record.h"
#include "snapd/workspace/journal.h"
#include "snapd/workspace/refs.h"
#include "snapd/workspace/step.h"

struct id history_id(struct id root)
{
    return id_of_number(~id_number(root));
}

/* With no `base_time`, it inherits none of its parent's labels. */
static int add_record(struct store *store, const struct workspace_record *root, struct id tip)
{
    struct workspace_record record = {.id = history_id(root->id),
                                      .origin = root->origin,
                                      .parent = root->id,
                                      .root = root->id,
                                      .base = root->base,
                                      .current = tip,
                                      .steps = 1,
                                      .created = root->created,
                                      .is_directory = true};
    struct journal_entry first = {KIND_INIT, root->created, .snapshot = root->base};
    snprintf(record.name, sizeof(record.name), "%.*s" DIRECTORY_SUFFIX,
             (int)(sizeof(record.name) - sizeof(DIRECTORY_SUFFIX)), root->name);
    AUTO_BUF struct buf batch = {0};
    TRY(catalog_save(&batch, KEY_STEP(record.id, 1), &journal_entry_schema, &first));
    return record_put(&batch, &record) ?: store_apply(store, &batch);
}

int history_ensure(struct daemon *daemon, struct id root)
{
    AUTO_RECORD struct workspace_record record = {0};
    AUTO_ORIGIN_RECORD struct origin_record origin = {0};
    GUARD(&daemon->lock);
    if (TRY(catalog_has(daemon->store, KEY_WORKSPACE(history_id(root)))))
        return 0;
    TRY(record_load(daemon->store, root, &record));
    TRY(origin_record_load(daemon->store, root, &origin));
    return add_record(daemon->store, &record, origin.tip);
}

int history_open(struct daemon *daemon, struct id root, struct workspace **out)
{
    return history_ensure(daemon, root) ?: workspace_open_id(daemon, history_id(root), out);
}

int history_move(struct workspace *history, struct id tip, const struct journal_entry *entry,
                 struct buf *batch)
{
    if (!entry) {
        struct workspace_record record = history->record;
        record.current = tip;
        return workspace_replace_record(history, &record, batch);
    }
    AUTO_STEP struct step step = step_begin(history, *entry);
    if (id_is_set(entry->previous))
        step.entry.previous = entry->previous;
    step.record.current = tip;
    TRY(batch->length ? buf_add(&step.batch, batch->data, batch->length) : 0);
    return step_commit(&step, history);
}

int history_files_differ(const struct workspace *history, struct id earlier)
{
    struct daemon *daemon = history->daemon;
    if (id_equal(earlier, history->record.current))
        return 0;
    AUTO_TREE struct tree old = {0}, new = {0};
    if (!id_is_set(earlier) || !TRY(was_found(snapshot_open(daemon, earlier, &old))))
        return 1;
    TRY(snapshot_open(daemon, history->record.current, &new));
    return diff_trees(&old, &new, (struct tree_path){AREA_PROJECT, ""}, DIFF_LINKS_TOO,
                      diff_stop_at_first, NULL);
}

int history_checkpoint(struct workspace *history)
{
    struct daemon *daemon = history->daemon;
    struct id tip = history->record.current;
    json_int_t number = history->record.steps;
    AUTO_JOURNAL_ENTRY struct journal_entry last = {0};
    TRY(ok_if_missing(journal_step_at(daemon->store, history->id, &number, &last)));
    if (!TRY(history_files_differ(history, last.snapshot)))
        return 0;
    return history_move(history, tip,
                        &(struct journal_entry){KIND_CHECKPOINT, .previous = last.snapshot},
                        &(struct buf){0});
}

static int stop_at_visible(void *context, const struct entry *entry)
{
    (void)context;
    return *entry->name != '.' && strcmp(entry->name, "lost+found") != 0;
}

int project_has_visible_entry(const struct tree *tree)
{
    struct inode top;
    TRY(content_find(tree, "", &top));
    return is_present(&top) ? entry_list(tree, top.id, 0, stop_at_visible, NULL) : 0;
}

static int rename_workspace(struct store *store, const char *old, size_t stem)
{
    AUTO_RECORD struct workspace_record record = {0};
    AUTO_MOUNT_RECORD struct mount_record mount = {0};
    AUTO_BUF struct buf batch = {0};
    struct id id;
    TRY(catalog_get_id(store, KEY_NAME(old), &id) ?: record_load(store, id, &record));
    snprintf(record.name, sizeof(record.name), "%.*s-origin", (int)stem, old);
    if (TRY(catalog_has(store, KEY_NAME(record.name))))
        snprintf(record.name, sizeof(record.name), "%.100s-%s", old, id.text);
    if (TRY(was_found(catalog_load(store, KEY_MOUNT(old), &mount_record_schema, &mount))))
        TRY(catalog_delete(&batch, KEY_MOUNT(old))
                ?: catalog_save(&batch, KEY_MOUNT(record.name), &mount_record_schema, &mount));
    TRY(catalog_delete(&batch, KEY_NAME(old)) ?: catalog_put_id(&batch, KEY_NAME(record.name), id));
    TRY(record_put(&batch, &record) ?: store_apply(store, &batch));
    log_line("the workspace %s is now called %s", old, record.name);
    return 0;
}

int histories_claim_names(struct daemon *daemon)
{
    AUTO_STRINGS struct strings names = {0};
    TRY(catalog_list_keys(daemon->store, KEY_NAME(""), &names));
    ARRAY_EACH (name, &names)
        if (name_stem_length(*name))
            TRY(rename_workspace(daemon->store, *name, name_stem_length(*name)));
    return 0;
}

#include "snapd/workspace/listing.h"

#include "fs/base/clock.h"
#include "snapd/workspace/workspace.h"

struct workspace_list {
    struct daemon *daemon;
    struct strings mounted; /* names, sorted */
    struct row_extension extension;
    json_t *workspaces;
};

static int add_workspace(void *context, const struct workspace_record *record)
{
    const struct workspace_list *list = context;
    AUTO_BUF struct buf mount = {0};
    if (strings_contain_sorted(&list->mounted, record->name))
        TRY(workspace_mount_path(list->daemon, record->name, &mount));
    AUTO_JSON json_t *row = json_pack(
        "{s:s, s:o, s:o, s:o, s:o, s:o, s:s}", "name", record->name, "origin",
        json_bytes(record->origin), "mount", json_bytes(mount.data), "parent",
        record_name_json(list->daemon->store, record->parent), "base", id_as_ref(record->base),
        "snapshot", id_as_ref(record->current), "created", clock_text(record->created).text);
    TRY(list->extension.extend ? list->extension.extend(list->extension.context, record, row) : 0);
    return json_push(list->workspaces, STEAL(row));
}

int listing_workspaces(struct daemon *daemon, struct row_extension extension, json_t **out)
{
    AUTO_STRINGS struct strings mounted = {0};
    AUTO_JSON json_t *workspaces = json_array();
    TRY(catalog_list_keys(daemon->store, KEY_MOUNT(""), &mounted));
    TRY(records_each(daemon->store, add_workspace,
                     &(struct workspace_list){daemon, mounted, extension, workspaces}));
    *out = json_pack("{s:O}", "workspaces", workspaces);
    return 0;
}

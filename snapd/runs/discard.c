#include "snapd/runs/discard.h"

#include "fs/base/log.h"
#include "snapd/runs/mounts.h"
#include "snapd/workspace/create.h"

int discard_fork(const struct caller *caller, const char *ref, struct buf *name)
{
    AUTO_STRINGS struct strings names = {0};
    TRY(strings_printf(&names, "%.100s%s-%.8s", name->data, ref ? "" : ".discard",
                       id_random().text));
    TRY(create_throwaway_forks(caller, ref ?: name->data, &names));
    buf_resize(name, 0);
    return buf_printf(name, "%s", *strings_array(&names));
}

static int remove_fork(const struct caller *caller, const char *name)
{
    AUTO_WORKSPACE struct workspace *workspace = NULL;
    TRY(workspace_open(caller, name, &workspace));
    TRY(mounts_unpin(workspace, true, caller->error));
    TRY(workspace->record.removed ? 0 : workspace_retire(workspace, true));
    return store_sync(caller->daemon->store);
}

void discard_workspace(struct daemon *daemon, const char *name)
{
    struct error error = {0};
    int r = remove_fork(&(struct caller){.daemon = daemon, .error = &error}, name);
    if (r < 0 && r != -ENOENT)
        log_line("cannot discard %s: %s", name, error_text(r));
}

int discard_keep(struct workspace *workspace)
{
    struct workspace_record record = workspace->record;
    record.throwaway = false;
    AUTO_BUF struct buf batch = {0};
    return workspace_replace_record(workspace, &record, &batch);
}

static int discard_if_throwaway(void *daemon, const struct workspace_record *record)
{
    if (record->throwaway)
        discard_workspace(daemon, record->name);
    return 0;
}

/* A damaged record must not keep the store from opening, since a repair needs the daemon. */
void discard_leftovers(struct daemon *daemon)
{
    int r = records_each(daemon->store, discard_if_throwaway, daemon);
    if (r < 0)
        log_line("cannot look for temporary forks: %s", error_text(r));
}

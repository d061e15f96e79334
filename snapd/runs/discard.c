#include "snapd/runs/discard.h"

#include "fs/base/log.h"
#include "snapd/history/create.h"
#include "snapd/runs/mounts.h"

int discard_fork(const struct caller *caller, const char *ref, struct buf *name)
{
    AUTO_STRINGS struct buf names = {0};
    struct id base;
    TRY(strings_printf(&names, "%.100s%s-%.8s", name->data, ref ? "" : ".discard",
                       id_random().text));
    TRY(create_forks(caller, ref ?: name->data, &names, &base));
    buf_resize(name, 0);
    return buf_printf(name, "%s", *strings_array(&names));
}

static int remove_fork(const struct caller *caller, const char *name)
{
    AUTO_WORKSPACE struct workspace *workspace = NULL;
    TRY(workspace_open(caller, name, &workspace));
    TRY(mounts_unpin(workspace, true, caller->error));
    TRY(workspace->record.removed ? 0 : workspace_retire(workspace));
    return store_sync(caller->history->store);
}

void discard_workspace(struct history *history, const char *name)
{
    struct error error = {0};
    int r = remove_fork(&(struct caller){.history = history, .error = &error}, name);
    if (r < 0 && r != -ENOENT)
        log_line("cannot discard %s: %s", name, error_text(r));
}

/* The verbs on runs. */
#include "snapd/history/manage.h"
#include "snapd/service/pump.h"
#include "snapd/service/verbs.h"

static int handle_config(struct call *call)
{
    AUTO_WORKSPACE struct workspace *workspace = NULL;
    TRY(open_workspace(call, &workspace));
    TRY(manage_config(workspace, call->request, flag(call, "reset"), call->caller.error));
    json_t *config = workspace->record.config;
    call->result = json_pack("{s:s, s:o}", "workspace", workspace->record.name, "config",
                             config ? json_deep_copy(config) : json_object());
    return 0;
}

#define RUN_FIELDS " timeout:s env:l cwd:s net:s"

const struct verb run_verbs[] = {
    {"config", handle_config, "workspace:S checkpoint:s keep:i keep_for:s reset:b" RUN_FIELDS},
    {"run", handle_run, "workspace:S command:L capture:b" RUN_FIELDS},
    {0},
};

#include "snapd/workspace/defaults.h"

int defaults_set(const struct caller *caller, struct workspace *workspace,
                 const struct run_options *given, bool reset)
{
    const struct run_options *old = config_options(workspace->record.config);
    AUTO_RUN_OPTIONS struct run_options options = {0};
    TRY(options_merge(reset ? &no_options : old, given, caller->directory, &options,
                      caller->error));
    if (schema_equal(&run_options_schema, old, &options))
        return 0;
    struct workspace_record record = workspace->record;
    struct config *replaced = record.config;
    TRY(config_new(&options, &record.config));
    AUTO_BUF struct buf batch = {0};
    int r = workspace_replace_record(workspace, &record, &batch);
    config_release(r < 0 ? record.config : replaced);
    return r ?: store_sync(workspace->daemon->store);
}

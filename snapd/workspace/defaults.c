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
    AUTO_RECORD struct workspace_record record;
    record_copy(&workspace->record, &record);
    config_release(STEAL(record.config));
    TRY(config_new(&options, &record.config));
    AUTO_BUF struct buf batch = {0};
    TRY(workspace_replace_record(workspace, &record, &batch));
    return store_sync(workspace->daemon->store);
}

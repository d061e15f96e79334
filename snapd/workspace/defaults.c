#include "snapd/workspace/defaults.h"

#include "snapd/core/options.h"

int defaults_set(struct workspace *workspace, json_t *request, bool reset, struct error *error)
{
    AUTO_RECORD struct workspace_record record;
    record_copy(&workspace->record, &record);
    AUTO_JSON json_t *old = STEAL(record.config);
    TRY(options_merge(reset ? NULL : old, request, &record.config, error));
    if (old ? json_equal(old, record.config) : json_object_size(record.config) == 0)
        return 0;
    AUTO_BUF struct buf batch = {0};
    TRY(workspace_replace_record(workspace, &record, &batch));
    return store_sync(workspace->daemon->store);
}

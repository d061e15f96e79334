/* The verbs that make, remove and rename paths without a mount. */
#include "snapd/files/names.h"
#include "snapd/service/verbs.h"

static int change_name(struct call *call, struct name_change change)
{
    struct id snapshot;
    change.workspace = text(call, "workspace");
    change.path = text(call, "path");
    change.message = text(call, "message");
    TRY(files_change_name(&call->caller, &change, &snapshot));
    call->result = json_pack("{s:o}", "snapshot", id_as_ref(snapshot));
    return 0;
}

static int handle_mkdir(struct call *call)
{
    return change_name(call, (struct name_change){.kind = CHANGE_MAKE_DIRECTORY});
}

static int handle_remove(struct call *call)
{
    return change_name(call, (struct name_change){.kind = CHANGE_REMOVE});
}

static int handle_rename(struct call *call)
{
    return change_name(call, (struct name_change){.kind = CHANGE_RENAME, .to = text(call, "to")});
}

const struct verb name_verbs[] = {
    {"mkdir", handle_mkdir, "workspace:S path:S message:s"},
    {"remove", handle_remove, "workspace:S path:S message:s"},
    {"rename", handle_rename, "workspace:S path:S to:S message:s"},
    {0},
};

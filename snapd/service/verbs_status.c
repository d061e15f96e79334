/* The verbs that say what there is and where it stands, and prune, which acts on that. */
#include "snapd/service/verbs.h"
#include "snapd/status/prune.h"
#include "snapd/status/reservation.h"
#include "snapd/status/status.h"
#include "snapd/up/states.h"
#include "snapd/workspace/listing.h"
#include "snapd/workspace/log.h"

int tell_if_behind(struct call *call, const char *ref, json_int_t *out)
{
    *out = status_behind(&call->caller, ref);
    if (*out <= 0 || !text(call, "client_version"))
        return 0;
    return wire_send_message(call->socket,
                             json_pack("{s:I, s:o}", "behind", *out, "workspace", json_bytes(ref)));
}

int put_behind(struct call *call, json_int_t behind)
{
    return json_put(call->result, "behind", behind < 0 ? json_null() : json_integer(behind));
}

/* A word that names no workspace may name a service. */
static int find_named_service(struct call *call, struct service_states *out)
{
    AUTO_BUF struct buf workspace = {0};
    struct caller quiet = call->caller;
    quiet.error = &(struct error){0};
    const char *name = text(call, "workspace");
    if (name && !text(call, "service") && workspace_find(&quiet, name, &(struct id){""}) < 0 &&
        TRY(states_find_workspace(&call->caller, name, &workspace)))
        TRY(json_put(call->request, "service", json_bytes(name))
                ?: json_put(call->request, "workspace", json_bytes(workspace.data)));
    return text(call, "service") ? states_find(&call->caller, text(call, "workspace") ?: ".",
                                               text(call, "service"), out)
                                 : 0;
}

/* The tracker may be seconds away from meeting the failure that this scan has met. */
static int handle_standing(struct call *call)
{
    AUTO_STATES struct service_states service = {0};
    TRY(find_named_service(call, &service));
    TRY(status_describe(&call->caller, text(call, "workspace") ?: ".", PROGRESS_OF(call),
                        &call->result));
    if (service.count)
        TRY(json_put(call->result, "services", states_json(&service))
                ?: json_put(call->result, "service", json_bytes(text(call, "service"))));
    json_t *tracking = json_object_get(call->result, "tracking");
    const char *failure = json_text(call->result, "origin_error");
    if (!failure || strcmp(json_text(tracking, "state") ?: "off", "off") == 0)
        return 0;
    return json_put(tracking, "state", json_string("stopped"))
               ?: json_put(tracking, "reason", json_bytes(failure))
               ?: json_put(tracking, "hint", json_null());
}

static int handle_ls(struct call *call)
{
    return flag(call, "standing")
               ? status_list(&call->caller, &call->result)
               : listing_workspaces(call->caller.daemon, (struct row_extension){0}, &call->result);
}

static int handle_log(struct call *call)
{
    AUTO_STRINGS struct strings paths = {0};
    TRY(list(call, "paths", &paths));
    struct optional_number limit = integer(call, "limit");
    if (limit.value < 0)
        return FAIL(call->caller.error, -EINVAL, "--limit must be 0 or more");
    struct log_request request = {text(call, "workspace"), strings_array(&paths),
                                  flag(call, "graph"),
                                  limit.is_set ? (size_t)limit.value : SIZE_MAX};
    return log_describe(&call->caller, &request, &call->result);
}

static int handle_prune(struct call *call)
{
    struct prune_request request = {.dry_run = flag(call, "dry_run"),
                                    .force = flag(call, "force"),
                                    .progress = PROGRESS_OF(call)};
    TRY(decode_older_than(call, &request.older_than));
    return prune_forks(&call->caller, &request, &call->result);
}

static int handle_reserve(struct call *call)
{
    AUTO_STRINGS struct strings names = {0};
    TRY(list(call, "names", &names));
    call->result = json_object();
    return reservation_add(call->socket, &names);
}

const struct verb status_verbs[] = {
    {"standing", handle_standing, "workspace:s service:s"},
    {"ls", handle_ls, "standing:b"},
    {"log", handle_log, "workspace:s paths:l graph:b limit:i"},
    {"prune", handle_prune, "dry_run:b older_than:s force:b"},
    {"reserve", handle_reserve, "names:L"},
    {0},
};

/* The verbs on the project file and its services. */
#include "fs/image/config.h"
#include "snapd/project/trust.h"
#include "snapd/service/verbs.h"
#include "snapd/up/states.h"
#include "snapd/up/up.h"
#include "snapd/workspace/refs.h"

/* If the client has gone, the next poll finds that out. */
static void send_notice(void *context, const char *notice)
{
    const struct call *call = context;
    wire_send_message(call->socket, json_pack("{s:o}", "notice", json_bytes(notice)));
}

static int send_output(void *context, enum stream stream, const char *bytes, uint64_t length)
{
    (void)stream;
    const struct call *call = context;
    return bytes ? wire_send(call->socket, CHANNEL_ERRORS, bytes, length) : 0;
}

static int handle_up(struct call *call)
{
    AUTO_STRINGS struct strings services = {0};
    AUTO_RUN_OPTIONS struct run_options options = {0};
    TRY(list(call, "services", &services));
    TRY(decode_options(call, &options));
    struct up_request request = {.workspace = text(call, "workspace"),
                                 .services = strings_array(&services),
                                 .options = &options,
                                 .forces_setup = flag(call, "setup"),
                                 .only_setup = flag(call, "only_setup"),
                                 .for_test = flag(call, "for_test"),
                                 .may_lack_file = flag(call, "optional"),
                                 .cancellation = &(struct cancellation){call_is_abandoned, call},
                                 .tell = flag(call, "verbose") ? send_notice : NULL,
                                 .show = flag(call, "verbose") ? send_output : NULL,
                                 .context = call};
    json_int_t behind = 0;
    TRY(request.for_test ? 0 : tell_if_behind(call, request.workspace, &behind));
    return up(&call->caller, &request, &call->result) ?: put_behind(call, behind);
}

static int handle_down(struct call *call)
{
    AUTO_STRINGS struct strings services = {0};
    TRY(list(call, "services", &services));
    return down(&call->caller, text(call, "workspace"), strings_array(&services),
                &(struct cancellation){call_is_abandoned, call}, &call->result);
}

static int handle_trust(struct call *call)
{
    struct trust_request request = {text(call, "path") ?: ".", flag(call, "dry_run"),
                                    flag(call, "revoke")};
    return trust_directory(&call->caller, &request, &call->result);
}

static int handle_project(struct call *call)
{
    AUTO_PROJECT struct project project = {0};
    AUTO_RUN_OPTIONS struct run_options options = {0};
    const char *service = text(call, "service");
    TRY(project_load(&call->caller, text(call, "ref"), service ? WITH_PROCFILE : WITHOUT_PROCFILE,
                     &project));
    TRY(project_options(&project, service, &options, call->caller.error));
    call->result = json_pack("{s:o, s:o, s:o}", "test", json_bytes(project.file.test), "protect",
                             json_strings(&project.file.protect), "options",
                             schema_encode(&run_options_schema, &options, 0));
    return 0;
}

static int handle_image(struct call *call)
{
    AUTO_REF struct opened_ref opened = {0};
    AUTO_IMAGE_COMMAND struct image_command command = {0};
    AUTO_IMAGE_CONFIG struct image_config config = {0};
    TRY(ref_open(&call->caller, text(call, "ref"), &opened));
    if (image_is_present(&opened.tree))
        TRY(image_command_load(&opened.tree, &command)
                ?: image_config_load(&opened.tree, &config, call->caller.error));
    call->result = json_pack(
        "{s:o, s:o, s:o, s:o, s:o}", "workdir", json_bytes(command.workdir.data), "entrypoint",
        json_strings(&command.entrypoint), "cmd", json_strings(&command.cmd), "project",
        json_bytes(config.project.data), "home", json_bytes(config.home.data));
    return 0;
}

const struct verb up_verbs[] = {
    {"up", handle_up,
     "workspace:S services:l setup:b only_setup:b for_test:b optional:b verbose:b" RUN_FIELDS},
    {"down", handle_down, "workspace:S services:l"},
    {"trust", handle_trust, "path:s dry_run:b revoke:b"},
    {"project", handle_project, "ref:S service:s"},
    {"image", handle_image, "ref:S"},
    {0},
};

/* The verbs on runs. */
#include "client/proto/run_options.h"
#include "fs/base/directory.h"
#include "snapd/agent/forks.h"
#include "snapd/replay/replay.h"
#include "snapd/replay/until_fail.h"
#include "snapd/runs/attach.h"
#include "snapd/runs/control.h"
#include "snapd/runs/ports.h"
#include "snapd/runs/run_report.h"
#include "snapd/runs/service_output.h"
#include "snapd/sandbox/environment.h"
#include "snapd/service/verbs.h"
#include "snapd/up/for_run.h"
#include "snapd/up/restart.h"
#include "snapd/up/states.h"
#include "snapd/up/up.h"

#include <signal.h>

static int report(struct call *call, json_int_t number, unsigned parts)
{
    return run_report(call->caller.daemon, number,
                      parts | (flag(call, "capture") ? REPORT_OUTPUT : 0), &call->result);
}

static struct run_request request_of(const struct call *call, char *const *command,
                                     const struct run_options *options)
{
    return (struct run_request){
        .workspace = text(call, "workspace"),
        .command = command,
        .is_shell = !json_object_get(call->request, "command"),
        .options = options,
        .at = text(call, "at"),
        .attachable = flag(call, "attachable") && !json_number(call->request, "until_fail"),
        .ignores_defaults = flag(call, "no_defaults"),
        .shares_limits = flag(call, "shares_limits"),
        .announces = flag(call, "announce"),
        .fleeting = flag(call, "fleeting"),
        .merges_errors = flag(call, "merge_errors"),
        .terminal = {flag(call, "terminal"), (uint16_t)json_number(call->request, "rows"),
                     (uint16_t)json_number(call->request, "columns")},
    };
}

static struct run_client client_of(const struct call *call)
{
    return (struct run_client){call->socket, flag(call, "capture")};
}

static int find_run(const struct call *call, struct run_record *out)
{
    AUTO_BUF struct buf name = {0};
    const char *service = text(call, "service");
    return buf_printf(&name, "%s%s%s", text(call, "run"), service ? "/" : "", service ?: "")
               ?: run_lookup_named(&call->caller, name.data, out);
}

/* The caller's own shell, if it is one that a sandbox shows. */
static char *choose_shell(const struct caller *caller)
{
    const char *own = environment_get(caller->environment, "SHELL") ?: "";
    if ((path_is_within(own, "/usr") || path_is_within(own, "/bin")) && !strstr(own, "nologin") &&
        access(own, X_OK) == 0)
        return (char *)own;
    return access("/bin/bash", X_OK) == 0 ? "/bin/bash" : "/bin/sh";
}

static int handle_shell(struct call *call)
{
    AUTO_RUN_OPTIONS struct run_options options = {0};
    TRY(decode_options(call, &options));
    if (options.detach.value)
        return FAIL_HINT(call->caller.error, -EINVAL, "use run --detach",
                         "a detached shell would have no input");
    options.detach = SOME_FLAG(false);
    char *command[] = {choose_shell(&call->caller), NULL};
    struct run_request request = request_of(call, command, &options);
    json_int_t behind;
    TRY(tell_if_behind(call, request.workspace, &behind));
    TRY(run_execute(&call->caller, &request, client_of(call), &call->result));
    return put_behind(call, behind);
}

static int handle_ps(struct call *call)
{
    return runs_list(&call->caller, text(call, "workspace"), &call->result);
}

static int handle_show(struct call *call)
{
    AUTO_RUN_RECORD struct run_record record = {0};
    TRY(find_run(call, &record));
    return report(call, record.number, REPORT_CHANGES);
}

bool call_is_abandoned(void *context)
{
    struct call *call = context;
    if (call->caller.daemon->closing)
        error_format(call->caller.error, 0, "the daemon is stopping, and stops its runs");
    return client_has_gone(call);
}

static int handle_wait(struct call *call)
{
    AUTO_RUN_RECORD struct run_record record = {0};
    TRY(find_run(call, &record));
    TRY(run_wait(call->caller.daemon, &record, &(struct cancellation){call_is_abandoned, call}));
    return report(call, record.number, 0);
}

static int send_kept(void *context, enum stream stream, const char *bytes, uint64_t length)
{
    const struct call *call = context;
    if (flag(call, "capture"))
        return 0;
    if (bytes)
        return wire_send(call->socket, stream == STREAM_OUTPUT ? CHANNEL_OUTPUT : CHANNEL_ERRORS,
                         bytes, length);
    AUTO_BUF struct buf note = {0};
    return buf_printf(&note, "\nsnapfs: %llu bytes were not kept; --keep-output sets the limit\n",
                      (unsigned long long)length)
               ?: wire_send(call->socket, CHANNEL_ERRORS, note.data, note.length);
}

static int send_service_output(struct call *call)
{
    AUTO_RUN_RECORD struct run_record record = {0};
    AUTO_BUF struct buf output = {0};
    TRY(run_lookup(&call->caller, text(call, "run"), &record));
    TRY(service_output_load(&call->caller, &record, text(call, "service"), &output));
    TRY(output.length ? send_kept(call, STREAM_OUTPUT, output.data, output.length) : 0);
    TRY(run_report(call->caller.daemon, record.number, 0, &call->result));
    return flag(call, "capture") ? json_put(call->result, "stdout",
                                            json_stringn_nocheck(buf_text(&output), output.length))
                                 : 0;
}

static int handle_logs(struct call *call)
{
    AUTO_RUN_RECORD struct run_record record = {0};
    if (text(call, "service") && name_is_run(text(call, "run"), NULL))
        return send_service_output(call);
    TRY(find_run(call, &record));
    TRY(run_logs(call->caller.daemon, &record,
                 flag(call, "follow") ? &(struct cancellation){call_is_abandoned, call} : NULL,
                 send_kept, call));
    return report(call, record.number, 0);
}

/* Only the output of the attempt that failed is passed on. */
static int run_until_failure(struct call *call, const struct run_request *request)
{
    struct until_fail_result found;
    AUTO_RUN_RECORD struct run_record record = {0};
    TRY(run_until_fail(&call->caller, request, json_number(call->request, "until_fail"),
                       call->socket, &found));
    if (found.failed)
        TRY(run_lookup(&call->caller, run_name(found.run).text, &record)
                ?: run_logs(call->caller.daemon, &record, NULL, send_kept, call));
    TRY(report(call, found.run, 0));
    TRY(json_put(call->result, "could_not_start", json_boolean(found.could_not_start)));
    TRY(json_put(call->result, "seed", json_integer(found.seed)));
    return json_put(call->result, "attempts", json_integer(found.attempts))
               ?: json_put(call->result, "failed", json_boolean(found.failed));
}

/* If the client has gone, the next poll finds that out. */
static void send_caveat(void *context, const char *caveat)
{
    const struct call *call = context;
    wire_send_message(call->socket,
                      json_pack("{s:o, s:b}", "notice", json_bytes(caveat), "always", true));
}

static int handle_run(struct call *call)
{
    AUTO_STRINGS struct strings command = {0};
    AUTO_RUN_OPTIONS struct run_options options = {0};
    TRY(list(call, "command", &command));
    TRY(decode_options(call, &options));
    struct run_request request = request_of(call, strings_array(&command), &options);
    bool repeats = integer(call, "until_fail").is_set;
    struct up_request services = {.options = &options, .client = call->socket};
    services.only_if_recorded = !repeats && !flag(call, "services");
    if (!json_is_false(json_object_get(call->request, "services")))
        request.start_services = up_for_run;
    request.services_context = &services;
    request.tell = text(call, "client_version") ? send_caveat : NULL;
    request.tell_context = call;
    json_int_t behind;
    TRY(tell_if_behind(call, request.workspace, &behind));
    TRY(repeats ? run_until_failure(call, &request)
                : run_execute(&call->caller, &request, client_of(call), &call->result));
    return put_behind(call, behind);
}

static int handle_attach(struct call *call)
{
    AUTO_RUN_RECORD struct run_record record = {0};
    TRY(find_run(call, &record));
    TRY(run_attach(&call->caller, &record, client_of(call), request_of(call, NULL, NULL).terminal));
    return report(call, record.number, 0);
}

static int handle_agent_forks(struct call *call)
{
    AUTO_STRINGS struct strings arguments = {0}, names = {0}, command = {0};
    AUTO_RUN_OPTIONS struct run_options options = {0};
    TRY(list(call, "arguments", &arguments) ?: decode_options(call, &options));
    struct agent_request request = {
        text(call, "ref"),      text(call, "agent"),     &arguments, &options, text(call, "name"),
        integer(call, "count"), flag(call, "no_prompts")};
    TRY(agent_make_forks(&call->caller, &request, &names, &command));
    call->result = json_pack("{s:o, s:o, s:o}", "workspaces", json_strings(&names), "command",
                             json_strings(&command), "cwd", json_bytes(text(call, "cwd")));
    return 0;
}

static int handle_replay(struct call *call)
{
    AUTO_STRINGS struct strings env = {0};
    TRY(list(call, "env", &env));
    struct replay_request request = {text(call, "run"), text(call, "on"), &env,
                                     integer(call, "attempts")};
    AUTO_STRINGS struct strings arguments = {0};
    TRY(list(call, "arguments", &arguments));
    if (flag(call, "gdb") ? flag(call, "shell") : arguments.count || text(call, "program"))
        return FAIL(call->caller.error, -EINVAL,
                    flag(call, "gdb") ? "--gdb cannot be used with --shell"
                                      : "--program, and arguments after the run, need --gdb");
    if (flag(call, "gdb")) {
        struct run_request gdb = request_of(call, strings_array(&arguments), &no_options);
        return replay_debug(&call->caller, &request, text(call, "program"), &gdb, client_of(call),
                            &call->result);
    }
    if (flag(call, "shell")) {
        char *command[] = {choose_shell(&call->caller), NULL};
        struct run_request shell = request_of(call, command, &no_options);
        return replay_enter(&call->caller, &request, &shell, client_of(call), &call->result);
    }
    AUTO_JSON json_t *verdict = NULL;
    json_int_t number;
    TRY(replay_run(&call->caller, &request, call->socket, &number, &verdict));
    return report(call, number, 0) ?: json_object_update(call->result, verdict) < 0 ? -ENOMEM : 0;
}

/* Returns 0 for what names no signal. */
static int parse_signal(const char *name)
{
    name += strncasecmp(name, "SIG", 3) == 0 ? 3 : 0;
    for (int signal = 1; signal < NSIG; signal++)
        if (strcasecmp(name, sigabbrev_np(signal) ?: "-") == 0 ||
            strcmp(name, phrase("%d", signal).text) == 0)
            return signal;
    return 0;
}

static int handle_kill(struct call *call)
{
    const char *name = text(call, "signal");
    int signal = name ? parse_signal(name) : 0;
    if (name && !signal)
        return FAIL_HINT(call->caller.error, -EINVAL, "write it like HUP, SIGINT or 9",
                         "\"%s\" is not a signal", name);
    AUTO_RUN_RECORD struct run_record record = {0};
    TRY(find_run(call, &record));
    return run_kill(&call->caller, &record, signal) ?: report(call, record.number, 0);
}

static int handle_restart(struct call *call)
{
    AUTO_RUN_RECORD struct run_record record = {0};
    TRY(find_run(call, &record));
    json_int_t number;
    AUTO_JSON json_t *failure = NULL;
    TRY(restart_and_wait(&call->caller, &record, &(struct cancellation){call_is_abandoned, call},
                         &number, &failure));
    TRY(store_sync(call->caller.daemon->store) ?: report(call, number, 0));
    TRY(failure ? json_put(call->result, "failure", STEAL(failure)) : 0);
    return json_put(call->result, "previous", run_name_json(record.number));
}

static int handle_connect(struct call *call)
{
    json_int_t port = json_number(call->request, "port");
    AUTO_CLOSE int server = TRY(ports_connect(&call->caller, text(call, "workspace"), port));
    TRY(ports_relay(call->caller.daemon, call->socket, server));
    call->result = json_pack("{s:I}", "port", port);
    return 0;
}

static int handle_stop(struct call *call)
{
    return runs_stop_named(&call->caller, text(call, "workspace"), &call->result);
}

#define STREAM_FIELDS " capture:b terminal:b merge_errors:b rows:i columns:i"

const struct verb run_verbs[] = {
    {"run", handle_run,
     "workspace:S command:L at:s until_fail:i services:b attachable:b"
     " no_defaults:b announce:b fleeting:b shares_limits:b" STREAM_FIELDS RUN_FIELDS},
    {"shell", handle_shell, "workspace:S" STREAM_FIELDS RUN_FIELDS},
    {"agent_forks", handle_agent_forks,
     "ref:S agent:s arguments:l name:s count:i no_prompts:b" RUN_FIELDS},
    {"attach", handle_attach, "run:S" STREAM_FIELDS},
    {"replay", handle_replay,
     "run:S on:s attempts:i env:l shell:b gdb:b program:s arguments:l" STREAM_FIELDS},
    {"ps", handle_ps, "workspace:s"},
    {"show", handle_show, "run:S capture:b"},
    {"logs", handle_logs, "run:S service:s follow:b capture:b"},
    {"wait", handle_wait, "run:S capture:b"},
    {"kill", handle_kill, "run:S service:s signal:s capture:b"},
    {"restart", handle_restart, "run:S service:s"},
    {"connect", handle_connect, "workspace:S port:I"},
    {"stop", handle_stop, "workspace:S"},
    {0},
};

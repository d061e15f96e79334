/* The tools on runs. */
#include "client/mcp/bounds.h"
#include "client/mcp/tool.h"
#include "client/mcp/truncate.h"

#include <sys/epoll.h>
#include <sys/timerfd.h>

enum {
    LIST_SHARE = 8, /* of the budget, for each list beside a run's output */
};

static int keep_if_any(json_t *brief, const json_t *run, const char *key, size_t budget)
{
    json_t *value = json_object_get(run, key);
    if (json_is_true(value))
        return json_put(brief, key, json_true());
    return json_array_size(value) ? json_put(brief, key, json_incref(value))
                                        ?: truncate_list(brief, key, budget / LIST_SHARE)
                                  : 0;
}

static int hint_at_network(const json_t *run, json_t *brief)
{
    JSON_EACH (entry, json_object_get(run, "network"))
        if (json_text(entry, "allow"))
            return json_put(
                brief, "hint",
                json_sprintf(
                    "It was denied a host. The user can start this server with --allow %s.",
                    json_text(entry, "allow")));
    return json_flag(run, "wanted_network")
               ? json_put(brief, "hint",
                          json_string(
                              "It seems to have wanted the network, and runs have none. The "
                              "user can start this server with --allow HOST, or with --net host."))
               : 0;
}

/* Leaves out what the model wrote itself, and the caller's environment. */
static int abridge(struct tool_call *call)
{
    static const char *const extras[] = {"changes",        "network",           "published",
                                         "pids_exhausted", "toolchain_changed", "wanted_options",
                                         "wanted_network", "wanted_users",      "outside"};
    const json_t *run = call->answer;
    AUTO_JSON json_t *brief =
        FIELDS_OF(run, "run", "workspace", "reason", "exit", "signal", "stdout", "stderr",
                  "wall_ms", "changed", "failed", "could_not_start", "recorded_services",
                  "attempts", "seed", "identical", "divergence", "verdict", "failures",
                  "baseline_failures", "failed_run", "doubt", "service", "file_problem");
    for (size_t i = 0; i < COUNT_OF(extras); i++)
        TRY(keep_if_any(brief, run, extras[i], call->settings->budget));
    if (json_number(run, "behind"))
        TRY(json_put(brief, "behind", json_integer(json_number(run, "behind"))));
    /* The daemon's list may have been cut already. */
    json_int_t listed = (json_int_t)json_array_size(json_object_get(brief, "changes"));
    if (listed && listed < json_number(run, "changed"))
        TRY(json_put(brief, "changes_omitted", json_integer(json_number(run, "changed") - listed)));
    if (json_flag(run, "truncated"))
        TRY(json_object_update_new(
                brief, json_pack("{s:b, s:s}", "output_lost", true, "hint",
                                 "Only the start and the end of so much output are kept. Send it "
                                 "to a file to have it all.")) < 0
                ? -ENOMEM
                : 0);
    if (json_object_get(run, "outside"))
        TRY(json_put(
            brief, "hint",
            json_string("The project points to the paths in \"outside\", which runs do not "
                        "see. The user can show one with snapfs config WS --ro PATH.")));
    TRY(hint_at_network(run, brief));
    return tool_answer(call, STEAL(brief));
}

static int report_run(struct tool_call *call)
{
    return abridge(call) ?: truncate_output(call->answer, call->settings->budget);
}

static int add_changes(struct tool_call *call)
{
    AUTO_JSON json_t *record = NULL;
    if (!json_number(call->answer, "changed") ||
        call_verb(&record, "show", "{s:s}", "run", json_text(call->answer, "run")) < 0)
        return 0;
    return json_put(call->answer, "changes", json_incref(json_object_get(record, "changes")));
}

static bool has_path(const char *workspace, const char *directory, const char *name)
{
    AUTO_JSON json_t *answer = NULL;
    return call_verb(&answer, "list", "{s:s, s:s+, s:i}", "ref", workspace, "path", directory, name,
                     "depth", 0) == 0;
}

/* Models write for bash, which an image may lack. */
static const char *choose_shell(const char *workspace)
{
    static const char *const directories[] = {"root:usr/bin/", "root:bin/"};
    bool has_image = false;
    for (size_t i = 0; i < COUNT_OF(directories); i++) {
        if (has_path(workspace, directories[i], "bash"))
            return "bash";
        has_image |= has_path(workspace, directories[i], "");
    }
    return has_image || access("/bin/bash", X_OK) < 0 ? "sh" : "bash";
}

static int run_command(struct tool_call *call)
{
    AUTO_JSON json_t *fields = NULL;
    TRY(bounds_run_fields(call, argument(call, "workspace"), &fields));
    bool background = json_flag(call->arguments, "background");
    const json_t *input = json_object_get(call->arguments, "input");
    if (background && input)
        return refuse(&call->answer, -EINVAL, "write it to a file, and redirect from that",
                      "a background run has no input");
    json_t *own =
        json_pack("{s:[s, s, s], s:b, s:b}", "command", choose_shell(argument(call, "workspace")),
                  "-c", argument(call, "command"), "capture", true, "detach", background);
    if (json_object_update_new(fields, own) < 0 ||
        json_object_update_new(fields, FIELDS_OF(call->arguments, "workspace", "until_fail")) < 0)
        return -ENOMEM;
    TRY(tool_feed(call, "run", STEAL(fields), json_string_value(input) ?: "",
                  json_string_length(input)));
    return add_changes(call) ?: report_run(call);
}

/* The run's state is requested afterwards, so a timeout is no failure. */
static int wait_for_run(struct tool_call *call, json_int_t seconds)
{
    AUTO_CLOSE int timer = timerfd_create(CLOCK_MONOTONIC, TFD_CLOEXEC);
    AUTO_CLOSE int either = epoll_create1(EPOLL_CLOEXEC);
    struct epoll_event readable = {.events = EPOLLIN};
    if (timerfd_settime(timer, 0, &(struct itimerspec){.it_value.tv_sec = seconds}, NULL) < 0 ||
        epoll_ctl(either, EPOLL_CTL_ADD, timer, &readable) < 0 ||
        epoll_ctl(either, EPOLL_CTL_ADD, call->cancel, &readable) < 0)
        return refuse(&call->answer, last_error(), "", "cannot wait: %s", strerror(errno));
    struct snapfs_streams streams = SNAPFS_STREAMS_INIT;
    streams.cancel = either;
    tool_stream(call, "wait", FIELDS_OF(call->arguments, "run"), &streams);
    return 0;
}

static int request_output(struct tool_call *call)
{
    return tool_request(call, "show",
                        json_pack("{s:s, s:b}", "run", argument(call, "run"), "capture", true));
}

static int show_output(struct tool_call *call)
{
    const char *stream = argument(call, "stream") ?: "stdout";
    if (strcmp(stream, "stdout") != 0 && strcmp(stream, "stderr") != 0)
        return refuse(&call->answer, -EINVAL, "", "\"stream\" must be stdout or stderr");
    json_int_t seconds = json_number(call->arguments, "wait_seconds");
    TRY(seconds ? wait_for_run(call, seconds) : 0);
    TRY(request_output(call));
    if (!argument(call, "stream") && !json_object_get(call->arguments, "offset"))
        return report_run(call);
    AUTO_EXCERPT struct excerpt text = {.limit = call->settings->budget,
                                        .start = (uint64_t)json_number(call->arguments, "offset")};
    const json_t *whole = json_object_get(call->answer, stream);
    TRY(excerpt_add(&text, json_string_value(whole) ?: "", json_string_length(whole)));
    TRY(tool_answer(call, FIELDS_OF(call->answer, "run", "reason", "exit")));
    TRY(json_put(call->answer, "size", json_integer((json_int_t)text.size)));
    return truncate_page(call->answer, stream, &text, 0);
}

static int kill_run(struct tool_call *call)
{
    TRY(tool_request(call, "kill", json_copy(call->arguments)));
    return request_output(call) ?: report_run(call);
}

static int replay_run(struct tool_call *call)
{
    TRY(bounds_check_replay(call));
    json_t *fields = json_copy(call->arguments);
    json_put(fields, "capture", json_true());
    TRY(tool_request(call, "replay", tool_with_environment(call, fields)));
    json_object_del(call->answer, "workspace"); /* a throwaway fork, which is gone */
    return report_run(call);
}

static int bring_up(struct tool_call *call)
{
    AUTO_JSON json_t *fields = NULL;
    TRY(bounds_run_fields(call, argument(call, "workspace"), &fields));
    if (json_object_update(fields, call->arguments) < 0)
        return -ENOMEM;
    TRY(tool_request(call, "up", STEAL(fields)));
    return tool_answer(call, FIELDS_OF(call->answer, "workspace", "services", "started", "setup",
                                       "notices", "failure"));
}

static int take_down(struct tool_call *call)
{
    return tool_request(call, "down", tool_with_environment(call, json_copy(call->arguments)));
}

/* clang-format off */
#define SERVICES_PARAMETER {"services", TAKES_TEXTS, false, "The services (default: all)"}
#define RUN_PARAMETER {"run", TAKES_RUN, true, "A run's id, such as r17, or WORKSPACE/SERVICE"}

const struct tool run_tools[] = {
    {"run",
     "Run a shell command in a workspace's sandbox, in the project root. Files persist between "
     "runs, including those in $HOME and /tmp. Environment variables and processes do not. "
     "There is no network unless the user allowed it. Returns the exit status, the output and "
     "the changed files. undo reverts the run.",
     PARAMETERS(WORKSPACE_PARAMETER,
                {"command", TAKES_TEXT, true, "The command, which is passed to bash -c"},
                {"input", TAKES_BYTES, false, "The command's standard input"},
                {"timeout_seconds", TAKES_COUNT, false,
                 "A timeout, which cannot exceed the user's limit"},
                {"background", TAKES_FLAG, false,
                 "Start a server or a long job and return immediately. Use output to read its "
                 "output, and kill to stop it. Other runs in the workspace can reach it on "
                 "localhost"},
                {"until_fail", TAKES_COUNT, false,
                 "To catch a flaky test: record up to this many attempts on forks, and stop at "
                 "the first failure"}),
     TOOL_RUNS | TOOL_WAITS | TOOL_TAKES_RUN_OPTIONS, run_command},
    {"up",
     "Run the setup, start the services in snapfs.yaml or the Procfile, and wait until they are "
     "ready. Safe to repeat. Each fork gets its own services, which its runs can reach on "
     "localhost.",
     PARAMETERS(WORKSPACE_PARAMETER, SERVICES_PARAMETER), TOOL_RUNS | TOOL_WAITS, bring_up},
    {"down", "Stop a workspace's services.", PARAMETERS(WORKSPACE_PARAMETER, SERVICES_PARAMETER),
     TOOL_DESTROYS, take_down},
    {"output",
     "Return the state and output of a live or finished run. With stream or offset, returns one "
     "page of that stream.",
     PARAMETERS(RUN_PARAMETER,
                {"wait_seconds", TAKES_COUNT, false,
                 "First wait up to this long for the run to finish"},
                {"stream", TAKES_TEXT, false, "stdout or stderr"}, PAGE_PARAMETER),
     TOOL_READS | TOOL_WAITS, show_output},
    {"kill", "Stop a background run and all its processes. The files that it wrote are kept.",
     PARAMETERS(RUN_PARAMETER), TOOL_DESTROYS, kill_run},
    {"replay",
     "Repeat a past run on a temporary fork of its starting snapshot, and report whether the "
     "output, exit status and files are identical. If the run was recorded, the replay has the "
     "same thread order, clocks and random numbers, so a flaky failure repeats.",
     PARAMETERS(RUN_PARAMETER,
                {"on", TAKES_REF, false,
                 "Start from this workspace or snapshot instead, to test a fix"}),
     TOOL_RUNS | TOOL_WAITS, replay_run},
    {0},
};
/* clang-format on */

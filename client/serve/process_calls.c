/* The calls on commands and terminals. */
#include "client/serve/bounds.h"
#include "client/serve/encoding.h"
#include "client/serve/processes.h"
#include "client/serve/routes.h"
#include "client/serve/rpc.h"

#include <signal.h>
#include <sys/socket.h>

static int read_size(struct request *request, struct terminal_size *out)
{
    TRY(http_unpack(request, "{s?{s?{s?i, s?i}}}", "pty", "size", "rows", &out->rows, "cols",
                    &out->columns));
    return (unsigned)out->rows > UINT16_MAX || (unsigned)out->columns > UINT16_MAX
               ? FAIL(&request->error, -EINVAL, "the terminal size is out of range")
               : 0;
}

/* A project's runs have the user's own PATH, which the system's profile would replace. */
static json_t *command_of(const struct sandbox *sandbox, const char *program, json_t *arguments)
{
    AUTO_JSON json_t *command = json_pack("[s]", program);
    bool drops_login =
        sandbox->record.system == SYSTEM_PROJECT && strcmp(program, "/bin/bash") == 0;
    JSON_EACH (argument, arguments) {
        const char *word = json_string_value(argument);
        drops_login &= *word == '-' && strcmp(word, "-c") != 0;
        if (!(drops_login && strcmp(word, "-l") == 0) && json_array_append(command, argument) < 0)
            return NULL;
    }
    return STEAL(command);
}

static int start(struct request *request)
{
    const char *program, *tag = NULL;
    json_t *arguments = NULL, *variables = NULL;
    int has_input = true;
    struct run_wish wish = {.timeout_ms = rpc_timeout_ms(request)};
    struct terminal_size size = {0};
    TRY(http_unpack(request, "{s:{s:s, s?o, s?o, s?s}, s?s, s?b}", "process", "cmd", &program,
                    "args", &arguments, "envs", &variables, "cwd", &wish.cwd, "tag", &tag, "stdin",
                    &has_input));
    TRY(read_size(request, &size));
    if (arguments && !json_is_texts(arguments))
        return FAIL(&request->error, -EINVAL, "the arguments must be strings");
    wish.command = command_of(request->sandbox, program, arguments);
    wish.env = variables;
    AUTO_JSON json_t *run = NULL,
                     *description =
                         json_pack("{s:O, s:s*}", "config",
                                   json_object_get(request->message, "process"), "tag", tag);
    TRY(bounds_make_run(request, wish, &run));
    TRY(json_put(run, "linger", json_true()));
    return process_launch(
        request, &(struct process_wish){run, description, has_input,
                                        json_object_get(request->message, "pty") != NULL, size});
}

static int find(struct request *request, struct process **out)
{
    json_int_t pid = 0;
    const char *tag = NULL;
    TRY(http_unpack(request, "{s:{s?I, s?s}}", "process", "pid", &pid, "tag", &tag));
    *out = process_find(request->sandbox, pid, tag);
    return *out  ? 0
           : tag ? FAIL(&request->error, -ENOENT, "process with tag %s not found", tag)
                 : FAIL(&request->error, -ENOENT, "process with pid %lld not found", pid);
}

static int list(struct request *request)
{
    return rpc_reply(request,
                     json_pack("{s:o}", "processes", processes_describe(request->sandbox)));
}

static int follow(struct request *request)
{
    AUTO_PROCESS struct process *process = NULL;
    return find(request, &process) ?: process_follow(request, process);
}

static int update(struct request *request)
{
    AUTO_PROCESS struct process *process = NULL;
    struct terminal_size size = {0};
    TRY(find(request, &process) ?: read_size(request, &size));
    if (!json_object_get(request->message, "pty"))
        return rpc_reply(request, json_object());
    if (process->terminal < 0)
        return FAIL(&request->error, WRONG_STATE, "the process has no terminal");
    return process_resize(process, size) ?: rpc_reply(request, json_object());
}

static int send_input(struct request *request)
{
    AUTO_PROCESS struct process *process = NULL;
    AUTO_BUF struct buf bytes = {0};
    const char *text = "";
    TRY(find(request, &process));
    TRY(http_unpack(request, "{s:{s?s, s?s}}", "input", "stdin", &text, "pty", &text));
    if (base64_read(text, &bytes) < 0)
        return FAIL(&request->error, -EINVAL, "the input is not base64");
    int r = process->input < 0 ? -EPIPE
                               : http_send_to(request, process->input, bytes.data, bytes.length);
    if (r == -EPIPE || r == -ECONNRESET)
        return FAIL_HINT(&request->error, WRONG_STATE, "start the command with stdin set to true",
                         "stdin not enabled or closed");
    return r ?: rpc_reply(request, json_object());
}

static int close_input(struct request *request)
{
    AUTO_PROCESS struct process *process = NULL;
    TRY(find(request, &process));
    if (process->terminal >= 0)
        return FAIL_HINT(&request->error, WRONG_STATE, "send Ctrl-D (0x04)",
                         "a terminal's input cannot be closed");
    if (process->input >= 0)
        shutdown(process->input, SHUT_WR);
    return rpc_reply(request, json_object());
}

static int send_signal(struct request *request)
{
    AUTO_PROCESS struct process *process = NULL;
    json_int_t signal = text_is(request->message, "signal", "SIGNAL_SIGKILL") ? SIGKILL
                        : text_is(request->message, "signal", "SIGNAL_SIGTERM")
                            ? SIGTERM
                            : json_number(request->message, "signal");
    if (signal < 1 || signal >= NSIG)
        return FAIL(&request->error, -EINVAL, "the signal is not valid");
    TRY(find(request, &process));
    return process_signal(process, (int)signal, &request->error)
               ?: rpc_reply(request, json_object());
}

const struct route process_routes[] = {
    {"POST", "/process.Process/Start", start},
    {"POST", "/process.Process/List", list},
    {"POST", "/process.Process/Connect", follow},
    {"POST", "/process.Process/Update", update},
    {"POST", "/process.Process/SendInput", send_input},
    {"POST", "/process.Process/CloseStdin", close_input},
    {"POST", "/process.Process/SendSignal", send_signal},
    {0},
};

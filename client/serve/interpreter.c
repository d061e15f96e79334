/*
 * The code interpreter. Each context is a run of kernel_driver.py, which starts a Jupyter kernel.
 * The driver takes one line of JSON for each execution, and answers with lines and then a NUL.
 */
#include "client/serve/bounds.h"
#include "client/serve/routes.h"
#include "client/serve/sandboxes.h"
#include "client/serve/templates.h"

#include <kernel_scripts.h>
#include <sys/socket.h>

/*
 * The driver comes as input, which keeps its text out of the workspace's log. A file in the
 * working directory must not stand in for one of its modules.
 */
#define LOADER "import sys; sys.path = [p for p in sys.path if p]; exec(eval(input()))"
#define INTERRUPT "null\n"

static int send_line(struct request *request, struct resident *kernel, json_t *value)
{
    AUTO_JSON json_t *owned = value;
    AUTO_FREE char *text = json_dumps(owned, JSON_ENCODE_ANY | JSON_ENSURE_ASCII);
    int r = !text ? -ENOMEM
                  : http_send_to(request, kernel->job->socket, text, strlen(text))
                        ?: http_send_to(request, kernel->job->socket, "\n", 1);
    if (r < 0)
        job_cancel(kernel->job); /* it may have half a line */
    return r == -EPIPE ? 0 : r;  /* its output says why */
}

/* Moves on what has come of the oldest answer. Returns 0 at its end, or 1. */
static int take_answer(struct request *request, struct resident *kernel, struct buf *out)
{
    struct buf *received = &kernel->job->received;
    if (!received->length && !TRY(job_receive(kernel->job, request, -1))) {
        resident_end(&request->sandbox->residents, kernel);
        job_result(kernel->job, &request->error);
        return *request->error.message ? -EIO
                                       : FAIL(&request->error, -EIO, "the kernel has exited");
    }
    size_t length = strlen(received->data);
    bool ends = length < received->length;
    TRY(out ? buf_add(out, received->data, length) : 0);
    buf_remove(received, 0, length + ends);
    kernel->unanswered -= ends;
    return !ends;
}

/* Drops the answers to a kernel's start, and to executions whose clients have left. */
static int catch_up(struct request *request, struct resident *kernel, unsigned unanswered)
{
    while (kernel->unanswered > unanswered)
        TRY(take_answer(request, kernel, NULL));
    return 0;
}

/* Takes over `description`. */
static int start_kernel(struct request *request, json_t *description, struct resident **out)
{
    AUTO_JSON json_t *owned = description, *run = NULL;
    struct run_wish wish = {.command = json_pack("[s, s, s, s, s]", "python3", "-c", LOADER,
                                                 "kernel", json_text(owned, "language")),
                            .cwd = json_text(owned, "cwd")};
    TRY(bounds_make_run(request, wish, &run));
    TRY(json_put(run, "linger", json_true()));
    TRY(resident_add(request, &request->sandbox->residents, RESIDENT_KERNEL, STEAL(owned),
                     STEAL(run), out));
    (*out)->unanswered = 1;
    return send_line(request, *out, json_string(KERNEL_DRIVER))
               ?: send_line(request, *out, json_string(KERNEL_SETUP));
}

static const char *language_of(const char *given)
{
    return !given || !*given          ? "python"
           : strcmp(given, "js") == 0 ? "javascript"
           : strcmp(given, "ts") == 0 ? "typescript"
                                      : given;
}

static json_t *describe(const struct request *request, json_t *id, const char *language,
                        const char *cwd)
{
    bool is_plain = request->sandbox->record.system == SYSTEM_PLAIN;
    return json_pack("{s:o, s:s, s:s}", "id", id, "language", language, "cwd",
                     cwd ?: json_text(settings.run_fields, "cwd") ?: is_plain ? PLAIN_HOME : "");
}

static int no_context(struct request *request, const char *id)
{
    return FAIL(&request->error, -ENOENT, "context %s not found", id);
}

/* A language's default context is named after it, and starts when it is first used. */
static int take_kernel(struct request *request, const char *id, const char *language,
                       struct resident **out)
{
    int r;
    while ((r = resident_take(request, &request->sandbox->residents, RESIDENT_KERNEL,
                              id ?: language, out)) == -ENOENT) {
        if (id)
            return no_context(request, id);
        r = start_kernel(request, describe(request, json_string(language), language, NULL), out);
        if (r != -EEXIST)
            break;
    }
    return r;
}

/* The SDKs show the text of no other failure, so this is told as the code's own. */
static int add_failure(const struct request *request, struct buf *out)
{
    AUTO_JSON json_t *error =
        json_pack("{s:s, s:s, s:o, s:s}", "type", "error", "name", "KernelError", "value",
                  json_bytes(request->error.message), "traceback", "");
    return json_encode(error, out) ?: buf_add(out, "\n", 1);
}

static int fill_output(struct request *request, struct buf *out)
{
    struct resident *kernel = request->state;
    int r = catch_up(request, kernel, 1) ?: take_answer(request, kernel, out);
    return r == -EIO && sandbox_is_running(request->sandbox) ? add_failure(request, out) : r;
}

static void end_execution(void *state)
{
    struct resident *kernel = state;
    if (kernel->unanswered)
        send(kernel->job->socket, INTERRUPT, strlen(INTERRUPT), MSG_DONTWAIT | MSG_NOSIGNAL);
    resident_put(kernel);
}

static int execute(struct request *request)
{
    const char *code, *id = NULL, *language = NULL;
    json_t *variables = NULL;
    struct resident *kernel = NULL;
    TRY(http_unpack(request, "{s:s, s?s, s?s, s?o}", "code", &code, "context_id", &id, "language",
                    &language, "env_vars", &variables));
    if (id && language)
        return FAIL(&request->error, -EINVAL, "give either a context or a language, not both");
    int r = take_kernel(request, id, language_of(language), &kernel);
    request->state = kernel;
    request->release = end_execution;
    TRY(r ?: send_line(request, kernel, json_pack("{s:s, s:O*}", "code", code, "env", variables)));
    kernel->unanswered++;
    return http_reply(request, MHD_HTTP_OK,
                      http_stream(request, "application/x-ndjson", MHD_SIZE_UNKNOWN, fill_output));
}

static int start_and_reply(struct request *request, json_t *description)
{
    AUTO_RESIDENT struct resident *kernel = NULL;
    TRY(start_kernel(request, description, &kernel) ?: catch_up(request, kernel, 0));
    return http_reply_json(request, MHD_HTTP_OK, json_deep_copy(kernel->description));
}

static int create_context(struct request *request)
{
    const char *language = NULL, *cwd = NULL;
    TRY(http_unpack(request, "{s?s, s?s}", "language", &language, "cwd", &cwd));
    return start_and_reply(request,
                           describe(request, resident_new_id(), language_of(language), cwd));
}

static int list_contexts(struct request *request)
{
    return http_reply_json(request, MHD_HTTP_OK,
                           residents_describe(&request->sandbox->residents, RESIDENT_KERNEL));
}

static int restart_context(struct request *request)
{
    json_t *description =
        resident_remove(&request->sandbox->residents, RESIDENT_KERNEL, request->parameter.text);
    return description ? start_and_reply(request, description)
                       : no_context(request, request->parameter.text);
}

static int remove_context(struct request *request)
{
    json_t *description =
        resident_remove(&request->sandbox->residents, RESIDENT_KERNEL, request->parameter.text);
    return description ? http_reply_json(request, MHD_HTTP_OK, description)
                       : no_context(request, request->parameter.text);
}

const struct route interpreter_routes[] = {
    {"POST", "/execute", execute},
    {"POST", "/contexts", create_context},
    {"GET", "/contexts", list_contexts},
    {"POST", "/contexts/*/restart", restart_context},
    {"DELETE", "/contexts/*", remove_context},
    {0},
};

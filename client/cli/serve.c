/* mcp, hook and report: the commands that the client performs itself. */
#include "client/cli/request.h"
#include "client/cli/show.h"
#include "client/cli/signals.h"
#include "client/flows/exploration.h"
#include "client/flows/foreign.h"
#include "client/flows/hook.h"
#include "client/mcp/mcp.h"
#include "client/report/report.h"
#include "fs/base/io.h"
#include "fs/base/units.h"

#include <fcntl.h>
#include <sys/stat.h>

enum {
    BUDGET_LEAST = 1024,
    BUDGET_MOST = 4 * 1024 * 1024,
};

static int check_mcp_options(const struct invocation *invocation, size_t *budget, json_t **answer)
{
    const json_t *request = invocation->request;
    const char *size = json_text(request, "max_output") ?: "16K";
    uint64_t bytes;
    if (parse_size(size, &bytes) < 0 || bytes < BUDGET_LEAST || bytes > BUDGET_MOST)
        return refuse(answer, -EINVAL, "write it like 16K, from 1K to 4M",
                      "--max-output \"%s\" is not a usable size", size);
    if (invocation->json || json_flag(request, "detach") || json_flag(request, "discard"))
        return refuse(answer, -EINVAL, "leave them out",
                      "--json, --detach and --discard cannot be used with mcp");
    *budget = bytes;
    return 0;
}

int request_mcp(const struct invocation *invocation, json_t **answer)
{
    const char *given = json_text(invocation->request, "path");
    size_t budget = 0;
    TRY(check_mcp_options(invocation, &budget, answer));
    struct stat status;
    AUTO_FREE char *project = given ? realpath(given, NULL) : NULL;
    if (given && (!project || stat(project, &status) < 0 || !S_ISDIR(status.st_mode)))
        return refuse(answer, -ENOENT, "name the directory of a project, or none to serve them all",
                      "%s is not a directory", given);
    if (isatty(STDIN_FILENO))
        remark("waiting for an MCP client's messages; press Ctrl-D to quit");
    AUTO_FREE char *directory = own_directory();
    AUTO_JSON json_t *run_fields = run_fields_of(invocation->request);
    AUTO_CLOSE int stop = catch_interruptions();
    struct error error = {0};
    int r = mcp_serve(&(struct mcp_settings){project, directory, run_fields,
                                             json_flag(invocation->request, "allow_apply"), budget,
                                             stop},
                      &error);
    return r < 0 ? refuse(answer, r, "", "%s", *error.message ? error.message : error_text(r)) : 0;
}

static int serve_event(json_t **answer)
{
    if (isatty(STDIN_FILENO))
        return refuse(answer, -EINVAL, "Claude Code runs this command; see docs/agents.md",
                      "hook reads an event from standard input");
    AUTO_BUF struct buf text = {0};
    int r = read_rest(STDIN_FILENO, &text) ?: buf_add(&text, "\n", 1);
    if (r < 0)
        return refuse(answer, r, "", "cannot read the event: %s", error_text(r));
    json_error_t problem;
    /* A tool's result may hold integers of any size, and none is needed here. */
    AUTO_JSON json_t *input =
        foreign_parse(text.data, text.length, JSON_DECODE_INT_AS_REAL, &problem);
    return input ? hook_serve(input, answer)
                 : refuse(answer, -EINVAL, "", "the event is not JSON: %s", problem.text);
}

/* A failure is returned as a result: to Claude Code, status 2 means "block the action". */
int request_hook(const struct invocation *invocation, json_t **answer)
{
    (void)invocation;
    if (serve_event(answer) < 0 && !json_object_get(*answer, "error"))
        refuse(answer, -ENOMEM, "", "%s", error_text(-ENOMEM));
    return 0;
}

void show_hook(const json_t *result)
{
    const char *name = field(result, "workspace");
    if (status_of_hook(result))
        put_error("", result);
    else if (json_text(result, "path"))
        puts(json_text(result, "path"));
    else if (json_flag(result, "removed"))
        put_removal(result);
    else if (json_is_false(json_object_get(result, "removed")))
        remark("%s is unmounted, and kept; \"snapfs rm %s\" removes it", name, name);
}

int status_of_hook(const json_t *result)
{
    return json_text(result, "event") ? 0 : EXIT_NO;
}

static int write_page(const char *path, const struct buf *page)
{
    if (strcmp(path, "-") == 0)
        return write_all(STDOUT_FILENO, page->data, page->length);
    AUTO_CLOSE int fd = open(path, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0666);
    TRY(fd < 0 ? last_error() : write_all(fd, page->data, page->length));
    return close(steal_fd(&fd)) < 0 ? last_error() : 0;
}

int request_report(const struct invocation *invocation, json_t **answer)
{
    const char *path = json_text(invocation->request, "output");
    if (!path || (invocation->json && strcmp(path, "-") == 0))
        return refuse(answer, -EINVAL, "add -o FILE.html", "the report needs an output file");
    AUTO_BUF struct buf page = {0};
    AUTO_FREE char *directory = own_directory();
    TRY(report_make(json_text(invocation->request, "subject"), directory, &page, answer));
    int r = write_page(path, &page);
    if (r < 0)
        return refuse(answer, r, "", "cannot write %s: %s", path, error_text(r));
    AUTO_FREE char *absolute = realpath(path, NULL);
    return json_put(*answer, "path", json_bytes(absolute ?: path));
}

/* `snapfs hook`: reading Claude Code's event, and printing the outcome. */
#include "client/flows/hook.h"
#include "client/cli/request.h"
#include "client/cli/show.h"
#include "client/flows/foreign.h"
#include "fs/base/io.h"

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

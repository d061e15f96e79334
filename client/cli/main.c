#include "client/cli/commands.h"
#include "client/cli/help.h"
#include "client/cli/request.h"
#include "client/flows/daemon_call.h"
#include "config.h"

#include <fcntl.h>

/* Otherwise the daemon's socket could become standard output. */
static void fill_closed_streams(void)
{
    for (int fd = 0; fd <= STDERR_FILENO; fd++)
        if (fcntl(fd, F_GETFD) < 0 && open("/dev/null", O_RDWR) < 0)
            return;
}

static void show_json(json_t *value)
{
    AUTO_BUF struct buf text = {0};
    if (json_encode(value, &text) == 0)
        puts(text.data);
}

static int status_of_error(unsigned traits, const json_t *answer)
{
    if (traits & IS_RUN)
        return failed_with(answer, "timeout") ? EXIT_TIMEOUT : EXIT_RUN_ERROR;
    bool cut_off = failed_with(answer, "disconnected") || failed_with(answer, "unreachable");
    return failed_with(answer, "stopped") || (cut_off && (traits & MAY_STOP_PART_WAY))
               ? EXIT_PART_WAY
               : EXIT_ERROR;
}

static int show_error(const struct invocation *invocation, json_t *answer)
{
    if (invocation->json && json_object_get(answer, "error"))
        show_json(answer);
    else
        put_error("", answer);
    return status_of_error(invocation->command ? invocation->command->traits : 0, answer);
}

static int execute(const struct invocation *invocation)
{
    const struct command *command = invocation->command;
    if (invocation->help) {
        help_show(command);
        return 0;
    }
    if (invocation->version) {
        puts(invocation->json ? "{\"version\":\"" SNAPFS_VERSION "\"}" : "snapfs " SNAPFS_VERSION);
        return 0;
    }
    AUTO_JSON json_t *answer = NULL;
    if (request_import_if_new(invocation, &answer) < 0 ||
        (command->perform ?: request_perform)(invocation, &answer) < 0)
        return show_error(invocation, answer);
    if (invocation->json)
        show_json(answer);
    else if (command->show)
        command->show(answer);
    else if (command->show_for)
        command->show_for(answer, invocation->request);
    return command->status ? command->status(answer) : 0;
}

int main(int argc, char **argv)
{
    fill_closed_streams();
    setvbuf(stderr, NULL, _IOLBF, 0); /* lines of commands run in parallel stay whole */
    if (argc > 1 && strcmp(argv[1], "__complete") == 0)
        return complete_main(argv + 2);
    if (argc > 1 && strcmp(argv[1], "__manual") == 0)
        return manual_main(argv + 2);
    if (argc > 1 && strcmp(argv[1], "__reference") == 0)
        return reference_main(argv + 2);
    struct invocation invocation = {0};
    struct error error = {0};
    int r = arguments_parse(argv + (argc > 0), &invocation, &error);
    AUTO_JSON json_t *problem = r < 0 ? wire_error(r, &error) : NULL;
    int status = r < 0 ? show_error(&invocation, problem) : execute(&invocation);
    json_decref(invocation.request);
    if (fflush(stdout) == 0)
        return status;
    perror("snapfs: cannot write the output");
    return status ?: EXIT_ERROR;
}

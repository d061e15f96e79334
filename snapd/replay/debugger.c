/*
 * gdb trusts its target, which may ask it to write files, and a hostile run can become that target.
 * So gdb is in a sandbox too, with no network.
 */
#include "snapd/replay/debugger.h"

#include "fs/base/channel.h"
#include "fs/base/io.h"

#include <fcntl.h>
#include <sys/socket.h>

#define OUTPUT_ROOM (1 << 20)

/* Only the sandbox can tell whether there is a gdb, which may be in an image or in the project. */
static const char launch[] =
    "command -v gdb >/dev/null && exec gdb \"$@\"\n"
    "echo 'snapfs: replay --gdb needs gdb, which is not on PATH; install the package gdb "
    "(in the image, if the workspace has one)' >&2; exit 127";

/* gdb cannot take a socket that is open already. It prints the errors of the command that relays.
 */
/* clang-format off */
static const char *const gdb_command[] = {
    "sh", "-c", launch, "gdb", "-quiet",
    "-iex", "set sysroot /",
    "-iex", "set auto-load safe-path /",
    "-iex", "set breakpoint pending on",
    "-iex", "set remotetimeout 1000000",
    "-ex", "target remote | exec sh -c 'cat <&4 >&2 & exec 5<&0; cat <&5 >&3 & cat <&3; kill $!'",
};
/* clang-format on */

int debugger_link_open(struct debugger_link *link)
{
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) < 0)
        return last_error();
    link->tracers = ends[0];
    link->gdbs = ends[1];
    TRY(make_pipe(&link->output_reader, &link->output_writer));
    fcntl(link->output_writer, F_SETPIPE_SZ, OUTPUT_ROOM);
    return fcntl(link->output_writer, F_SETFL, O_NONBLOCK) < 0 ? last_error() : 0;
}

void debugger_link_close(struct debugger_link *link)
{
    close_fd(&link->tracers);
    close_fd(&link->gdbs);
    close_fd(&link->output_reader);
    close_fd(&link->output_writer);
}

/* What does not fit is still in the run's log. */
static void show_output(void *context, enum stream stream, const char *bytes, size_t length)
{
    (void)stream;
    write_all(((struct debugger_link *)context)->output_writer, bytes, length);
}

/* gdb sees what the replay sees, but has limits of its own. */
static int choose_options(const struct run_options *replays, struct run_options *out)
{
    TRY(schema_copy(&run_options_schema, replays, out));
    recording_clear_options(out);
    out->discard = out->detach = out->linger = no_options.discard;
    out->pids = no_options.pids;
    free(STEAL(out->memory));
    free(STEAL(out->cpus));
    free(STEAL(out->net));
    free(STEAL(out->profile));
    strings_free(&out->allow);
    return text_set(&out->timeout, "0");
}

int debugger_run(const struct caller *caller, const struct run_request *session,
                 struct debugger_link *link, struct run_group *group, struct run_client client,
                 json_t **report)
{
    AUTO_STRINGS struct strings command = {0};
    AUTO_RUN_OPTIONS struct run_options options = {0};
    for (size_t i = 0; i < COUNT_OF(gdb_command); i++)
        TRY(strings_add(&command, gdb_command[i]));
    TRY(strings_add_array(&command, (const char *const *)session->command));
    TRY(choose_options(session->options, &options));
    struct run_request request = *session;
    request.command = strings_array(&command);
    request.options = &options;
    request.ignores_defaults = true;
    request.given = (struct given_files){{link->gdbs, link->output_reader}, 2};
    close_fd(&link->tracers);
    group->on_output = show_output;
    group->output_context = link;
    return run_group_hand_over(group) ?: run_execute(caller, &request, client, report);
}

/*
 * The first code inside a sandbox. It forks, and the parent exits with bubblewrap, which leaves the
 * child to the keeper: so no process stands between the two for a run to kill.
 */
#include "fs/base/channel.h"
#include "fs/base/io.h"
#include "fs/base/process.h"
#include "snapd/init/files.h"
#include "snapd/init/init.h"
#include "snapd/init/protocol/schedule.h"
#include "snapd/init/protocol/trapped_calls.h"
#include "snapd/init/tracer/tracer.h"

#include <fcntl.h>
#include <pty.h>
#include <stdio.h>
#include <string.h>
#include <sys/socket.h>

enum {
    EXIT_NOT_EXECUTABLE = 126,
    EXIT_NOT_FOUND = 127
};

struct command {
    struct exec_request exec_request;
    struct given_files given;
    struct buf directory;
    struct strings argv, env;
};

static void command_free(struct command *command)
{
    buf_free(&command->directory);
    strings_free(&command->argv);
    strings_free(&command->env);
}

static int await_exec_request(struct buf *bytes, struct given_files *given)
{
    for (;;) {
        enum instruction instruction;
        int fds[1 + COUNT_OF(given->fds)] = {-1};
        int count = TRY(receive_with_fds(FD_INSTRUCTIONS, &instruction, sizeof(instruction), 0, fds,
                                         COUNT_OF(fds)));
        AUTO_CLOSE int file = *fds;
        memcpy(given->fds, fds + 1, sizeof(given->fds));
        given->count = count ? (size_t)count - 1 : 0;
        if (instruction == INSTRUCTION_RUN)
            return read_rest(file, bytes);
        TRY(assembly_check(file)
                ?: send_with_fd(FD_INSTRUCTIONS, &instruction, sizeof(instruction), -1));
    }
}

static int read_exec_request(struct command *command)
{
    AUTO_BUF struct buf bytes = {0};
    TRY(await_exec_request(&bytes, &command->given));
    if (bytes.length <= sizeof(command->exec_request))
        return -EINVAL;
    memcpy(&command->exec_request, bytes.data, sizeof(command->exec_request));
    const char *text = bytes.data + sizeof(command->exec_request);
    TRY(buf_printf(&command->directory, "%s", text));
    while ((text += strlen(text) + 1) < bytes.data + bytes.length)
        TRY(strings_add(strings_count(&command->argv) < command->exec_request.argument_count
                            ? &command->argv
                            : &command->env,
                        text));
    return command->argv.count ? 0 : -EINVAL;
}

/* A standby does this before its command comes. Until then it stays in the launcher's group. */
static int go_to_keeper(void)
{
    pid_t pid = fork();
    if (pid > 0)
        _exit(0);
    return pid < 0 ? last_error() : 0;
}

/*
 * How many processes it takes to start a sandbox depends on the machine. So an exactly recorded
 * command passes over ids until it has a fixed one, and its replay until it has the recorded one.
 */
static int take_recorded_pid(void)
{
    struct tape_header header = {0};
    TRY(pread_full(FD_TAPE, &header, sizeof(header), TAPE_CODE));
    struct tape_thread first = {.pid = header.magic == EXACT_TAPE_MAGIC ? RECORDED_COMMAND_PID : 0};
    if (header.replaying)
        TRY(pread_full(FD_TAPE, &first, sizeof(first), header.recorded.threads));
    pid_t last = getpid();
    if (last >= first.pid || first.pid > RECORDED_COMMAND_PID || last < RECORDED_FIRST_PID)
        return 0;
    while (last < first.pid - 1) {
        if ((last = fork()) == 0)
            _exit(0);
        TRY(last < 0 ? last_error() : process_wait(last));
    }
    return go_to_keeper();
}

/* The terminal comes from the sandbox's own /dev/pts, so it has a name there. */
static int open_terminal(const struct exec_request *exec_request, int *master)
{
    AUTO_CLOSE int slave = -1;
    struct termios modes;
    if (openpty(master, &slave, NULL, NULL,
                &(struct winsize){.ws_row = exec_request->rows, .ws_col = exec_request->columns}) <
            0 ||
        ioctl(slave, TIOCSCTTY, 0) < 0 || tcgetattr(slave, &modes) < 0)
        return last_error();
    modes.c_iflag |= IUTF8;
    if (tcsetattr(slave, TCSANOW, &modes) < 0 || dup2(slave, FD_INPUT) < 0 ||
        dup2(slave, FD_OUTPUT) < 0)
        return last_error();
    return 0;
}

static int report_start(const struct exec_request *exec_request, int pid_chooser, int calls,
                        int *exec_status)
{
    AUTO_CLOSE int handed = -1, user_namespace = open("/proc/self/ns/user", O_RDONLY);
    AUTO_CLOSE int devices = open("/dev", O_PATH); /* for the daemon's root_watch.h */
    TRY(user_namespace < 0 || devices < 0 ? last_error()
        : exec_request->terminal          ? open_terminal(exec_request, &handed)
                                          : 0);
    TRY(exec_request->awaits_exec ? make_packet_pair(exec_status, &handed) : 0);
    TRY(exec_request->pids ? limit_processes(exec_request->pids) : 0);
    /* Before the command can write, so that the daemon knows whose writes they are. */
    TRY(send_with_fds(FD_INSTRUCTIONS, &(enum instruction){INSTRUCTION_RUN},
                      sizeof(enum instruction), (int[]){user_namespace, devices, calls},
                      calls < 0 ? 2 : 3));
    int fds[3] = {user_namespace, handed};
    size_t count = handed < 0 ? 1 : 2;
    fds[count] = pid_chooser;
    TRY(send_with_fds(FD_REPORT, &(struct start_report){.pid = getpid()},
                      sizeof(struct start_report), fds, count + exec_request->replays));
    /* The keeper closes the socket once it is our parent and bubblewrap has exited. */
    return (int)read_full(FD_REPORT, &(char){0}, 1);
}

static bool is_on_path(const char *name)
{
    AUTO_FREE char *directories = strdup(getenv("PATH") ?: "");
    for (char *rest = directories, *directory; (directory = strsep(&rest, ":"));) {
        AUTO_BUF struct buf path = {0};
        if (buf_printf(&path, "%s/%s", *directory ? directory : ".", name) == 0 &&
            access(path.data, X_OK) == 0)
            return true;
    }
    return false;
}

/* The kernel also returns ENOENT for a program that exists, if its interpreter is missing. */
static const char *why_missing(const char *name)
{
    if (*name && (strchr(name, '/') ? access(name, F_OK) == 0 : is_on_path(name)))
        return "its interpreter is not in the sandbox; see its #! line, or for a binary its loader";
    return strpbrk(name, " =;|&<>") || strcmp(name, "cd") == 0
               ? "command not found in the sandbox; to run a shell command line, use: sh -c"
               : "command not found in the sandbox";
}

static _Noreturn void exec_command(const struct command *command, int exec_status)
{
    if (dup2(FD_INPUT, 0) < 0 || dup2(FD_OUTPUT, 1) < 0 ||
        dup2(command->exec_request.merges_errors ? FD_OUTPUT : FD_ERRORS, 2) < 0 ||
        close_range(3, ~0U, CLOSE_RANGE_CLOEXEC) < 0)
        _exit(EXIT_NO_START);
    for (size_t i = 0; i < command->given.count && !command->exec_request.traced; i++)
        if (dup2(command->given.fds[i], 3 + (int)i) < 0)
            _exit(EXIT_NO_START);
    char **argv = strings_array(&command->argv);
    environ = strings_array(&command->env);
    tracer_await_services();
    execvp(strcmp(argv[0], FILES_PROGRAM) == 0 ? "/proc/self/exe" : argv[0], argv);
    bool missing = errno == ENOENT;
    fprintf(stderr, "snapfs: %s: %s\n", argv[0],
            missing ? why_missing(argv[0]) : error_text(-errno));
    if (exec_status >= 0)
        send(exec_status, "", 1, MSG_NOSIGNAL);
    _exit(missing ? EXIT_NOT_FOUND : EXIT_NOT_EXECUTABLE);
}

/* Under this profile of AppArmor's, a new user namespace is of no use. */
static int check_confinement(void)
{
    AUTO_BUF struct buf label = {0};
    read_file(AT_FDCWD, "/proc/self/attr/current", &label);
    return print_failure(strstr(buf_text(&label), BUBBLEWRAP_PROFILE) ? -EACCES : 0,
                         "give --nested under the AppArmor profile " BUBBLEWRAP_PROFILE);
}

int enter(bool has_users)
{
    struct run_users users;
    AUTO(command_free) struct command command = {0};
    AUTO_CLOSE int calls = -1;
    TRY(has_users ? print_failure(users_become_root(&users), "become the image's root") : 0);
    TRY(print_failure(call_trap_install(&calls), "load a seccomp filter"));
    TRY(getenv(NESTED_VARIABLE) ? check_confinement() : 0);
    TRY(print_failure(go_to_keeper(), "start the command"));
    TRY(print_failure(read_exec_request(&command), "read the command"));
    if (chdir(buf_text(&command.directory)) < 0)
        return send_with_fd(FD_REPORT, &(struct start_report){.directory_errno = errno},
                            sizeof(struct start_report), -1);
    TRY(command.exec_request.traced ? print_failure(take_recorded_pid(), "start the command") : 0);
    AUTO_CLOSE int ours = -1, keepers = -1, exec_status = -1;
    TRY(print_failure(setsid() < 0                   ? last_error()
                      : command.exec_request.replays ? make_packet_pair(&ours, &keepers)
                                                     : 0,
                      "start the command"));
    TRY(command.exec_request.traced
            ? print_failure(
                  tracer_start(FD_TAPE, ours, command.given.count ? *command.given.fds : -1),
                  "trace the command")
            : 0);
    TRY(has_users ? print_failure(users_become_commands(&users), "become the run's user") : 0);
    TRY(print_failure(report_start(&command.exec_request, keepers, calls, &exec_status),
                      "start the command"));
    exec_command(&command, exec_status);
}

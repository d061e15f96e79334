/*
 * The command and its environment reach the sandbox through a file in memory, so that neither shows
 * in the host's process list nor acts on bubblewrap itself.
 */
#include "snapd/sandbox/sandbox.h"

#include "fs/base/channel.h"
#include "fs/base/io.h"
#include "fs/base/lock.h"
#include "snapd/sandbox/nesting.h"
#include "snapd/sandbox/root_watch.h"

#include <fcntl.h>
#include <poll.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/stat.h>
#include <sys/syscall.h>

enum {
    BUILD_TIMEOUT_MS = 1000
};

/* The keeper's side of each descriptor. */
struct handover {
    int fds[LAUNCH_MAX];
};

static void handover_close(struct handover *handover)
{
    for (size_t i = 0; i < COUNT_OF(handover->fds); i++)
        close_fd(&handover->fds[i]);
}

/* The one that becomes bubblewrap's descriptor `fd`. */
static int *slot(struct handover *handover, int fd)
{
    return &handover->fds[LAUNCH_OPTIONS + fd - FD_OPTIONS];
}

static int hand_over(const struct buf *content, int *out)
{
    int fd = TRY(memory_file(content->data, content->length));
    *out = fd;
    return 0;
}

static int set_nonblocking(int fd)
{
    return fcntl(fd, F_SETFL, O_NONBLOCK) < 0 ? last_error() : 0;
}

static int connect_streams(struct sandbox *sandbox, struct handover *handover)
{
    TRY(make_packet_pair(&sandbox->control, &handover->fds[LAUNCH_CONTROL]));
    TRY(make_packet_pair(&sandbox->instructions, slot(handover, FD_INSTRUCTIONS)));
    TRY(make_pipe(&sandbox->error_output, &handover->fds[LAUNCH_ERROR_OUTPUT]));
    TRY(make_pipe(slot(handover, FD_INPUT), &sandbox->input) ?: set_nonblocking(sandbox->input));
    TRY(make_pipe(&sandbox->output, slot(handover, FD_OUTPUT)) ?: set_nonblocking(sandbox->output));
    return make_pipe(&sandbox->errors, slot(handover, FD_ERRORS))
               ?: set_nonblocking(sandbox->errors);
}

static int add_strings(struct buf *bytes, char *const *strings)
{
    for (; *strings; strings++)
        TRY(buf_add_string(bytes, *strings));
    return 0;
}

static int send_instruction(const struct sandbox *sandbox, enum instruction instruction,
                            const struct buf *content, struct given_files given)
{
    AUTO_CLOSE int file = -1;
    TRY(hand_over(content, &file));
    return send_with_fds(sandbox->instructions, &instruction, sizeof(instruction),
                         (int[]){file, given.fds[0], given.fds[1]}, 1 + given.count);
}

static int send_exec_request(const struct sandbox_spec *spec, const struct sandbox *sandbox,
                             bool counted)
{
    struct exec_request exec_request = {.pids = counted ? 0 : spec->limits.of[CONTROL_PIDS],
                                        .terminal = spec->terminal.wanted,
                                        .merges_errors = spec->merges_errors,
                                        .awaits_exec = spec->awaits_exec,
                                        .traced = spec->tape,
                                        .replays = spec->replays,
                                        .rows = spec->terminal.rows,
                                        .columns = spec->terminal.columns};
    while (spec->argv[exec_request.argument_count])
        exec_request.argument_count++;
    AUTO_STRINGS struct strings env = {0};
    TRY(strings_add_array(&env, (const char *const *)spec->env));
    TRY(gateway_set_environment(sandbox->gateway, &env));
    AUTO_BUF struct buf bytes = {0};
    TRY(buf_add(&bytes, &exec_request, sizeof(exec_request)));
    TRY(buf_add_string(&bytes, spec->directory));
    TRY(add_strings(&bytes, spec->argv) ?: add_strings(&bytes, strings_array(&env)));
    return send_instruction(sandbox, INSTRUCTION_RUN, &bytes, spec->given);
}

static int write_config(const struct sandbox_config *config, struct handover *handover)
{
    const struct buf *filter;
    TRY(hand_over(&config->mount_plan, &handover->fds[LAUNCH_MOUNT_PLAN]));
    TRY(hand_over(&config->options, slot(handover, FD_OPTIONS)));
    return filter_program(config->filter, &filter) ?: hand_over(filter, slot(handover, FD_FILTER));
}

static int launch(const struct sandbox_spec *spec, struct sandbox *sandbox, bool counted)
{
    AUTO(handover_close) struct handover handover;
    memset(&handover, -1, sizeof(handover));
    struct keeper_request request;
    memset(&request, 0, sizeof(request));
    request.replays = spec->replays;
    request.stands_by = spec->stands_by;
    request.has_users = sandbox->config.has_users;
    request.shares_limits = sandbox->config.limits.are_shared;
    request.pids = counted ? 0 : sandbox->config.limits.of[CONTROL_PIDS];
    TRY(connect_streams(sandbox, &handover));
    /* The slot cannot be empty. All but the streams are closed before the command starts. */
    *slot(&handover, FD_TAPE) = fcntl(spec->tape ?: *slot(&handover, FD_INPUT), F_DUPFD_CLOEXEC, 0);
    TRY(*slot(&handover, FD_TAPE) < 0 ? last_error() : 0);
    TRY(write_config(&sandbox->config, &handover));
    int count =
        TRY(cgroup_open_join_fds(sandbox->cgroup, &handover.fds[LAUNCH_CGROUPS], &request.unified));
    return keeper_launch(sandbox->keeper, &request, handover.fds, LAUNCH_CGROUPS + (size_t)count);
}

int sandbox_build(struct keeper *keeper, struct cgroups *cgroups, const struct sandbox_spec *spec,
                  struct sandbox *sandbox, struct error *error)
{
    sandbox->keeper = keeper_hold(keeper);
    int r =
        cgroup_make(cgroups, spec->name, &sandbox->config.limits, spec->sibling, &sandbox->cgroup);
    if (r < 0)
        return FAIL_ERRNO(error, r, "cannot create a cgroup for the run");
    r = launch(spec, sandbox, cgroups_version(cgroups, CONTROL_PIDS));
    return r < 0 ? keeper_await(keeper, error) ?: FAIL_ERRNO(error, r, "cannot start a sandbox")
                 : 0;
}

bool sandbox_is_intact(const struct sandbox *sandbox)
{
    enum instruction answer;
    return send_instruction(sandbox, INSTRUCTION_CHECK, &sandbox->config.mount_plan,
                            (struct given_files){0}) == 0 &&
           poll(&(struct pollfd){sandbox->instructions, POLLIN, 0}, 1, BUILD_TIMEOUT_MS) > 0 &&
           recv(sandbox->instructions, &answer, sizeof(answer), MSG_DONTWAIT) == sizeof(answer);
}

static void direct(const struct sandbox *sandbox, struct directive directive)
{
    send(sandbox->control, &directive, sizeof(directive), MSG_NOSIGNAL | MSG_DONTWAIT);
}

int sandbox_begin(struct cgroups *cgroups, const struct sandbox_spec *spec, struct sandbox *sandbox,
                  struct error *error)
{
    sandbox->awaits_exec = spec->awaits_exec;
    sandbox->traps_network = spec->gateway.traps;
    TRY(keeper_await(sandbox->keeper, error));
    TRY(gateway_open(sandbox->keeper, &spec->gateway, &sandbox->gateway, error));
    uint64_t watched =
        cgroups_version(cgroups, CONTROL_MEMORY) ? 0 : spec->limits.of[CONTROL_MEMORY];
    direct(sandbox, (struct directive){.kind = DIRECT_BEGIN,
                                       .memory = watched,
                                       .nested = spec->view.nested,
                                       .timeout = spec->timeout,
                                       .linger = spec->linger,
                                       .winds_down = spec->winds_down,
                                       .terminal = spec->terminal.wanted});
    int r = send_exec_request(spec, sandbox, cgroups_version(cgroups, CONTROL_PIDS));
    sandbox->begun = true;
    /* If it has gone already, its outcome says why. */
    return r < 0 && r != -EPIPE && r != -ECONNRESET ? FAIL_ERRNO(error, r, "cannot start a sandbox")
                                                    : 0;
}

/* If the keeper closed its side with a signal of ours unread, the first call reports just that. */
static int receive(const struct sandbox *sandbox, struct outcome *out, int *fd)
{
    int r = receive_with_fd(sandbox->control, out, sizeof(*out), 0, fd);
    return r == -ECONNRESET ? receive_with_fd(sandbox->control, out, sizeof(*out), 0, fd) : r;
}

/* A listener has one reader. Connections must not wait for the thread that saves the workspace. */
static int watch_calls(struct sandbox *sandbox)
{
    if (sandbox->calls >= 0)
        sandbox->syncs = sandbox->traps_network
                             ? gateway_take_calls(sandbox->gateway, sandbox->calls)
                             : fcntl(sandbox->calls, F_DUPFD_CLOEXEC, 0);
    return sandbox->traps_network && sandbox->syncs < 0 ? sandbox->syncs : 0;
}

int sandbox_await_start(struct sandbox *sandbox, const char *directory, struct error *error)
{
    struct outcome outcome = {.ending = NEVER_STARTED};
    AUTO_CLOSE int handed = -1;
    receive(sandbox, &outcome, &handed);
    if (outcome.ending == NO_DIRECTORY)
        return WITH_DETAIL(error, "cwd",
                           FAIL_ERRNO(error, -outcome.code,
                                      "cannot enter the run's working directory, %s", directory));
    if (outcome.ending == ENDED_KILLED)
        return FAIL(error, -EBUSY, "the run was stopped before it had started");
    if (outcome.ending == ENDED_TIMEOUT)
        return FAIL(error, -ETIME, "the sandbox did not start in time");
    if (outcome.ending != STARTED && cgroup_ran_out_of_memory(sandbox->cgroup))
        return FAIL_HINT(error, -EINVAL, "raise --memory",
                         "the sandbox ran out of memory as it started");
    if (outcome.ending != STARTED)
        return keeper_explain(sandbox->error_output, error);
    sandbox->pid = outcome.code;
    close_fd(&sandbox->error_output);
    sandbox_identify(sandbox); /* which also takes `calls` */
    int r = watch_calls(sandbox);
    if (r < 0)
        return FAIL_ERRNO(error, r, "cannot serve the run's network");
    if (handed < 0)
        return 0;
    if (sandbox->awaits_exec)
        return read_full(handed, &(char){0}, 1) == 1;
    return dup3(handed, sandbox->input, O_CLOEXEC) < 0 ||
                   dup3(handed, sandbox->output, O_CLOEXEC) < 0
               ? last_error()
               : set_nonblocking(handed);
}

/* The descriptor stays open, so that no other namespace gets that inode number. */
uint64_t sandbox_identify(struct sandbox *sandbox)
{
    static struct mutex lock;
    GUARD(&lock);
    enum instruction instruction;
    int fds[] = {-1, -1, -1};
    if (sandbox->user_namespace < 0 &&
        receive_with_fds(sandbox->instructions, &instruction, sizeof(instruction), MSG_DONTWAIT,
                         fds, COUNT_OF(fds)) > 0) {
        sandbox->user_namespace = fds[0];
        sandbox->root_watch = root_watch_begin(fds[1]);
        close_fd(&fds[1]);
        sandbox->calls = fds[2];
    }
    struct stat status;
    return fstat(sandbox->user_namespace, &status) == 0 ? status.st_ino : 0;
}

/*
 * The kernel's own sync() would wait for every disk of the host, where a run has written nothing.
 * syncfs() goes on, to have its descriptor checked.
 */
void sandbox_answer_call(struct sandbox *sandbox, int (*save)(void *context), void *context)
{
    struct trapped_call call = {.listener = sandbox->calls};
    if (sandbox->traps_network ? read(sandbox->syncs, &call.notice, sizeof(call.notice)) <= 0
                               : trapped_call_receive(sandbox->calls, &call) < 0)
        return;
    if (trapped_call_kind(&call) != TRAPPED_SYNC) {
        sandbox->was_refused_nesting |=
            nesting_answer(&call, sandbox->config.filter & FILTER_NESTED);
        return;
    }
    int r = save(context);
    if (r == 0 && call.notice.data.nr == SYS_syncfs)
        trapped_call_continue(&call);
    else
        trapped_call_return(&call, r);
}

struct outcome sandbox_await_outcome(const struct sandbox *sandbox)
{
    struct outcome outcome;
    AUTO_CLOSE int none = -1;
    return receive(sandbox, &outcome, &none) < 0 ? (struct outcome){.ending = ENDED_LOST} : outcome;
}

/*
 * A nested sandbox can make mounts that do not hold the root. A watch holds no mount either, and in
 * the host's network a run can send one to a run of another workspace.
 */
bool sandbox_has_let_go(struct sandbox *sandbox)
{
    bool is_gone = root_watch_end(sandbox->root_watch);
    sandbox->root_watch = 0;
    return is_gone && !(sandbox->config.filter & FILTER_NESTED) && !sandbox->config.host_network;
}

void sandbox_signal(const struct sandbox *sandbox, int signal)
{
    direct(sandbox, (struct directive){.kind = DIRECT_SIGNAL, .signal = signal});
}

void sandbox_stop(const struct sandbox *sandbox)
{
    direct(sandbox, (struct directive){.kind = DIRECT_STOP});
}

void sandbox_kill(const struct sandbox *sandbox)
{
    shutdown(sandbox->control, SHUT_WR);
}

void sandbox_resize(const struct sandbox *sandbox, uint16_t rows, uint16_t columns)
{
    ioctl(sandbox->output, TIOCSWINSZ, &(struct winsize){.ws_row = rows, .ws_col = columns});
}

void sandbox_release(struct sandbox *sandbox)
{
    /* A sandbox whose command never started still has processes, which keep its cgroup busy. */
    if (!sandbox->begun && sandbox->instructions >= 0 && sandbox->control >= 0) {
        sandbox_kill(sandbox);
        sandbox_await_outcome(sandbox);
    }
    root_watch_end(sandbox->root_watch);
    close_fd(&sandbox->instructions);
    close_fd(&sandbox->user_namespace);
    close_fd(&sandbox->calls);
    close_fd(&sandbox->syncs);
    sandbox_config_release(&sandbox->config);
    close_fd(&sandbox->input);
    close_fd(&sandbox->output);
    close_fd(&sandbox->errors);
    close_fd(&sandbox->control);
    close_fd(&sandbox->error_output);
    gateway_close(STEAL(sandbox->gateway));
    keeper_release(STEAL(sandbox->keeper));
    cgroup_remove(STEAL(sandbox->cgroup));
}

/*
 * Without a cgroup, the keeper watches memory, and RLIMIT_NPROC counts the processes; but the
 * kernel exempts root from that.
 */
bool sandbox_can_limit(struct cgroups *cgroups, enum controller controller)
{
    return cgroups_version(cgroups, controller) || controller == CONTROL_MEMORY ||
           (controller == CONTROL_PIDS && geteuid() != 0);
}

/*
 * The command and its environment reach init through a file, so that neither shows in the host's
 * process list nor acts on bubblewrap itself. Init exits when the control socket closes, which is
 * how the daemon's death ends its runs.
 */
#include "config.h"
#include "fs/base/io.h"
#include "fs/base/process.h"
#include "snapd/sandbox/view.h"

#include <fcntl.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/socket.h>

/* The child's side of each descriptor. */
struct child_fds {
    int fds[FD_FIRST_FILE + GENERATED_FILES];
};

static void close_child_fds(struct child_fds *child)
{
    child->fds[STDOUT_FILENO] = -1; /* the same as its standard error */
    for (size_t i = 0; i < COUNT_OF(child->fds); i++)
        close_fd(&child->fds[i]);
}

static int memory_file(const struct buf *content, int *out)
{
    *out = memfd_create("snapfs", MFD_CLOEXEC);
    return *out < 0 ? last_error() : pwrite_all(*out, content->data, content->length, 0);
}

static int make_pipe(int *reader, int *writer)
{
    int ends[2];
    if (pipe2(ends, O_CLOEXEC) < 0)
        return last_error();
    *reader = ends[0];
    *writer = ends[1];
    return 0;
}

static int connect_streams(struct sandbox *sandbox, int *child)
{
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) < 0)
        return last_error();
    sandbox->control = ends[0];
    child[FD_CONTROL] = ends[1];
    TRY(make_pipe(&child[FD_INPUT], &sandbox->input));
    TRY(make_pipe(&sandbox->output, &child[FD_OUTPUT]));
    TRY(make_pipe(&sandbox->errors, &child[FD_ERRORS]));
    TRY(make_pipe(&sandbox->complaints, &child[STDERR_FILENO]));
    child[STDOUT_FILENO] = child[STDERR_FILENO];
    return fcntl(sandbox->input, F_SETFL, O_NONBLOCK) < 0 ? last_error() : 0;
}

static int add_strings(struct buf *bytes, char *const *strings)
{
    for (; *strings; strings++)
        TRY(buf_add(bytes, *strings, strlen(*strings) + 1));
    return 0;
}

static int write_orders(const struct sandbox_spec *spec, int *fd)
{
    struct orders orders = {.timeout = spec->timeout};
    while (spec->argv[orders.argument_count])
        orders.argument_count++;
    AUTO_BUF struct buf bytes = {0};
    TRY(buf_add(&bytes, &orders, sizeof(orders)));
    TRY(buf_add(&bytes, spec->directory, strlen(spec->directory) + 1));
    TRY(add_strings(&bytes, spec->argv));
    TRY(add_strings(&bytes, spec->env));
    return memory_file(&bytes, fd);
}

static int open_init(int *fd, struct error *error)
{
    AUTO_BUF struct buf path = {0};
    if (process_find_companion("snapfs-init", LIBEXEC_DIRECTORY, &path) < 0 ||
        (*fd = open(path.data, O_PATH | O_CLOEXEC)) < 0)
        return FAIL_HINT(error, -ENOTSUP, "install snapfs again",
                         "snapfs-init is neither beside snapfsd nor in " LIBEXEC_DIRECTORY);
    return 0;
}

static int build_command(const struct sandbox_spec *spec, struct buf *argv, int *child)
{
    struct buf files[GENERATED_FILES] = {0};
    int r = strings_add(argv, "bwrap") ?: view_describe(spec, argv, files);
    for (int i = 0; i < GENERATED_FILES; i++) {
        r = r ?: memory_file(&files[i], &child[FD_FIRST_FILE + i]);
        buf_free(&files[i]);
    }
    return r ?: strings_printf(argv, "/proc/self/fd/%d", FD_INIT);
}

int sandbox_start(const struct sandbox_spec *spec, struct sandbox *out, struct error *error)
{
    AUTO(sandbox_release) struct sandbox sandbox = {-1, -1, -1, -1, -1, -1};
    AUTO(close_child_fds) struct child_fds child;
    memset(&child, -1, sizeof(child));
    AUTO_STRINGS struct buf argv = {0};
    TRY(open_init(&child.fds[FD_INIT], error));
    int r = connect_streams(&sandbox, child.fds) ?: write_orders(spec, &child.fds[FD_ORDERS]) ?: build_command(spec, &argv, child.fds);
    r = r
            ?: process_start(&(struct process_spec){strings_array(&argv), (char *[]){NULL},
                                                    child.fds, COUNT_OF(child.fds)},
                             &sandbox.pid);
    if (r == -ENOENT)
        return FAIL_HINT(error, -ENOTSUP, "install the package bubblewrap",
                         "cannot start a sandbox: bwrap is not on PATH");
    if (r < 0)
        return FAIL_ERRNO(error, r, "cannot start a sandbox");
    *out = sandbox;
    memset(&sandbox, -1, sizeof(sandbox));
    return 0;
}

void sandbox_signal(const struct sandbox *sandbox, int signal)
{
    send(sandbox->control, &signal, sizeof(signal), MSG_NOSIGNAL | MSG_DONTWAIT);
}

void sandbox_kill(const struct sandbox *sandbox)
{
    shutdown(sandbox->control, SHUT_WR);
}

static bool apparmor_restricts_namespaces(void)
{
    AUTO_BUF struct buf value = {0};
    return read_file(AT_FDCWD, "/proc/sys/kernel/apparmor_restrict_unprivileged_userns", &value) ==
               0 &&
           *buf_text(&value) == '1';
}

static int explain(const char *complaint, struct error *error)
{
    error_format(error, 0, "cannot start a sandbox: %.*s", (int)strcspn(complaint, "\n"),
                 complaint);
    bool about_namespaces = strstr(complaint, "namespace") || strstr(complaint, "uid map") ||
                            strstr(complaint, "RTM_NEW");
    if (about_namespaces && apparmor_restricts_namespaces())
        error_hint(error,
                   "AppArmor forbids user namespaces: give bwrap a profile that allows userns, or "
                   "as root run: sysctl kernel.apparmor_restrict_unprivileged_userns=0");
    else if (about_namespaces)
        error_hint(error, "user namespaces are needed: as root run: sysctl "
                          "user.max_user_namespaces=10000 kernel.unprivileged_userns_clone=1; a "
                          "container needs --security-opt seccomp=unconfined");
    else if (strstr(complaint, "mount proc"))
        error_hint(error,
                   "/proc is masked here: a container needs --security-opt systempaths=unconfined");
    return -ENOTSUP;
}

int sandbox_wait(const struct sandbox *sandbox, struct outcome *out, struct error *error)
{
    AUTO_BUF struct buf complaint = {0};
    read_rest(sandbox->complaints, &complaint);
    process_wait(sandbox->pid);
    /* If init exited with a signal of ours unread, the first call reports just that. */
    ssize_t n = recv(sandbox->control, out, sizeof(*out), MSG_DONTWAIT);
    if (n < 0 && errno == ECONNRESET)
        n = recv(sandbox->control, out, sizeof(*out), MSG_DONTWAIT);
    if (n != sizeof(*out) && complaint.length)
        return explain(buf_text(&complaint), error);
    if (n != sizeof(*out))
        *out = (struct outcome){ENDED_LOST, 0};
    if (out->ending == ENDED_NO_DIRECTORY)
        return FAIL_ERRNO(error, -out->code, "cannot enter the run's working directory");
    return 0;
}

void sandbox_release(struct sandbox *sandbox)
{
    close_fd(&sandbox->input);
    close_fd(&sandbox->output);
    close_fd(&sandbox->errors);
    close_fd(&sandbox->control);
    close_fd(&sandbox->complaints);
}

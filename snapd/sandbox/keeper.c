#include "snapd/sandbox/keeper.h"

#include "config.h"
#include "fs/base/channel.h"
#include "fs/base/directory.h"
#include "fs/base/io.h"
#include "fs/base/lock.h"
#include "fs/base/phrase.h"
#include "fs/base/process.h"
#include "fs/fuse/mount.h"

#include <fcntl.h>
#include <poll.h>
#include <stdatomic.h>
#include <string.h>

struct keeper {
    atomic_uint references;
    pid_t pid;
    int socket;
    int error_output; /* lock; until it is known to be ready */
    bool host_network;

    struct mutex lock; /* pairs each request with its reply */
};

static bool apparmor_restricts_namespaces(void)
{
    AUTO_BUF struct buf value = {0};
    read_file(AT_FDCWD, "/proc/sys/kernel/apparmor_restrict_unprivileged_userns", &value);
    return *buf_text(&value) == '1';
}

static const char *hint_for(const char *error_line)
{
    if (strstr(error_line, CONTROL_MISMATCH))
        return "run snapfs daemon stop, and the next command starts the new one";
    if (strstr(error_line, BUBBLEWRAP_PROFILE))
        return BUBBLEWRAP_CURE;
    if (strstr(error_line, "find bwrap"))
        return "install the package bubblewrap";
    if (strstr(error_line, "Read-only file system"))
        return "the origin is in a directory that runs see read-only, so it must exist on the "
               "host: create it again";
    if (strstr(error_line, "Resource temporarily unavailable"))
        return "there are too many processes: stop some, or raise --pids";
    if (strstr(error_line, "mount proc"))
        return "/proc is masked here: a container needs --security-opt systempaths=unconfined";
    if (!strstr(error_line, "namespace") && !strstr(error_line, "uid map"))
        return "";
    if (apparmor_restricts_namespaces())
        return "AppArmor forbids user namespaces: after meson install, as root run: "
               "cp " PROFILE_DIRECTORY
               "/snapfs.apparmor /etc/apparmor.d/snapfs && apparmor_parser -r "
               "/etc/apparmor.d/snapfs";
    return "user namespaces are needed: as root run: sysctl user.max_user_namespaces=10000 "
           "kernel.unprivileged_userns_clone=1; a container needs --security-opt "
           "seccomp=unconfined";
}

int keeper_explain(int error_output, struct error *error)
{
    char text[2048] = {0};
    if (poll(&(struct pollfd){error_output, POLLIN, 0}, 1, 0) <= 0 ||
        read(error_output, text, sizeof(text) - 1) <= 0)
        return FAIL(error, -EIO, "the sandbox was killed as it started");
    text[strcspn(text, "\n")] = '\0';
    return FAIL_HINT(error, -ENOTSUP, hint_for(text), "cannot start a sandbox: %s", text);
}

int keeper_find_program(struct buf *out, struct error *error)
{
    return process_find_companion("snapfs-init", LIBEXEC_DIRECTORY, out) < 0
               ? FAIL_HINT(error, -ENOTSUP, "install snapfs again",
                           "snapfs-init is neither beside snapfsd nor in " LIBEXEC_DIRECTORY)
               : 0;
}

static int spawn(struct keeper *keeper, const struct keeper_spec *spec, struct error *error)
{
    AUTO_BUF struct buf program = {0}, path = {0}, directory = {0};
    int namespace = spec->writable ? mount_namespace(spec->writable) : -1;
    TRY(keeper_find_program(&program, error));
    TRY(buf_printf(&directory, "%s/sandbox", spec->store));
    AUTO_CLOSE int theirs = -1, writer = -1;
    TRY(buf_printf(&path, "PATH=%s", getenv("PATH") ?: "/usr/bin:/bin"));
    int r = make_directories(directory.data, 0700) ?: make_packet_pair(&keeper->socket, &theirs);
    r = r ?: make_pipe(&keeper->error_output, &writer);
    struct phrase first_pid = phrase("%u", spec->first_pid);
    char *argv[] = {program.data,
                    "keep",
                    CONTROL_VERSION,
                    directory.data,
                    (char *)(spec->writable ? mount_path(spec->writable) : ""),
                    spec->host_network ? "host" : "none",
                    first_pid.text,
                    namespace < 0 ? "user" : "users",
                    NULL};
    int fds[] = {-1, writer, writer, [FD_DAEMON] = theirs, [FD_MOUNT_NAMESPACE] = namespace};
    r = r
            ?: process_start(&(struct process_spec){argv, (char *[]){path.data, NULL}, fds,
                                                    (int)COUNT_OF(fds) - (namespace < 0)},
                             &keeper->pid);
    return r < 0 ? FAIL_ERRNO(error, r, "cannot start a sandbox") : 0;
}

int keeper_start(const struct keeper_spec *spec, struct keeper **out, struct error *error)
{
    AUTO(keeper_releasep) struct keeper *keeper = malloc(sizeof(*keeper));
    if (!keeper)
        return -ENOMEM;
    *keeper = (struct keeper){
        .references = 1, .socket = -1, .error_output = -1, .host_network = spec->host_network};
    TRY(spawn(keeper, spec, error));
    *out = STEAL(keeper);
    return 0;
}

int keeper_await(struct keeper *keeper, struct error *error)
{
    GUARD(&keeper->lock);
    AUTO_CLOSE int error_output = steal_fd(&keeper->error_output);
    return error_output < 0 || read_full(keeper->socket, &(int){0}, sizeof(int)) == sizeof(int)
               ? 0
               : keeper_explain(error_output, error);
}

struct keeper *keeper_hold(struct keeper *keeper)
{
    keeper->references++;
    return keeper;
}

void keeper_release(struct keeper *keeper)
{
    if (!keeper || --keeper->references)
        return;
    close_fd(&keeper->socket);
    close_fd(&keeper->error_output);
    if (keeper->pid)
        process_wait(keeper->pid);
    free(keeper);
}

bool keeper_suits(const struct keeper *keeper, bool host_network)
{
    return keeper->host_network == host_network &&
           poll(&(struct pollfd){keeper->socket, 0, 0}, 1, 0) == 0;
}

int keeper_launch(struct keeper *keeper, const struct keeper_request *request, const int *fds,
                  size_t count)
{
    return send_with_fds(keeper->socket, request, sizeof(*request), fds, count);
}

static int ask_for_fd(struct keeper *keeper, struct keeper_request request)
{
    GUARD(&keeper->lock);
    int failure, fd;
    TRY(send_with_fd(keeper->socket, &request, sizeof(request), -1));
    TRY(receive_with_fd(keeper->socket, &failure, sizeof(failure), 0, &fd));
    return fd >= 0 ? fd : -(failure ?: EMFILE);
}

int keeper_socket(struct keeper *keeper, int family, int type, int protocol)
{
    return ask_for_fd(
        keeper, (struct keeper_request){
                    .kind = KEEPER_SOCKET, .family = family, .type = type, .protocol = protocol});
}

int keeper_shared_directory(struct keeper *keeper)
{
    return ask_for_fd(keeper, (struct keeper_request){.kind = KEEPER_DIRECTORY});
}

int keeper_icmp_socket(struct keeper *keeper)
{
    return ask_for_fd(keeper, (struct keeper_request){.kind = KEEPER_ICMP_SOCKET});
}

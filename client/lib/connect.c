/* Finding a store's daemon, and starting it on first use. */
#include "client/lib/client.h"
#include "config.h"
#include "fs/base/clock.h"
#include "fs/base/directory.h"
#include "fs/base/process.h"

#include <fcntl.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/wait.h>

#define PATIENCE (30 * SECOND) /* with a daemon that is still starting or stopping */

/* Gives a socket, or -ECONNREFUSED if no daemon listens. */
static int try_connect(const char *store, struct error *error)
{
    AUTO_CLOSE int directory = open(store, O_PATH | O_DIRECTORY | O_CLOEXEC);
    AUTO_CLOSE int fd = directory < 0 ? -1 : socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
    struct sockaddr_un address = wire_address(directory);
    if (fd < 0 || connect(fd, (struct sockaddr *)&address, sizeof(address)) < 0) {
        if (errno == ENOENT || errno == ECONNREFUSED)
            return FAIL(error, -ECONNREFUSED, "no daemon is running for the store in %s", store);
        int r = FAIL_ERRNO(error, last_error(), "cannot reach the store in %s", store);
        error_hint(error, "point SNAPFS_HOME at a directory of your own");
        return r;
    }
    /* Requests carry the caller's environment, which another user's listener must not get. */
    struct ucred peer;
    if (getsockopt(fd, SOL_SOCKET, SO_PEERCRED, &peer, &(socklen_t){sizeof(peer)}) < 0 ||
        peer.uid != geteuid())
        return FAIL_HINT(error, -EACCES, "point SNAPFS_HOME at a directory of your own",
                         "the store in %s belongs to another user", store);
    return steal_fd(&fd);
}

/* The daemon outlives its first caller, and should not keep that caller's secrets. */
static int daemon_environment(struct buf *env)
{
    static const char *const kept[] = {"PATH=", "LD_",
                                       "ASAN_OPTIONS=", "UBSAN_OPTIONS=", "TSAN_OPTIONS="};
    for (char **variable = environ; *variable; variable++)
        for (size_t i = 0; i < COUNT_OF(kept); i++)
            if (strncmp(*variable, kept[i], strlen(kept[i])) == 0)
                TRY(strings_add(env, *variable));
    return 0;
}

static int find_daemon(struct buf *path)
{
#ifdef SHARED_LIBRARY /* what lies beside somebody else's program is not ours to run */
    TRY(buf_printf(path, BIN_DIRECTORY "/snapfsd"));
    return access(path->data, X_OK) == 0 ? 0 : last_error();
#else
    return process_find_companion("snapfsd", BIN_DIRECTORY, path);
#endif
}

/* Gives -EAGAIN if another daemon holds the store. */
static int start_daemon(const char *store, struct error *error)
{
    int r = make_directories(store, 0700);
    AUTO_FREE char *absolute = r < 0 ? NULL : realpath(store, NULL);
    if (!absolute) {
        r = FAIL_ERRNO(error, r ?: last_error(), "cannot make the store in %s", store);
        error_hint(error, "point SNAPFS_HOME at a directory of your own");
        return r;
    }
    AUTO_BUF struct buf program = {0}, complaint = {0};
    if (find_daemon(&program) < 0)
        return FAIL_HINT(error, -ENOTSUP, "install snapfs again",
                         "snapfsd is missing from " BIN_DIRECTORY);
    AUTO_STRINGS struct buf env = {0};
    TRY(daemon_environment(&env));
    int status =
        process_run((char *[]){program.data, absolute, NULL}, strings_array(&env), -1, &complaint);
    if (status == 0 || status == -ECHILD) /* the latter where the caller ignores SIGCHLD */
        return complaint.length ? FAIL(error, -ENOTSUP, "%s", complaint.data) : 0;
    if (status < 0)
        return FAIL_ERRNO(error, status, "cannot start %s", program.data);
    if (WIFEXITED(status) && WEXITSTATUS(status) == DAEMON_EXIT_LOCKED)
        return FAIL_HINT(error, -EAGAIN, "end its snapfsd process",
                         "the daemon that holds %s does not answer", store);
    return FAIL(error, -ENOTSUP, "%s",
                complaint.length ? complaint.data : "the daemon died as it started");
}

static int reach(const char *store, unsigned flags, struct error *error)
{
    int64_t deadline = clock_steady() + PATIENCE;
    for (int64_t pause = MILLISECOND;; pause += pause < 50 * MILLISECOND ? pause : 0) {
        int fd = try_connect(store, error);
        if (fd != -ECONNREFUSED || (flags & SNAPFS_NO_START))
            return fd;
        int r = start_daemon(store, error);
        if ((r < 0 && r != -EAGAIN) || clock_steady() > deadline)
            return r ?: -ECONNREFUSED;
        if (r == -EAGAIN)
            clock_sleep(pause);
    }
}

static int open_client(const char *store, unsigned flags, snapfs **out, struct error *error)
{
    if (flags & ~(unsigned)(SNAPFS_NO_START | SNAPFS_SEND_CONTEXT))
        return FAIL(error, -EINVAL, "libsnapfs " SNAPFS_VERSION " does not know the flags %#x",
                    flags);
    AUTO_BUF struct buf path = {0};
    TRY(store ? buf_printf(&path, "%s", store) : wire_default_store(&path, error));
    AUTO_CLOSE int fd = reach(path.data, flags, error);
    TRY(fd);
    if (!(*out = malloc(sizeof(**out))))
        return -ENOMEM;
    **out = (struct snapfs){steal_fd(&fd), STEAL(path.data), flags};
    return 0;
}

int client_reconnect(snapfs *client, struct error *error)
{
    close_fd(&client->socket);
    int fd = reach(client->store, client->flags, error);
    TRY(fd);
    client->socket = fd;
    *error = (struct error){0};
    return 0;
}

int client_report(int result, const struct error *error, char **out)
{
    if (!out)
        return result;
    AUTO_JSON json_t *object = wire_error(result, error);
    AUTO_BUF struct buf text = {0};
    *out = json_encode(object, &text) == 0 ? STEAL(text.data) : NULL;
    return result;
}

int snapfs_connect(const char *store, unsigned flags, snapfs **out, char **problem)
{
    struct error error = {0};
    *out = NULL;
    if (problem)
        *problem = NULL;
    int r = open_client(store, flags, out, &error);
    return r < 0 ? client_report(r, &error, problem) : 0;
}

void snapfs_close(snapfs *client)
{
    if (!client)
        return;
    close_fd(&client->socket);
    free(client->store);
    free(client);
}

const char *snapfs_version(void)
{
    return SNAPFS_VERSION;
}

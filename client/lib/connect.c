/* Finding a store's daemon, and starting it on first use. */
#include "client/lib/client.h"
#include "config.h"
#include "fs/base/clock.h"
#include "fs/base/directory.h"
#include "fs/base/process.h"

#include <string.h>
#include <sys/socket.h>
#include <sys/wait.h>

/* Returns -ECONNREFUSED if no daemon listens, and -EAGAIN if it takes no connection for now. */
static int try_connect(snapfs *client, struct error *error)
{
    const char *store = client->store;
    AUTO_CLOSE int fd = wire_connect(store);
    if (fd == -ENOENT || fd == -ECONNREFUSED)
        return FAIL(error, -ECONNREFUSED, "no daemon is running for the store in %s", store);
    if (fd == -EAGAIN)
        return fd;
    if (fd < 0) {
        int r = FAIL_ERRNO(error, fd, "cannot reach the store in %s", store);
        error_hint(error, "point SNAPFS_HOME at a directory of your own");
        return r;
    }
    /* Requests carry the caller's environment, which another user's listener must not get. */
    struct ucred peer;
    if (getsockopt(fd, SOL_SOCKET, SO_PEERCRED, &peer, &(socklen_t){sizeof(peer)}) < 0 ||
        peer.uid != geteuid())
        return FAIL_HINT(error, -EACCES, "point SNAPFS_HOME at a directory of your own",
                         "the store in %s belongs to another user", store);
    client->socket = steal_fd(&fd);
    client->daemon = peer.pid;
    return 0;
}

/* The daemon outlives its first caller, and should not keep that caller's secrets. */
static int daemon_environment(struct strings *env)
{
    static const char *const kept[] = {
        "PATH=", "LD_", "XDG_RUNTIME_DIR=", "ASAN_OPTIONS=", "UBSAN_OPTIONS=", "TSAN_OPTIONS="};
    for (char **variable = environ; *variable; variable++)
        for (size_t i = 0; i < COUNT_OF(kept); i++)
            if (starts_with(*variable, kept[i]))
                TRY(strings_add(env, *variable));
    return 0;
}

static int find_daemon(struct buf *path)
{
#ifdef SHARED_LIBRARY /* a program next to somebody else's is not safe to run */
    TRY(buf_printf(path, BIN_DIRECTORY "/snapfsd"));
    return access(path->data, X_OK) == 0 ? 0 : last_error();
#else
    return process_find_companion("snapfsd", BIN_DIRECTORY, path);
#endif
}

/* Returns -EAGAIN if another daemon holds the store. */
static int start_daemon(const char *store, struct error *error)
{
    int r = make_directories(store, 0700);
    AUTO_FREE char *absolute = r < 0 ? NULL : realpath(store, NULL);
    if (!absolute) {
        r = FAIL_ERRNO(error, r ?: last_error(), "cannot create the store in %s", store);
        error_hint(error, "point SNAPFS_HOME at a directory of your own");
        return r;
    }
    AUTO_BUF struct buf program = {0}, complaint = {0};
    if (find_daemon(&program) < 0)
        return FAIL_HINT(error, -ENOTSUP, "install snapfs again",
                         "snapfsd is missing from " BIN_DIRECTORY);
    AUTO_STRINGS struct strings env = {0};
    TRY(daemon_environment(&env));
    int status =
        process_run((char *[]){program.data, absolute, NULL}, strings_array(&env), -1, &complaint);
    if (status == 0 || status == -ECHILD) /* the latter where the caller ignores SIGCHLD */
        return complaint.length ? FAIL(error, -ENOTSUP, "%s", complaint.data) : 0;
    if (status < 0)
        return FAIL_ERRNO(error, status, "cannot start %s", program.data);
    if (WIFEXITED(status) && WEXITSTATUS(status) == DAEMON_EXIT_LOCKED)
        return -EAGAIN;
    if (WIFEXITED(status) && WEXITSTATUS(status) == DAEMON_EXIT_SILENT)
        return FAIL(error, -ETIMEDOUT, "%s", buf_text(&complaint));
    return FAIL(error, -ENOTSUP, "%s",
                complaint.length ? complaint.data : "the daemon died as it started");
}

/* Returns -EAGAIN if it is worth trying again. */
static int connect_or_start(snapfs *client, struct error *error)
{
    int r = try_connect(client, error);
    if (r != -ECONNREFUSED || (client->flags & SNAPFS_NO_START))
        return r;
    TRY(start_daemon(client->store, error));
    r = try_connect(client, error);
    return r == -ECONNREFUSED ? -EAGAIN : r;
}

/* A daemon that holds the store but does not listen is starting, exiting or stopped. */
int client_reconnect(snapfs *client, struct error *error)
{
    close_fd(&client->socket);
    int64_t waited = 0;
    for (int attempt = 0; waited < HEARTBEAT_TIMEOUT; attempt++) {
        int64_t started = clock_steady();
        client_pause(attempt);
        struct error problem = {0};
        int r = connect_or_start(client, &problem);
        if (r != -EAGAIN) {
            *error = r < 0 ? problem : (struct error){0};
            return r;
        }
        waited += heartbeat_time_since(started);
    }
    return heartbeat_explain(client->store, 0, error);
}

void client_pause(int attempt)
{
    if (attempt)
        clock_sleep(MILLISECOND << (attempt < 7 ? attempt - 1 : 6));
}

static int open_client(const char *store, unsigned flags, snapfs **out, struct error *error)
{
    if (flags & ~(unsigned)(SNAPFS_NO_START | SNAPFS_SEND_CONTEXT))
        return FAIL(error, -EINVAL, "libsnapfs " SNAPFS_VERSION " does not know the flags %#x",
                    flags);
    AUTO_BUF struct buf path = {0};
    TRY(store ? buf_printf(&path, "%s", store) : wire_default_store(&path, error));
    snapfs *client = malloc(sizeof(*client));
    if (!client)
        return -ENOMEM;
    *client = (struct snapfs){.socket = -1, .store = STEAL(path.data), .flags = flags};
    int r = client_reconnect(client, error);
    if (r < 0)
        snapfs_close(client);
    else
        *out = client;
    return r;
}

int client_adopt(int *socket, const char *store, snapfs **out)
{
    AUTO_FREE char *path = strdup(store);
    if (!path || !(*out = malloc(sizeof(**out))))
        return -ENOMEM;
    **out =
        (struct snapfs){.socket = steal_fd(socket), .store = STEAL(path), .flags = SNAPFS_NO_START};
    return 0;
}

/* The code "timeout" is that of a run's --timeout. */
json_t *client_error(int result, const struct error *error)
{
    return wire_error(result == -ETIMEDOUT ? -ECONNRESET : result, error);
}

int client_report(int result, const struct error *error, char **out)
{
    if (!out)
        return result;
    AUTO_JSON json_t *object = client_error(result, error);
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

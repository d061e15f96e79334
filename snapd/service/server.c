#include "snapd/service/server.h"

#include "config.h"
#include "fs/base/clock.h"
#include "fs/base/log.h"
#include "snapd/history/workspace.h"
#include "snapd/service/call.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/socket.h>
#include <sys/stat.h>

#define LAST_WORDS (3 * SECOND) /* for clients to read their results at a shutdown */
#define REQUEST_MAX (8 * MIB)   /* more than exec() takes; parsed, it grows many times over */
enum {
    WATCH_INTERVAL_MS = 2000
};

struct server {
    struct history *history;
    int listener;
    bool supervised;
    atomic_bool retiring; /* set under the lock; no request is served from then on */
    pthread_mutex_t lock;
    pthread_cond_t emptied;
    struct table connections; /* lock */
};

struct connection {
    struct table_link link;
    struct server *server;
    int socket;
};

static int check_unused(struct workspace *workspace, void *context)
{
    (void)context;
    return workspace->runs || (workspace->pinned && workspace->mount) ? -EBUSY : 0;
}

/* Stops taking clients, unless somebody besides the one who asks would notice. */
static void retire_if_idle(struct server *server)
{
    GUARD(&server->lock);
    if (server->connections.count > 1 ||
        workspaces_each_open(server->history, check_unused, NULL) < 0 ||
        engine_lacks_room(server->history->engine))
        return;
    server->retiring = true;
    shutdown(server->listener, SHUT_RD); /* which wakes server_run() */
}

static int meet_newer_client(const struct connection *connection, const json_t *request)
{
    struct server *server = connection->server;
    if (json_flag(request, "may_replace") && !server->supervised)
        retire_if_idle(server);
    if (server->retiring)
        return 0;
    const char *cure = server->supervised ? "restart its service"
                                          : "\"snapfs daemon stop\" makes way for a new one";
    return wire_send_message(connection->socket, json_pack("{s:s++}", "notice",
                                                           "the daemon (" SNAPFS_VERSION
                                                           ") is older than this client; ",
                                                           cure, ", and ends its runs"));
}

static int answer(const struct connection *connection, json_t *request)
{
    struct server *server = connection->server;
    if (strverscmp(json_text(request, "client_version") ?: "", SNAPFS_VERSION) > 0)
        TRY(meet_newer_client(connection, request));
    if (!server->retiring)
        return dispatch(server->history, connection->socket, request);
    AUTO_JSON json_t *refusal =
        wire_error(-ECONNRESET, &(struct error){"the daemon is making way for a newer one",
                                                "nothing was done; ask again"});
    TRY(json_put(refusal, "retiring", json_true()));
    return wire_send_message(connection->socket, STEAL(refusal)) ?: -ECONNRESET;
}

/* Input or a signal may arrive just after its run has ended, and is dropped. */
static int serve_frame(const struct connection *connection)
{
    AUTO_BUF struct buf payload = {0};
    int channel = wire_receive(connection->socket, &payload);
    if (channel != CHANNEL_MESSAGE)
        return channel < 0 ? channel : 0;
    if (payload.length > REQUEST_MAX)
        return -EPROTO;
    AUTO_JSON json_t *request = NULL;
    TRY(json_decode(payload.data, payload.length, &request));
    return json_object_get(request, "signal") && !json_object_get(request, "verb")
               ? 0
               : answer(connection, request);
}

static void end_connection(struct connection *connection)
{
    struct server *server = connection->server;
    GUARD(&server->lock);
    table_remove(&server->connections, &connection->link);
    close(connection->socket);
    free(connection);
    pthread_cond_signal(&server->emptied);
}

static void *serve(void *argument)
{
    struct connection *connection = argument;
    int r;
    while ((r = serve_frame(connection)) == 0)
        continue;
    if (r == -EPROTO)
        wire_send_message(
            connection->socket,
            wire_error(r,
                       &(struct error){.message = "what the client sent is not a snapfs request"}));
    end_connection(connection);
    return NULL;
}

static int admit(struct server *server)
{
    AUTO_CLOSE int socket = accept4(server->listener, NULL, NULL, SOCK_CLOEXEC);
    struct ucred peer;
    if (socket < 0 ||
        getsockopt(socket, SOL_SOCKET, SO_PEERCRED, &peer, &(socklen_t){sizeof(peer)}) < 0)
        return last_error();
    if (peer.uid != geteuid())
        return 0;
    struct connection *connection = malloc(sizeof(*connection));
    if (!connection)
        return -ENOMEM;
    *connection = (struct connection){.server = server, .socket = steal_fd(&socket)};
    pthread_mutex_lock(&server->lock);
    table_insert(&server->connections, &connection->link, (uint64_t)connection->socket);
    pthread_mutex_unlock(&server->lock);

    int r = thread_start_detached(serve, connection);
    if (r < 0)
        end_connection(connection);
    return r;
}

int server_listen(int store_directory)
{
    struct sockaddr_un address = wire_address(store_directory);
    unlinkat(store_directory, SOCKET_NAME, 0);
    AUTO_CLOSE int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    if (fd < 0 || bind(fd, (struct sockaddr *)&address, sizeof(address)) < 0 ||
        listen(fd, SOMAXCONN) < 0)
        return last_error();
    return steal_fd(&fd);
}

/* Needs the lock. */
static void await_last_words(struct server *server)
{
    struct timespec deadline = clock_timespec(clock_steady() + LAST_WORDS);
    while (server->connections.count &&
           pthread_cond_clockwait(&server->emptied, &server->lock, CLOCK_MONOTONIC, &deadline) == 0)
        continue;
}

/* Clients that had connected by then are told to ask again, and not just cut off. */
static void see_off_latecomers(struct server *server)
{
    LOG_EVENT("retiring", "version", SNAPFS_VERSION);
    while (admit(server) == 0)
        continue;
    GUARD(&server->lock);
    await_last_words(server);
}

/* A request that hears no more from its client ends, as if the client had gone. */
static void dismiss_all(struct server *server)
{
    GUARD(&server->lock);
    for (int how = SHUT_RD; server->connections.count; how = SHUT_RDWR) {
        TABLE_EACH (link, &server->connections)
            shutdown(((struct connection *)link)->socket, how);
        await_last_words(server);
    }
    table_clear(&server->connections, NULL);
}

static void close_listener(struct server *server)
{
    GUARD(&server->lock);
    close_fd(&server->listener);
}

void server_run(struct history *history, int store_directory, int listener, int signals,
                bool supervised)
{
    struct server server = {.history = history,
                            .listener = listener,
                            .supervised = supervised,
                            .lock = PTHREAD_MUTEX_INITIALIZER,
                            .emptied = PTHREAD_COND_INITIALIZER};
    for (;;) {
        struct pollfd waits[] = {{listener, POLLIN, 0}, {signals, POLLIN, 0}};
        int ready = poll(waits, COUNT_OF(waits), WATCH_INTERVAL_MS);
        /* With its socket deleted, nobody could ever ask this daemon to stop. */
        if (waits[1].revents || server.retiring ||
            (ready == 0 && faccessat(store_directory, SOCKET_NAME, F_OK, 0) < 0 && errno == ENOENT))
            break;
        int r = waits[0].revents ? admit(&server) : 0;
        if (r < 0 && r != -EAGAIN) {
            log_line("cannot take a client: %s", error_text(r));
            clock_sleep(100 * MILLISECOND);
        }
    }
    if (server.retiring)
        see_off_latecomers(&server);
    unlinkat(store_directory, SOCKET_NAME, 0);
    close_listener(&server);
    history->closing = true;
    dismiss_all(&server);
}

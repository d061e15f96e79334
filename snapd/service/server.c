#include "snapd/service/server.h"

#include "config.h"
#include "fs/base/clock.h"
#include "fs/base/lock.h"
#include "fs/base/log.h"
#include "snapd/service/call.h"
#include "snapd/workspace/workspace.h"

#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <sys/socket.h>
#include <sys/stat.h>

#define SHUTDOWN_GRACE (3 * SECOND) /* for clients to read their results at a shutdown */
enum {
    WATCH_INTERVAL_MS = 2000,
    RECHECK_MS = 100
};

struct server {
    int directory, listener;
    int spare; /* the accepting thread's: closed to reject a client when descriptors run out */
    bool supervised;
    pthread_t owner, acceptor;

    struct mutex lock; /* guards all that follows; taken before a workspace's */
    pthread_cond_t changed;
    enum phase {
        STARTING,
        SERVING,
        STOPPING, /* no request is begun from here on */
        CLOSED,
    } phase;
    struct daemon *daemon; /* from SERVING on */
    struct table connections;
    size_t busy; /* how many of them */
};

struct connection {
    struct table_link link;
    struct server *server;
    int socket;
    bool busy;        /* the server's lock; it is carrying out a request */
    pthread_t thread; /* the same, and only while it is busy */
};

static void enter_phase(struct server *server, enum phase phase)
{
    GUARD(&server->lock);
    server->phase = phase;
    pthread_cond_broadcast(&server->changed);
}

static int check_unused(struct workspace *workspace, void *context)
{
    (void)context;
    return workspace->runs || (workspace->pinned && workspace->mount) ? -EBUSY : 0;
}

/* Begins to stop if nobody but the asking client is using the daemon. Returns whether it has. */
static bool stop_if_idle(struct server *server)
{
    GUARD(&server->lock);
    if (server->connections.count > 1 ||
        workspaces_each_open(server->daemon, check_unused, NULL) < 0 ||
        engine_lacks_room(server->daemon->engine))
        return false;
    LOG_EVENT("retiring", "version", SNAPFS_VERSION);
    server->phase = STOPPING;
    kill(getpid(), SIGTERM); /* which wakes server_run() */
    return true;
}

/* Returns 1 if the daemon stops so that a newer one can start. */
static int handle_newer_client(const struct connection *connection, const json_t *request)
{
    struct server *server = connection->server;
    if (json_flag(request, "may_replace") && !server->supervised && stop_if_idle(server))
        return 1;
    const char *cure =
        server->supervised ? "restart its service" : "\"snapfs daemon stop\" lets a new one start";
    return wire_send_message(connection->socket, json_pack("{s:s++}", "notice",
                                                           "the daemon (" SNAPFS_VERSION
                                                           ") is older than this client; ",
                                                           cure, ", and stops its runs"));
}

/* Waits while the daemon starts or stops, and returns whether it serves. */
static bool begin_request(struct connection *connection)
{
    struct server *server = connection->server;
    GUARD(&server->lock);
    while (server->phase == STARTING || server->phase == STOPPING)
        pthread_cond_wait(&server->changed, &server->lock.native);
    connection->thread = pthread_self();
    connection->busy = server->phase == SERVING;
    server->busy += connection->busy;
    return connection->busy;
}

static void end_request(struct connection *connection)
{
    struct server *server = connection->server;
    GUARD(&server->lock);
    connection->busy = false;
    if (--server->busy == 0)
        pthread_cond_broadcast(&server->changed);
}

static bool has_hung_up(const struct connection *connection, int wait_ms)
{
    return poll(&(struct pollfd){connection->socket, 0, 0}, 1, wait_ms) > 0;
}

/* Returns 1 if the request is left to the next daemon. A client that timed out may retry it. */
static int dispatch_request(const struct connection *connection, json_t *request)
{
    if (has_hung_up(connection, 0))
        return -ECONNRESET;
    bool is_newer = strverscmp(json_text(request, "client_version") ?: "", SNAPFS_VERSION) > 0;
    int r = is_newer ? handle_newer_client(connection, request) : 0;
    return r ?: dispatch(connection->server->daemon, connection->socket, request);
}

static int answer(struct connection *connection, json_t *request)
{
    while (begin_request(connection)) {
        int r = dispatch_request(connection, request);
        end_request(connection);
        if (r <= 0)
            return r;
    }
    AUTO_JSON json_t *refusal =
        wire_error(-ECONNRESET, &(struct error){.message = "the daemon has stopped",
                                                .hint = "nothing was done; ask again"});
    TRY(json_put(refusal, "retiring", json_true()));
    return wire_send_message(connection->socket, STEAL(refusal)) ?: -ECONNRESET;
}

static int64_t cpu_time_of(pthread_t thread)
{
    clockid_t clock;
    struct timespec used = {0};
    if (pthread_getcpuclockid(thread, &clock) == 0)
        clock_gettime(clock, &used);
    return used.tv_sec * SECOND + used.tv_nsec;
}

/* The CPU time of the threads that a start or a stop waits for, or -1 if none is going on. */
static int64_t transition_cpu_time(struct server *server)
{
    GUARD(&server->lock);
    if (server->phase == SERVING || server->phase == CLOSED)
        return -1;
    int64_t effort = cpu_time_of(server->owner);
    TABLE_EACH (link, &server->connections)
        if (((struct connection *)link)->busy)
            effort += cpu_time_of(((struct connection *)link)->thread);
    return effort;
}

/* A daemon that is stuck in starting or stopping must not answer that it is alive. */
static int answer_ping(const struct connection *connection)
{
    int64_t effort = transition_cpu_time(connection->server);
    while (effort >= 0 && effort == transition_cpu_time(connection->server))
        if (has_hung_up(connection, RECHECK_MS))
            return -ECONNRESET;
    return wire_send(connection->socket, CHANNEL_MESSAGE, PONG, strlen(PONG));
}

static int serve_frame(struct connection *connection)
{
    AUTO_JSON json_t *request = NULL;
    TRY(request_receive(connection->socket, &request));
    if (!json_object_get(request, "verb") && json_flag(request, "ping"))
        return answer_ping(connection);
    return request ? answer(connection, request) : 0;
}

static void end_connection(struct connection *connection)
{
    struct server *server = connection->server;
    GUARD(&server->lock);
    table_remove(&server->connections, &connection->link);
    close(connection->socket);
    free(connection);
    if (server->phase == CLOSED)
        pthread_cond_broadcast(&server->changed);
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

static int start_connection(struct server *server)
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
    mutex_lock(&server->lock);
    table_insert(&server->connections, &connection->link, (uint64_t)connection->socket);
    mutex_unlock(&server->lock);

    int r = thread_start_detached(serve, connection);
    if (r < 0)
        end_connection(connection);
    return r;
}

/* Its request stays unread, so the client retries, and a ping learns that the daemon is alive. */
static void reject_client(struct server *server)
{
    close_fd(&server->spare);
    int socket = accept4(server->listener, NULL, NULL, SOCK_CLOEXEC);
    close_fd(&socket);
    server->spare = fcntl(server->listener, F_DUPFD_CLOEXEC, 0);
}

/* Ends when the listener has been shut down, and the clients that had connected are accepted. */
static void *accept_clients(void *argument)
{
    struct server *server = argument;
    for (int previous = 0;;) {
        struct pollfd wait = {server->listener, POLLIN | POLLRDHUP, 0};
        poll(&wait, 1, -1);
        int r = start_connection(server);
        if (r < 0 && (wait.revents & POLLRDHUP))
            return NULL;
        if (r == -EMFILE || r == -ENFILE)
            reject_client(server);
        if (r < 0 && r != -EAGAIN) {
            if (r != previous)
                log_line("cannot take a client: %s", error_text(r));
            clock_sleep(MILLISECOND);
        }
        previous = r;
    }
}

static int listen_in(int store_directory)
{
    struct sockaddr_un address = wire_address(store_directory);
    unlinkat(store_directory, SOCKET_NAME, 0);
    AUTO_CLOSE int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    if (fd < 0 || bind(fd, (struct sockaddr *)&address, sizeof(address)) < 0 ||
        listen(fd, SOMAXCONN) < 0)
        return last_error();
    return steal_fd(&fd);
}

int server_open(int store_directory, bool supervised, struct server **out)
{
    AUTO_CLOSE int listener = listen_in(store_directory);
    TRY(listener);
    AUTO_CLOSE int spare = fcntl(listener, F_DUPFD_CLOEXEC, 0);
    AUTO_FREE struct server *server = malloc(sizeof(*server));
    if (!server)
        return -ENOMEM;
    *server = (struct server){.directory = store_directory,
                              .listener = listener,
                              .spare = spare,
                              .supervised = supervised,
                              .owner = pthread_self(),
                              .lock.rank = LOCK_SERVER,
                              .changed = PTHREAD_COND_INITIALIZER};
    TRY(-pthread_create(&server->acceptor, NULL, accept_clients, server));
    steal_fd(&listener);
    steal_fd(&spare);
    *out = STEAL(server);
    return 0;
}

/* Needs the lock. Until the end, those that wait for the next daemon are left alone. */
static void shut_connections(struct server *server, int how)
{
    TABLE_EACH (link, &server->connections) {
        const struct connection *connection = (struct connection *)link;
        if (connection->busy || server->phase == CLOSED)
            shutdown(connection->socket, how);
    }
}

/* Waits until `count` is 0. A request ends once its connection is shut down. */
static void end_connections(struct server *server, const size_t *count)
{
    GUARD(&server->lock);
    shut_connections(server, SHUT_RD);
    struct timespec deadline = clock_timespec(clock_steady() + SHUTDOWN_GRACE);
    while (*count && pthread_cond_clockwait(&server->changed, &server->lock.native, CLOCK_MONOTONIC,
                                            &deadline) == 0)
        continue;
    shut_connections(server, SHUT_RDWR);
    while (*count)
        pthread_cond_wait(&server->changed, &server->lock.native);
}

/* With its socket deleted, nobody could ever ask this daemon to stop. */
static bool socket_is_deleted(const struct server *server)
{
    return faccessat(server->directory, SOCKET_NAME, F_OK, 0) < 0 && errno == ENOENT;
}

void server_run(struct server *server, struct daemon *daemon, int signals)
{
    server->daemon = daemon;
    enter_phase(server, SERVING);
    while (poll(&(struct pollfd){signals, POLLIN, 0}, 1, WATCH_INTERVAL_MS) <= 0 &&
           !socket_is_deleted(server))
        continue;
    enter_phase(server, STOPPING);
    daemon->closing = true;
    end_connections(server, &server->busy);
}

void server_close(struct server *server)
{
    unlinkat(server->directory, SOCKET_NAME, 0);
    shutdown(server->listener, SHUT_RD);
    pthread_join(server->acceptor, NULL);
    close_fd(&server->listener);
    close_fd(&server->spare);
    enter_phase(server, CLOSED);
    end_connections(server, &server->connections.count);
    table_clear(&server->connections, NULL);
    free(server);
}

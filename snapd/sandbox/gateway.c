/*
 * A socket stays in the network in which it was made. So the keeper makes those for the run's side,
 * and the daemon serves both sides from outside, with no process inside that a run could tamper
 * with.
 */
#include "snapd/sandbox/gateway.h"

#include "fs/base/clock.h"
#include "fs/base/thread.h"
#include "snapd/init/protocol/identity.h"
#include "snapd/sandbox/environment.h"
#include "snapd/sandbox/relay.h"

#include <poll.h>
#include <stdatomic.h>
#include <string.h>
#include <sys/eventfd.h>

enum {
    MAX_CONNECTIONS = 512, /* at once; more wait in the queue */
    PROXY_PORT = 61000,    /* just above those that the kernel hands out */
};

struct gateway {
    atomic_uint references; /* the owner's, and one for each connection */
    struct strings rules;
    struct listeners listeners;
    int stop;
    pthread_t acceptor;
    bool started;
    struct mutex lock;
    struct keeper *keeper;       /* lock; borrowed, and NULL once closed */
    struct traffic_list traffic; /* lock */
};

struct connection {
    struct gateway *gateway;
    int fd;
    uint16_t target;
};

static void release(struct gateway *gateway)
{
    if (--gateway->references)
        return;
    strings_free(&gateway->rules);
    ARRAY_FREE(&gateway->listeners);
    ARRAY_FREE(&gateway->traffic);
    close_fd(&gateway->stop);
    free(gateway);
}

static void note_traffic(void *context, const struct endpoint *endpoint, enum verdict verdict)
{
    struct gateway *gateway = context;
    GUARD(&gateway->lock);
    ARRAY_EACH (known, &gateway->traffic) {
        if (known->verdict == verdict && known->endpoint.port == endpoint->port &&
            strcmp(known->endpoint.host, endpoint->host) == 0) {
            known->count++;
            return;
        }
    }
    if (gateway->traffic.count < TRAFFIC_MAX)
        ARRAY_PUSH(&gateway->traffic, (struct traffic){*endpoint, verdict, 1});
}

static struct sockaddr_in loopback(uint16_t port)
{
    return (struct sockaddr_in){
        .sin_family = AF_INET, .sin_port = htons(port), .sin_addr.s_addr = htonl(INADDR_LOOPBACK)};
}

static int connect_inside(struct gateway *gateway, const void *address, socklen_t size)
{
    mutex_lock(&gateway->lock);
    AUTO_CLOSE int fd =
        gateway->keeper
            ? keeper_socket(gateway->keeper, ((const struct sockaddr *)address)->sa_family)
            : -ECANCELED;
    mutex_unlock(&gateway->lock);
    TRY(fd);
    return relay_connect(fd, address, size, gateway->stop) ?: steal_fd(&fd);
}

/* A server on "localhost" may have taken either address. */
static void forward_inward(const struct connection *connection)
{
    struct sockaddr_in v4 = loopback(connection->target);
    struct sockaddr_in6 v6 = {
        .sin6_family = AF_INET6, .sin6_port = v4.sin_port, .sin6_addr = IN6ADDR_LOOPBACK_INIT};
    AUTO_CLOSE int server = connect_inside(connection->gateway, &v4, sizeof(v4));
    if (server < 0)
        server = connect_inside(connection->gateway, &v6, sizeof(v6));
    if (server >= 0)
        relay_between(server, connection->fd, connection->gateway->stop);
}

static void *serve(void *argument)
{
    AUTO_FREE struct connection *connection = argument;
    struct gateway *gateway = connection->gateway;
    if (connection->target)
        forward_inward(connection);
    else
        proxy_serve(
            &(struct proxy){strings_array(&gateway->rules), gateway->stop, note_traffic, gateway},
            connection->fd);
    close(connection->fd);
    release(gateway);
    return NULL;
}

static int admit(struct gateway *gateway, const struct listener *listener)
{
    AUTO_FREE struct connection *connection =
        gateway->references > MAX_CONNECTIONS ? NULL : malloc(sizeof(*connection));
    AUTO_CLOSE int fd =
        connection ? accept4(listener->fd, NULL, NULL, SOCK_CLOEXEC | SOCK_NONBLOCK) : -1;
    if (fd < 0)
        return -EAGAIN;
    *connection = (struct connection){gateway, fd, listener->target};
    gateway->references++;
    if (thread_start_detached(serve, connection) < 0) {
        gateway->references--;
        return -EAGAIN;
    }
    connection = NULL;
    steal_fd(&fd);
    return 0;
}

static void *acceptor_main(void *argument)
{
    struct gateway *gateway = argument;
    const struct listener *listeners = gateway->listeners.items;
    size_t count = gateway->listeners.count;
    struct pollfd waits[PUBLISH_MAX + 2] = {{gateway->stop, POLLIN, 0}};
    for (size_t i = 0; i < count; i++)
        waits[i + 1] = (struct pollfd){listeners[i].fd, POLLIN, 0};
    while (poll(waits, count + 1, -1) < 0 || !waits[0].revents)
        for (size_t i = 0; i < count; i++)
            if (waits[i + 1].revents && admit(gateway, &listeners[i]) < 0)
                clock_sleep(10 * MILLISECOND);
    return NULL;
}

/* Takes ownership of `socket`, which may be a negative errno. */
static int add_listener(struct gateway *gateway, int socket, uint16_t port, uint16_t target)
{
    AUTO_CLOSE int fd = socket;
    TRY(fd);
    struct sockaddr_in address = loopback(port);
    setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &(int){1}, sizeof(int));
    if (bind(fd, (struct sockaddr *)&address, sizeof(address)) < 0 || listen(fd, SOMAXCONN) < 0 ||
        getsockname(fd, (struct sockaddr *)&address, &(socklen_t){sizeof(address)}) < 0)
        return last_error();
    TRY(ARRAY_PUSH(&gateway->listeners, (struct listener){fd, ntohs(address.sin_port), target}));
    steal_fd(&fd);
    return 0;
}

static int add_publication(struct gateway *gateway, const char *text, struct error *error)
{
    uint16_t port, target;
    if (gateway->listeners.count == PUBLISH_MAX)
        return FAIL(error, -E2BIG, "a run publishes at most %d ports", PUBLISH_MAX);
    TRY(publication_parse(text, &port, &target));
    int fd = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    int r = add_listener(gateway, fd < 0 ? last_error() : fd, port, target);
    if (r < 0) {
        error_format(error, r, "cannot publish on port %u of the host", port);
        error_hint(error, "name another, or take any free one with --publish 0:%u", target);
    }
    return r == -EADDRINUSE ? -EBUSY : r;
}

/* A run that is alone always has the same port, so its replay has the same environment. */
static int add_proxy(struct gateway *gateway, struct keeper *keeper)
{
    int r = add_listener(gateway, keeper_socket(keeper, AF_INET), PROXY_PORT, 0);
    return r == -EADDRINUSE ? add_listener(gateway, keeper_socket(keeper, AF_INET), 0, 0) : r;
}

DEFINE_CLEANUP(struct gateway, gateway_close)

int gateway_open(struct keeper *keeper, char *const *allow, char *const *publish,
                 struct gateway **out, struct error *error)
{
    AUTO(gateway_closep) struct gateway *gateway = malloc(sizeof(*gateway));
    if (!gateway)
        return -ENOMEM;
    *gateway = (struct gateway){.references = 1, .stop = -1, .keeper = keeper};
    for (; *publish; publish++)
        TRY(add_publication(gateway, *publish, error));
    for (; *allow; allow++)
        TRY(strings_add(&gateway->rules, *allow));
    TRY(gateway->rules.count ? add_proxy(gateway, keeper) : 0);
    if (gateway->listeners.count) {
        gateway->stop = eventfd(0, EFD_CLOEXEC);
        TRY(gateway->stop < 0 ? last_error()
                              : -pthread_create(&gateway->acceptor, NULL, acceptor_main, gateway));
        gateway->started = true;
    }
    *out = STEAL(gateway);
    return 0;
}

/* It waits for no connection, as one may be stuck with a slow name server. */
void gateway_close(struct gateway *gateway)
{
    if (!gateway)
        return;
    if (gateway->started) {
        eventfd_write(gateway->stop, 1);
        pthread_join(gateway->acceptor, NULL);
    }
    ARRAY_EACH (listener, &gateway->listeners)
        close_fd(&listener->fd);
    mutex_lock(&gateway->lock);
    gateway->keeper = NULL;
    mutex_unlock(&gateway->lock);
    release(gateway);
}

/* The run's own loopback is reached directly, unless a rule names it, and so means the host's. */
static int list_direct_hosts(const struct gateway *gateway, struct buf *out)
{
    static const struct endpoint own[] = {
        {HOST_NAME, 0}, {"localhost", 0}, {"127.0.0.1", 0}, {"::1", 0}};
    for (size_t i = 0; i < COUNT_OF(own); i++)
        if (!policy_allows_name(strings_array(&gateway->rules), &own[i]))
            TRY(buf_printf(out, "%s%s", out->length ? "," : "", own[i].host));
    return 0;
}

int gateway_set_environment(const struct gateway *gateway, struct strings *env)
{
    static const char *const names[] = {"http_proxy", "https_proxy", "HTTP_PROXY", "HTTPS_PROXY"};
    const struct listener *proxy = ARRAY_LAST(&gateway->listeners);
    if (!proxy || proxy->target)
        return 0;
    AUTO_BUF struct buf url = {0}, direct = {0};
    TRY(buf_printf(&url, "http://127.0.0.1:%u", proxy->port)
            ?: list_direct_hosts(gateway, &direct));
    for (size_t i = 0; i < COUNT_OF(names); i++)
        TRY(environment_set(env, names[i], url.data));
    return environment_set(env, "no_proxy", buf_text(&direct))
               ?: environment_set(env, "NO_PROXY", buf_text(&direct));
}

const struct listeners *gateway_listeners(const struct gateway *gateway)
{
    return &gateway->listeners;
}

int gateway_traffic(struct gateway *gateway, struct traffic_list *out)
{
    GUARD(&gateway->lock);
    return ARRAY_APPEND(out, gateway->traffic.items, gateway->traffic.count);
}

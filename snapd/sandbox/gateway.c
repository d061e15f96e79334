/*
 * A socket stays in the network in which it was made. So the keeper makes those for the run's side,
 * and the daemon serves both sides from outside, with no process inside that a run could tamper
 * with.
 */
#include "snapd/sandbox/gateway.h"

#include "fs/base/clock.h"
#include "snapd/init/protocol/identity.h"
#include "snapd/sandbox/environment.h"
#include "snapd/sandbox/proxy.h"
#include "snapd/sandbox/redirect.h"
#include "snapd/sandbox/relay.h"
#include "snapd/sandbox/resolver.h"

#include <poll.h>
#include <sys/eventfd.h>

struct gateway {
    struct network *network;
    struct keeper *keeper; /* borrowed */
    struct strings host_variables;
    struct listeners listeners;
    uint16_t proxy_port; /* or 0 */
    bool traps;
    pthread_t acceptor;
    bool started;
};

static int connect_inside(struct network *network, int family, uint16_t port)
{
    union address address = address_loopback(family, port);
    AUTO_CLOSE int fd = network_socket(network, family, SOCK_STREAM, 0);
    TRY(fd);
    return relay_connect(fd, &address, network->stop) ?: steal_fd(&fd);
}

/* A server on "localhost" may have taken either address. */
static void forward_inward(struct network *network, int client, uint16_t port)
{
    AUTO_CLOSE int server = connect_inside(network, AF_INET, port);
    if (server < 0)
        server = connect_inside(network, AF_INET6, port);
    if (server >= 0)
        relay_between(server, client, RELAY_ALL, network->stop);
}

struct connection {
    int fd;
    uint16_t target;
    bool is_api;
};

static void serve(struct network *network, void *job)
{
    const struct connection *connection = job;
    if (connection->target)
        forward_inward(network, connection->fd, connection->target);
    else if (connection->is_api)
        api_relay_serve(network, connection->fd);
    else
        proxy_serve(network, connection->fd);
    close(connection->fd);
}

/* While all threads are taken, connections wait in the listener's queue. */
static int admit(struct network *network, const struct listener *listener)
{
    AUTO_CLOSE int fd = network->references > NETWORK_THREADS_MAX
                            ? -1
                            : accept4(listener->fd, NULL, NULL, SOCK_CLOEXEC | SOCK_NONBLOCK);
    TRY(fd < 0 ? -EAGAIN
               : network_spawn(network, serve,
                               &(struct connection){fd, listener->target, listener->is_api},
                               sizeof(struct connection)));
    steal_fd(&fd);
    return 0;
}

static void *acceptor_main(void *argument)
{
    struct gateway *gateway = argument;
    const struct listener *listeners = gateway->listeners.items;
    size_t count = gateway->listeners.count;
    struct pollfd waits[PUBLISH_MAX + 3] = {{gateway->network->stop, POLLIN, 0}};
    for (size_t i = 0; i < count; i++)
        waits[i + 1] = (struct pollfd){listeners[i].fd, POLLIN, 0};
    while (poll(waits, count + 1, -1) < 0 || !waits[0].revents)
        for (size_t i = 0; i < count; i++)
            if (waits[i + 1].revents && admit(gateway->network, &listeners[i]) < 0)
                clock_sleep(10 * MILLISECOND);
    return NULL;
}

/* Takes ownership of `socket`, which may be a negative errno. */
static int add_listener(struct gateway *gateway, int socket, uint16_t port, uint16_t target)
{
    AUTO_CLOSE int fd = socket;
    TRY(fd);
    union address address = address_loopback(AF_INET, port);
    setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &(int){1}, sizeof(int));
    TRY(address_bind(fd, &address) ?: address_of_socket(fd, &address));
    TRY(listen(fd, SOMAXCONN) < 0 ? last_error() : 0);
    TRY(ARRAY_PUSH(&gateway->listeners,
                   (struct listener){fd, address_port(&address), target, false}));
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
static int listen_for_proxy(struct gateway *gateway)
{
    struct network *network = gateway->network;
    int r = add_listener(gateway, network_socket(network, AF_INET, SOCK_STREAM, 0), PROXY_PORT, 0);
    TRY(r == -EADDRINUSE
            ? add_listener(gateway, network_socket(network, AF_INET, SOCK_STREAM, 0), 0, 0)
            : r);
    gateway->proxy_port = ARRAY_TOP(&gateway->listeners)->port;
    return 0;
}

static int listen_for_api(struct gateway *gateway, const struct gateway_spec *spec,
                          struct error *error)
{
    struct network *network = gateway->network;
    TRY(api_route_copy(spec->api, spec->host_variables, &network->api));
    int r = add_listener(gateway, network_socket(network, AF_INET, SOCK_STREAM, 0), API_PORT, 0);
    if (r == -EADDRINUSE)
        return FAIL_HINT(error, -EBUSY, "give each agent a fork of its own",
                         "another run of this workspace has port %d, for an agent's API", API_PORT);
    TRY(r);
    ARRAY_TOP(&gateway->listeners)->is_api = true;
    return 0;
}

static int open_outward(struct gateway *gateway, const struct gateway_spec *spec,
                        struct error *error)
{
    TRY(strings_add_array(&gateway->network->rules, (const char *const *)spec->allow));
    TRY(strings_add_array(&gateway->host_variables, (const char *const *)spec->host_variables));
    TRY(upstream_read(spec->host_variables, &gateway->network->upstream, error));
    TRY(spec->api ? listen_for_api(gateway, spec, error) : 0);
    if (!*spec->allow)
        return 0;
    if (!spec->traps)
        return listen_for_proxy(gateway);
    gateway->proxy_port = PROXY_PORT;
    resolver_add_addresses(gateway->network);
    return 0;
}

DEFINE_CLEANUP(struct gateway, gateway_close)

int gateway_open(struct keeper *keeper, const struct gateway_spec *spec, struct gateway **out,
                 struct error *error)
{
    AUTO(gateway_closep) struct gateway *gateway = malloc(sizeof(*gateway));
    if (!gateway)
        return -ENOMEM;
    *gateway =
        (struct gateway){.network = network_new(keeper), .keeper = keeper, .traps = spec->traps};
    TRY(gateway->network ? 0 : -ENOMEM);
    for (char *const *port = spec->publish; *port; port++)
        TRY(add_publication(gateway, *port, error));
    if (spec->is_sealed)
        resolver_add_addresses(gateway->network);
    bool leads_out = *spec->allow || spec->api;
    TRY(leads_out ? open_outward(gateway, spec, error) : 0);
    if ((leads_out || *spec->publish) && (gateway->network->stop = eventfd(0, EFD_CLOEXEC)) < 0)
        return last_error();
    if (gateway->listeners.count) {
        TRY(-pthread_create(&gateway->acceptor, NULL, acceptor_main, gateway));
        gateway->started = true;
    }
    *out = STEAL(gateway);
    return 0;
}

int gateway_take_calls(struct gateway *gateway, int listener)
{
    return redirect_start(gateway->network, listener);
}

void gateway_close(struct gateway *gateway)
{
    if (!gateway)
        return;
    if (gateway->started) {
        eventfd_write(gateway->network->stop, 1);
        pthread_join(gateway->acceptor, NULL);
    }
    ARRAY_EACH (listener, &gateway->listeners)
        close_fd(&listener->fd);
    ARRAY_FREE(&gateway->listeners);
    strings_free(&gateway->host_variables);
    if (gateway->network)
        network_close(gateway->network);
    free(gateway);
}

/*
 * The run's own loopback is reached directly, unless a rule gives all of it to the host. Where
 * calls are not trapped, the proxy is the only way to a single port of the host's too. An agent's
 * API is always served on the run's own 127.0.0.1.
 */
static bool is_direct(const struct gateway *gateway, const struct endpoint *own)
{
    char *const *rules = strings_array(&gateway->network->rules);
    if (gateway->network->api.url.length && strcmp(own->host, "127.0.0.1") == 0)
        return true;
    return gateway->traps ? !policy_allows_every_port(rules, own->host)
                          : !policy_allows_name(rules, own);
}

static int list_direct_hosts(const struct gateway *gateway, struct buf *out)
{
    static const struct endpoint own[] = {
        {HOST_NAME, 0}, {"localhost", 0}, {"127.0.0.1", 0}, {"::1", 0}};
    for (size_t i = 0; i < COUNT_OF(own); i++)
        if (is_direct(gateway, &own[i]))
            TRY(buf_printf(out, "%s%s", out->length ? "," : "", own[i].host));
    return 0;
}

int gateway_set_environment(const struct gateway *gateway, struct strings *env)
{
    static const char *const names[] = {"http_proxy", "https_proxy", "HTTP_PROXY", "HTTPS_PROXY"};
    if (!gateway->proxy_port)
        return 0;
    AUTO_BUF struct buf url = {0}, direct = {0};
    TRY(buf_printf(&url, "http://127.0.0.1:%u", gateway->proxy_port)
            ?: list_direct_hosts(gateway, &direct));
    for (size_t i = 0; i < COUNT_OF(names); i++)
        TRY(environment_set(env, names[i], url.data));
    return environment_set(env, "no_proxy", buf_text(&direct))
               ?: environment_set(env, "NO_PROXY", buf_text(&direct));
}

const struct strings *gateway_host_variables(const struct gateway *gateway)
{
    return &gateway->host_variables;
}

const struct listeners *gateway_listeners(const struct gateway *gateway)
{
    return &gateway->listeners;
}

void gateway_note_unanswered(struct gateway *gateway)
{
    AUTO_CLOSE int errors = gateway->proxy_port ? -1 : keeper_icmp_socket(gateway->keeper);
    if (errors >= 0)
        resolver_note_unanswered(gateway->network, errors);
}

int gateway_traffic(struct gateway *gateway, struct traffic_list *out)
{
    return network_traffic(gateway->network, out);
}

/*
 * The runs of a workspace share a network, so no address or port there can tell whose connection
 * one is. A run's seccomp listener can: each connect() of the run waits on it. If the run's rules
 * allow the address, the daemon connects the run's socket to one of its own, and relays. Any other
 * call goes on as it would have, in a network that leads nowhere.
 */
#include "snapd/sandbox/redirect.h"

#include "fs/base/channel.h"
#include "snapd/sandbox/handshake.h"
#include "snapd/sandbox/outbound.h"
#include "snapd/sandbox/proxy.h"
#include "snapd/sandbox/relay.h"
#include "snapd/sandbox/resolver.h"
#include "snapd/sandbox/trapped_call.h"

#include <fcntl.h>
#include <linux/netlink.h>
#include <netinet/tcp.h>
#include <poll.h>

struct redirector {
    int listener, syncs;
    int inside, outside; /* to ask each network who listens */
    uint64_t network_cookie;
};

/* A connect() that the daemon serves. It owns `client`, and its call's listener until it answers.
 */
struct attempt {
    struct trapped_call call;
    int client;
    union address address;
    struct endpoint target;
    enum {
        TO_HOST,
        TO_PROXY,
        TO_RESOLVER
    } kind;
};

static void attempt_close(struct attempt *attempt)
{
    close_fd(&attempt->call.listener);
    close_fd(&attempt->client);
}

/* A blocking connect() on a socket that is connecting waits for that, whatever address it names. */
static int begin(struct network *network, struct attempt *attempt, struct handshake *handshake)
{
    int r = handshake_begin(network, attempt->client, &attempt->address, handshake);
    if (r < 0 || fcntl(attempt->client, F_GETFL) & O_NONBLOCK)
        trapped_call_return(&attempt->call, r ?: -EINPROGRESS);
    else
        trapped_call_continue(&attempt->call);
    close_fd(&attempt->call.listener);
    return r;
}

/* The host's loopback answers at once, so it is tried first, and a refusal comes at once too. */
static int join(struct network *network, struct attempt *attempt, int *server)
{
    AUTO(handshake_close) struct handshake handshake = HANDSHAKE_INIT;
    bool is_near = attempt->kind == TO_HOST && address_is_loopback(&attempt->address);
    TRY(is_near ? 0 : begin(network, attempt, &handshake));
    if (attempt->kind == TO_HOST) {
        struct link link;
        outbound_connect(network, &attempt->target, CLIENT_PLAIN, &link);
        *server = link.fd;
        if (*server < 0 && is_near)
            trapped_call_return(&attempt->call, -ECONNREFUSED);
        TRY(*server);
    }
    TRY(is_near ? begin(network, attempt, &handshake) : 0);
    return handshake_finish(network, attempt->client, &handshake);
}

static void serve_attempt(struct network *network, void *job)
{
    struct attempt *attempt = job;
    AUTO_CLOSE int server = -1, inside = join(network, attempt, &server);
    attempt_close(attempt);
    if (inside < 0)
        return;
    if (attempt->kind == TO_HOST)
        relay_between(inside, server, RELAY_ALL, network->stop);
    else if (attempt->kind == TO_PROXY)
        proxy_serve(network, inside);
    else
        resolver_serve_stream(network, inside);
}

static uint64_t network_cookie(int fd)
{
    uint64_t cookie = 0;
    getsockopt(fd, SOL_SOCKET, SO_NETNS_COOKIE, &cookie, &(socklen_t){sizeof(cookie)});
    return cookie;
}

static bool is_udp(int fd)
{
    int protocol = 0;
    getsockopt(fd, SOL_SOCKET, SO_PROTOCOL, &protocol, &(socklen_t){sizeof(protocol)});
    return protocol == IPPROTO_UDP;
}

static bool is_unconnected_tcp(int fd)
{
    struct tcp_info info;
    return getsockopt(fd, IPPROTO_TCP, TCP_INFO, &info, &(socklen_t){sizeof(info)}) == 0 &&
           info.tcpi_state == TCP_CLOSE;
}

/* A closed port of the loopback is a refusal only if the host has a server there. */
static bool is_refusal(const struct redirector *redirector, const union address *address)
{
    union address v4 = address_loopback(AF_INET, address_port(address));
    if (!address_is_loopback(address))
        return !resolver_added(address) && !address_is_unspecified(address);
    /* A client of "localhost" goes on to try 127.0.0.1. */
    return address_has_listener(redirector->outside, address) &&
           (address->any.sa_family == AF_INET || !address_has_listener(redirector->outside, &v4));
}

enum {
    GO_ON,    /* the kernel is to go on with the call */
    UNDER_WAY /* a thread will answer it */
};

static int judge_connect(struct network *network, const struct redirector *redirector,
                         struct attempt *attempt)
{
    if (attempt->kind == TO_HOST &&
        !policy_allows_name(strings_array(&network->rules), &attempt->target)) {
        bool is_name = address_parse(attempt->target.host, &(union address){0}) < 0;
        if (is_name || is_refusal(redirector, &attempt->address))
            network_note(network,
                         &(struct traffic){.endpoint = attempt->target, .verdict = VERDICT_DENIED});
        return is_name ? -ECONNREFUSED : GO_ON;
    }
    struct attempt job = *attempt;
    job.call.listener = fcntl(redirector->listener, F_DUPFD_CLOEXEC, 0);
    int r =
        job.call.listener < 0 ? -ENOBUFS : network_spawn(network, serve_attempt, &job, sizeof(job));
    if (r < 0)
        close_fd(&job.call.listener);
    else
        steal_fd(&attempt->client);
    return r ?: UNDER_WAY;
}

static void client_close(struct attempt *attempt)
{
    close_fd(&attempt->client);
}

/* Returns GO_ON, UNDER_WAY, or what the call is to fail with. */
static int judge(struct network *network, const struct redirector *redirector,
                 const struct trapped_call *call)
{
    AUTO(client_close) struct attempt attempt = {.call = *call, .client = -1};
    if (trapped_call_address(call, &attempt.address) < 0)
        return GO_ON;
    attempt.address = address_unmapped(&attempt.address);
    attempt.target = resolver_target(network, &attempt.address);
    attempt.kind = resolver_is_at(&attempt.address) ? TO_RESOLVER
                   : proxy_is_at(&attempt.address)  ? TO_PROXY
                                                    : TO_HOST;
    bool connects = trapped_call_kind(call) == TRAPPED_CONNECT;
    if ((!connects && attempt.kind != TO_RESOLVER) || !attempt.target.port)
        return GO_ON;
    /* The workspace's own server comes first. Earlier attempts were only waiting for it. */
    if (attempt.kind == TO_HOST && address_is_loopback(&attempt.address) &&
        address_has_listener(redirector->inside, &attempt.address)) {
        network_forget(network, &attempt.target);
        return GO_ON;
    }
    /* A sandbox within the run may have a network of its own. */
    attempt.client = trapped_call_socket(call);
    if (attempt.client < 0 || network_cookie(attempt.client) != redirector->network_cookie)
        return GO_ON;
    if (attempt.kind == TO_RESOLVER && is_udp(attempt.client))
        resolver_adopt(network, attempt.client);
    return connects && is_unconnected_tcp(attempt.client)
               ? judge_connect(network, redirector, &attempt)
               : GO_ON;
}

static void take_call(struct network *network, const struct redirector *redirector)
{
    struct trapped_call call;
    if (trapped_call_receive(redirector->listener, &call) < 0)
        return;
    enum trapped_kind kind = trapped_call_kind(&call);
    int r = kind == TRAPPED_CONNECT || kind == TRAPPED_SENDTO ? judge(network, redirector, &call)
            : write(redirector->syncs, &call.notice, sizeof(call.notice)) < 0 ? last_error()
                                                                              : UNDER_WAY;
    if (r < 0)
        trapped_call_return(&call, r);
    else if (r == GO_ON)
        trapped_call_continue(&call);
}

static void redirector_close(struct redirector *redirector)
{
    close_fd(&redirector->listener);
    close_fd(&redirector->syncs);
    close_fd(&redirector->inside);
    close_fd(&redirector->outside);
}

static void serve_calls(struct network *network, void *job)
{
    struct redirector *redirector = job;
    struct pollfd waits[] = {{redirector->listener, POLLIN, 0}, {network->stop, POLLIN, 0}};
    while (poll(waits, COUNT_OF(waits), -1) < 0 ||
           !(waits[0].revents & POLLHUP || waits[1].revents))
        if (waits[0].revents & POLLIN)
            take_call(network, redirector);
    redirector_close(redirector);
}

static int start(struct network *network, int listener, struct redirector *redirector, int *reader)
{
    TRY(make_pipe(reader, &redirector->syncs));
    redirector->inside = TRY(network_socket(network, AF_NETLINK, SOCK_RAW, NETLINK_SOCK_DIAG));
    redirector->network_cookie = network_cookie(redirector->inside);
    redirector->outside = socket(AF_NETLINK, SOCK_RAW | SOCK_CLOEXEC, NETLINK_SOCK_DIAG);
    trapped_calls_hasten(listener);
    redirector->listener = fcntl(listener, F_DUPFD_CLOEXEC, 0);
    return redirector->listener < 0 || fcntl(redirector->syncs, F_SETFL, O_NONBLOCK) < 0
               ? last_error()
               : network_spawn(network, serve_calls, redirector, sizeof(*redirector));
}

int redirect_start(struct network *network, int listener)
{
    struct redirector redirector = {-1, -1, -1, -1, 0};
    AUTO_CLOSE int reader = -1;
    int r = start(network, listener, &redirector, &reader);
    if (r < 0)
        redirector_close(&redirector);
    return r ?: steal_fd(&reader);
}

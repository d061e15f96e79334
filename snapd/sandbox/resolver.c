/*
 * An allowed name gets an address that stands in for it, so a connection to that address is judged
 * by the name and the port, and works where only the host's proxy knows the name. Other kinds of
 * record, such as SRV, come from the host's name server, which is sent a query of our own making.
 *
 * Nothing listens at the resolver's address. Each socket of the run gets a socket there that is
 * connected to it, and so the workspace's other runs get no answers.
 */
#include "snapd/sandbox/resolver.h"

#include "fs/base/clock.h"
#include "snapd/init/protocol/identity.h"
#include "snapd/sandbox/dns.h"
#include "snapd/sandbox/outbound.h"
#include "snapd/sandbox/relay.h"

#include <linux/ipv6.h>
#include <net/if.h>
#include <netinet/ip.h>
#include <netinet/ip_icmp.h>
#include <netinet/udp.h>
#include <poll.h>
#include <resolv.h>
#include <sys/epoll.h>
#include <sys/ioctl.h>
#include <xxhash.h>

#define FIRST_PAUSE (10 * MILLISECOND)
#define LONGEST_PAUSE SECOND
#define STREAM_TIMEOUT (60 * SECOND)

enum {
    STAND_IN_BITS = 15,
    STAND_IN_HOSTS = (1 << (32 - STAND_IN_BITS)) - 3, /* less the first two and the last */
    STAND_INS_MAX = 20000,
    LOOPBACK_INDEX = 1,
    UNANSWERED_MAX = 1000,
};

bool resolver_is_at(const union address *address)
{
    union address own = address_v4(RESOLVER_ADDRESS, 0);
    return address_port(address) == NS_DEFAULTPORT && address_is_within(address, &own, 32);
}

/* getaddrinfo() with AI_ADDRCONFIG ignores an IP version that has only its loopback address. */
void resolver_add_addresses(struct network *network)
{
    AUTO_CLOSE int v4 = network_socket(network, AF_INET, SOCK_DGRAM, 0),
                   v6 = network_socket(network, AF_INET6, SOCK_DGRAM, 0);
    struct ifreq alias = {.ifr_name = "lo:1", .ifr_addr = address_v4(OWN_ADDRESS_V4, 0).any};
    ioctl(v4, SIOCSIFADDR, &alias);
    alias.ifr_netmask = address_v4(UINT32_MAX << (32 - STAND_IN_BITS), 0).any;
    ioctl(v4, SIOCSIFNETMASK, &alias);
    union address own;
    address_parse(OWN_ADDRESS_V6, &own);
    ioctl(v6, SIOCSIFADDR, &(struct in6_ifreq){own.v6.sin6_addr, 128, LOOPBACK_INDEX});
}

bool resolver_added(const union address *address)
{
    union address v4 = address_v4(STAND_IN_NETWORK, 0), v6;
    address_parse(OWN_ADDRESS_V6, &v6);
    return address_is_within(address, &v4, STAND_IN_BITS) || address_is_within(address, &v6, 128);
}

static const char *name_at(const struct network *network, struct in_addr address)
{
    ASSERT(holds_mutex(&network->lock));
    ARRAY_EACH (stand_in, &network->stand_ins)
        if (stand_in->address.s_addr == address.s_addr)
            return stand_in->name;
    return NULL;
}

/* The address follows from the name, so that it is the same in the next run and in a replay. */
static int stand_in_for(struct network *network, const char *name, struct in_addr *out)
{
    GUARD(&network->lock);
    for (uint64_t slot = XXH3_64bits(name, strlen(name));; slot++) {
        out->s_addr = htonl(STAND_IN_NETWORK + 2 + (uint32_t)(slot % STAND_IN_HOSTS));
        const char *holder = name_at(network, *out);
        if (holder && strcmp(holder, name) == 0)
            return 0;
        if (!holder)
            return network->stand_ins.count == STAND_INS_MAX
                       ? -ENOSPC
                       : ARRAY_PUSH_OWNING(&network->stand_ins, name,
                                           (struct stand_in){strdup(name), *out});
    }
}

struct endpoint resolver_target(struct network *network, const union address *address)
{
    GUARD(&network->lock);
    struct endpoint target = endpoint_of_address(address);
    const char *name =
        address->any.sa_family == AF_INET ? name_at(network, address->v4.sin_addr) : NULL;
    if (name)
        snprintf(target.host, sizeof(target.host), "%s", name);
    return target;
}

/* Programs ask for their own name and for those of addresses, and need neither. */
static void note_denied(struct network *network, const struct endpoint *name)
{
    if (*name->host && !name_is_below(name->host, "arpa") && strcmp(name->host, "localhost") != 0 &&
        strcmp(name->host, HOST_NAME) != 0)
        network_note(network, &(struct traffic){.endpoint = *name, .verdict = VERDICT_DENIED});
}

static int answer_address(struct network *network, const struct dns_query *query, struct buf *out)
{
    struct in_addr address;
    int r = outbound_check_name(network, &query->name)
                ?: stand_in_for(network, query->name.host, &address);
    if (r == 0)
        return dns_reply(query, ns_r_noerror, &address, out);
    network_note(network,
                 &(struct traffic){.endpoint = query->name, .verdict = VERDICT_UNREACHABLE});
    return dns_reply(query, r == -ENOENT ? ns_r_nxdomain : ns_r_servfail, NULL, out);
}

static int ask_host(const struct dns_query *query, struct buf *out)
{
    struct __res_state state = {0};
    uint8_t own[NS_PACKETSZ];
    TRY(buf_reserve(out, NS_MAXMSG));
    TRY(res_ninit(&state) < 0 ? -EIO : 0);
    int size = res_nmkquery(&state, ns_o_query, query->name.host, ns_c_in, query->type, NULL, 0,
                            NULL, own, sizeof(own));
    size = size < 0 ? size : res_nsend(&state, own, size, (uint8_t *)out->data, NS_MAXMSG);
    res_nclose(&state);
    TRY(size < 0 ? -EIO : 0);
    buf_resize(out, (size_t)size);
    return dns_adopt_reply(query, out);
}

static int answer(struct network *network, const struct dns_query *query, struct buf *out)
{
    if (!*query->name.host || !policy_allows_name(strings_array(&network->rules), &query->name)) {
        note_denied(network, &query->name);
        return dns_reply(query, ns_r_nxdomain, NULL, out);
    }
    if (query->type == ns_t_a)
        return answer_address(network, query, out);
    if (query->type == ns_t_aaaa)
        return dns_reply(query, ns_r_noerror, NULL, out);
    return ask_host(query, out) < 0 ? dns_reply(query, ns_r_servfail, NULL, out) : 0;
}

struct session {
    struct dns_client client;
    union address peer;
    int server;
    int watch; /* an epoll set, which has the client's socket until the run closes that */
};

static void session_close(struct session *session)
{
    close_fd(&session->server);
    close_fd(&session->watch);
}

/* Once the socket is closed, its port may be another run's. */
static bool client_is_open(const struct session *session)
{
    return epoll_wait(session->watch, &(struct epoll_event){0}, 1, 0) == 1;
}

/* Until the server's socket was connected, it could get anybody's datagrams. */
static int answer_datagram(struct network *network, const struct session *session)
{
    uint8_t bytes[NS_PACKETSZ];
    union address sender = {.v6 = {0}};
    struct dns_query query;
    AUTO_BUF struct buf reply = {0};
    ssize_t n = recvfrom(session->server, bytes, sizeof(bytes), 0, &sender.any,
                         &(socklen_t){sizeof(sender)});
    if (n < 0 || memcmp(&sender.v4, &session->peer.v4, sizeof(sender.v4)) != 0 ||
        !client_is_open(session))
        return -EAGAIN;
    TRY(dns_parse(bytes, (size_t)n, &query) ?: answer(network, &query, &reply));
    dns_fit_datagram(&query, &reply);
    return send(session->server, reply.data, reply.length, 0) < 0 ? last_error() : 0;
}

/* Returns 1 if it was listed. */
static int list_client(struct network *network, struct dns_client client, bool wanted)
{
    GUARD(&network->lock);
    ARRAY_EACH (known, &network->dns_clients) {
        if (known->cookie != client.cookie || known->port != client.port)
            continue;
        ARRAY_REMOVE(&network->dns_clients, (size_t)(known - network->dns_clients.items), !wanted);
        return 1;
    }
    return wanted ? ARRAY_PUSH(&network->dns_clients, client) : 0;
}

static void serve_datagrams(struct network *network, void *job)
{
    struct session *session = job;
    int64_t pause = FIRST_PAUSE;
    for (int r = 0; r != -ECANCELED && client_is_open(session);) {
        r = relay_await(session->server, POLLIN, network->stop, clock_steady() + pause);
        pause = r == 0 ? FIRST_PAUSE : pause < LONGEST_PAUSE ? 2 * pause : pause;
        if (r == 0)
            answer_datagram(network, session);
    }
    list_client(network, session->client, false);
    session_close(session);
}

/* The address from which the client's datagrams will come. */
static int find_peer(int client, union address *out)
{
    union address own;
    TRY(address_of_socket(client, &own));
    TRY(address_port(&own) ? 0 : address_bind(client, &own) ?: address_of_socket(client, &own));
    own = address_unmapped(&own);
    *out = address_is_unspecified(&own) ? address_loopback(AF_INET, address_port(&own)) : own;
    return 0;
}

static int start_session(struct network *network, int client, struct session *session)
{
    union address own = address_v4(RESOLVER_ADDRESS, NS_DEFAULTPORT);
    session->server = TRY(network_socket(network, AF_INET, SOCK_DGRAM, 0));
    session->watch = epoll_create1(EPOLL_CLOEXEC);
    if (epoll_ctl(session->watch, EPOLL_CTL_ADD, client,
                  &(struct epoll_event){.events = EPOLLOUT}) < 0 ||
        setsockopt(session->server, SOL_SOCKET, SO_REUSEADDR, &(int){1}, sizeof(int)) < 0)
        return last_error();
    TRY(address_bind(session->server, &own) ?: address_connect(session->server, &session->peer));
    return network_spawn(network, serve_datagrams, session, sizeof(*session));
}

int resolver_adopt(struct network *network, int client)
{
    struct session session = {.server = -1, .watch = -1};
    TRY(find_peer(client, &session.peer));
    session.client.port = address_port(&session.peer);
    if (getsockopt(client, SOL_SOCKET, SO_COOKIE, &session.client.cookie,
                   &(socklen_t){sizeof(session.client.cookie)}) < 0)
        return last_error();
    if (TRY(list_client(network, session.client, true)))
        return 0;
    int r = start_session(network, client, &session);
    if (r < 0) {
        list_client(network, session.client, false);
        session_close(&session);
    }
    return r;
}

static int receive_exactly(const struct network *network, int client, size_t length,
                           struct buf *out)
{
    int64_t deadline = clock_steady() + STREAM_TIMEOUT;
    while (out->length < length)
        TRY(relay_receive(client, length - out->length, network->stop, deadline, out));
    return 0;
}

int resolver_serve_stream(struct network *network, int client)
{
    for (;;) {
        AUTO_BUF struct buf prefix = {0}, bytes = {0}, reply = {0};
        struct dns_query query;
        uint16_t size;
        TRY(receive_exactly(network, client, sizeof(size), &prefix));
        memcpy(&size, buf_text(&prefix), sizeof(size));
        TRY(receive_exactly(network, client, ntohs(size), &bytes));
        TRY(dns_parse((const uint8_t *)bytes.data, bytes.length, &query));
        TRY(answer(network, &query, &reply));
        size = htons((uint16_t)reply.length);
        buf_free(&prefix);
        TRY(buf_add(&prefix, &size, sizeof(size)) ?: buf_add(&prefix, reply.data, reply.length));
        TRY(relay_send(client, prefix.data, prefix.length, network->stop));
    }
}

/* An ICMP error quotes the datagram that found no server. */
void resolver_note_unanswered(struct network *network, int errors)
{
    struct {
        struct iphdr outer;
        struct icmphdr error;
        struct iphdr inner;
        struct udphdr datagram;
        uint8_t bytes[NS_PACKETSZ];
    } packet;
    const ssize_t headers = sizeof(packet) - sizeof(packet.bytes);
    struct dns_query query;
    ssize_t n;
    for (int i = 0; i < UNANSWERED_MAX && (n = recv(errors, &packet, sizeof(packet), 0)) >= 0; i++)
        if (n > headers && packet.error.type == ICMP_DEST_UNREACH &&
            packet.inner.protocol == IPPROTO_UDP && ntohs(packet.datagram.dest) == NS_DEFAULTPORT &&
            dns_parse(packet.bytes, (size_t)(n - headers), &query) == 0)
            note_denied(network, &query.name);
}

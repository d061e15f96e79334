/*
 * A connection is decided once, and then leads to that one address whatever else is sent on it. The
 * name is checked before it is resolved, so that no refused name reaches a name server; and the
 * address that was checked is the one connected to, so that a second answer cannot differ. Only the
 * host's proxy resolves a name again, and it may know names that the host does not.
 */
#include "snapd/sandbox/outbound.h"

#include "snapd/sandbox/relay.h"

#include <ifaddrs.h>
#include <netdb.h>

DEFINE_CLEANUP(struct addrinfo, freeaddrinfo)
DEFINE_CLEANUP(struct ifaddrs, freeifaddrs)
DEFINE_ARRAY(addresses, union address);

/* What a target's name leads to. */
struct candidates {
    struct addresses open;  /* those that the rules allow */
    struct endpoint closed; /* one that they do not, or empty */
    bool loopback, private; /* whether any of `open` is */
};

static void candidates_release(struct candidates *candidates)
{
    ARRAY_FREE(&candidates->open);
}

static bool is_on_link(const union address *address, const struct ifaddrs *link)
{
    union address own = {.v6 = {0}}, mask = {.v6 = {0}};
    if (!link->ifa_addr || !link->ifa_netmask ||
        link->ifa_addr->sa_family != address->any.sa_family)
        return false;
    memcpy(&own, link->ifa_addr, address_size(address));
    memcpy(&mask, link->ifa_netmask, address_size(address));
    int bits = 0;
    if (address->any.sa_family == AF_INET)
        bits = __builtin_popcount(mask.v4.sin_addr.s_addr);
    else
        for (size_t i = 0; i < sizeof(mask.v6.sin6_addr); i++)
            bits += __builtin_popcount(mask.v6.sin6_addr.s6_addr[i]);
    return address_is_within(address, &own, (unsigned)bits);
}

/* The host and its neighbours may have public addresses, which no outer firewall guards from it. */
static bool may_be_on_hosts_network(const union address *address)
{
    AUTO(freeifaddrsp) struct ifaddrs *links = NULL;
    union address plain = address_unmapped(address);
    if (getifaddrs(&links) < 0)
        return true;
    for (const struct ifaddrs *link = links; link; link = link->ifa_next)
        if (is_on_link(&plain, link))
            return true;
    return false;
}

static bool is_open(char *const *rules, const struct endpoint *target, const union address *address)
{
    struct endpoint literal = endpoint_of_address(address);
    return policy_allows_address(rules, address) &&
           (policy_lists(rules, target) || policy_lists(rules, &literal) ||
            !may_be_on_hosts_network(address));
}

static int look_up(const struct network *network, const struct endpoint *target,
                   struct candidates *out)
{
    AUTO(freeaddrinfop) struct addrinfo *found = NULL;
    int failure = getaddrinfo(target->host, phrase("%u", target->port).text,
                              &(struct addrinfo){.ai_socktype = SOCK_STREAM}, &found);
    if (failure)
        return failure == EAI_NONAME || failure == EAI_NODATA ? -ENOENT : -EAGAIN;
    for (const struct addrinfo *at = found; at; at = at->ai_next) {
        union address address = {.v6 = {0}};
        memcpy(&address, at->ai_addr, at->ai_addrlen);
        if (is_open(strings_array(&network->rules), target, &address)) {
            TRY(ARRAY_PUSH(&out->open, address));
            out->loopback |= address_is_loopback(&address);
            out->private |= !policy_is_public(&address);
        } else if (!*out->closed.host ||
                   (at->ai_family == AF_INET && strchr(out->closed.host, ':'))) {
            out->closed = endpoint_of_address(&address);
        }
    }
    return 0;
}

static int connect_directly(const struct network *network, const struct addresses *addresses)
{
    ARRAY_EACH (address, addresses) {
        AUTO_CLOSE int fd =
            socket(address->any.sa_family, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
        if (fd >= 0 && relay_connect(fd, address, network->stop) == 0)
            return steal_fd(&fd);
    }
    return -1;
}

/*
 * Many proxies tunnel only to port 443, so a request goes to them as it is. But a proxy's error
 * page can quote the request, so one that would carry the user's password tries a tunnel first.
 */
static struct link connect_through(const struct upstream_proxy *proxy,
                                   const struct endpoint *target, enum client_kind client)
{
    bool may_forward = client == CLIENT_BOUNDED && proxy->server.length;
    int fd = may_forward && !proxy->authorization.length ? -1 : upstream_tunnel(proxy, target);
    return fd < 0 && may_forward ? (struct link){upstream_connect(proxy), proxy}
                                 : (struct link){fd, NULL};
}

static const struct upstream_proxy *
proxy_for(const struct network *network, const struct endpoint *target, enum client_kind client)
{
    bool http = client == CLIENT_PLAIN ? target->port == HTTP_PORT : client != CLIENT_CONNECT;
    return upstream_choose(&network->upstream, target, http);
}

/* On the host a plain client uses no proxy, so here it connects directly if the proxy fails. */
static enum verdict reach(const struct network *network, const struct endpoint *target,
                          enum client_kind client, struct candidates *candidates, struct link *out)
{
    if (!policy_allows_name(strings_array(&network->rules), target))
        return VERDICT_DENIED;
    look_up(network, target, candidates);
    bool is_near = candidates->loopback || (candidates->private && client == CLIENT_PLAIN);
    const struct upstream_proxy *proxy = is_near ? NULL : proxy_for(network, target, client);
    if (*candidates->closed.host && (proxy || !candidates->open.count))
        return VERDICT_PRIVATE;
    if (proxy)
        *out = connect_through(proxy, target, client);
    if (out->fd < 0 && (!proxy || client == CLIENT_PLAIN))
        out->fd = connect_directly(network, &candidates->open);
    return out->fd < 0 ? VERDICT_UNREACHABLE : VERDICT_ALLOWED;
}

struct traffic outbound_connect(struct network *network, const struct endpoint *target,
                                enum client_kind client, struct link *out)
{
    AUTO(candidates_release) struct candidates candidates = {0};
    *out = (struct link){-1, NULL};
    struct traffic traffic = {.endpoint = *target,
                              .verdict = reach(network, target, client, &candidates, out)};
    if (traffic.verdict == VERDICT_PRIVATE)
        traffic.address = candidates.closed;
    network_note(network, &traffic);
    return traffic;
}

int outbound_check_name(const struct network *network, const struct endpoint *name)
{
    AUTO(candidates_release) struct candidates candidates = {0};
    return proxy_for(network, name, CLIENT_HTTP) || proxy_for(network, name, CLIENT_CONNECT)
               ? 0
               : look_up(network, name, &candidates);
}

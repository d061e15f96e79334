#include "snapd/init/protocol/address.h"

#include "fs/base/cleanup.h"

#include <arpa/inet.h>
#include <linux/inet_diag.h>
#include <linux/netlink.h>
#include <linux/sock_diag.h>
#include <string.h>

union address address_v4(uint32_t host, uint16_t port)
{
    return (union address){
        .v4 = {.sin_family = AF_INET, .sin_port = htons(port), .sin_addr.s_addr = htonl(host)}};
}

union address address_loopback(int family, uint16_t port)
{
    return family == AF_INET ? address_v4(INADDR_LOOPBACK, port)
                             : (union address){.v6 = {.sin6_family = AF_INET6,
                                                      .sin6_port = htons(port),
                                                      .sin6_addr = IN6ADDR_LOOPBACK_INIT}};
}

int address_parse(const char *text, union address *out)
{
    *out = (union address){.v6.sin6_family = strchr(text, ':') ? AF_INET6 : AF_INET};
    void *host = out->any.sa_family == AF_INET ? (void *)&out->v4.sin_addr : &out->v6.sin6_addr;
    return inet_pton(out->any.sa_family, text, host) == 1 ? 0 : -EINVAL;
}

union address address_unmapped(const union address *address)
{
    return address->any.sa_family == AF_INET6 && IN6_IS_ADDR_V4MAPPED(&address->v6.sin6_addr)
               ? address_v4(ntohl(address->v6.sin6_addr.s6_addr32[3]), address_port(address))
               : *address;
}

union address address_for_family(const union address *address, int family)
{
    if (address->any.sa_family != AF_INET || family != AF_INET6)
        return *address;
    return (union address){
        .v6 = {.sin6_family = AF_INET6,
               .sin6_port = address->v4.sin_port,
               .sin6_addr.s6_addr32 = {0, 0, htonl(0xffff), address->v4.sin_addr.s_addr}}};
}

static const uint8_t *host_bytes(const union address *address)
{
    return address->any.sa_family == AF_INET ? (const uint8_t *)&address->v4.sin_addr
                                             : address->v6.sin6_addr.s6_addr;
}

static unsigned host_size(const union address *address)
{
    return address->any.sa_family == AF_INET ? sizeof(struct in_addr) : sizeof(struct in6_addr);
}

bool address_is_within(const union address *address, const union address *network, unsigned bits)
{
    const uint8_t *a = host_bytes(address), *b = host_bytes(network);
    return address->any.sa_family == network->any.sa_family && bits <= 8 * host_size(address) &&
           memcmp(a, b, bits / 8) == 0 &&
           (bits % 8 == 0 || (a[bits / 8] ^ b[bits / 8]) >> (8 - bits % 8) == 0);
}

bool address_is_loopback(const union address *address)
{
    union address plain = address_unmapped(address),
                  loopback = address_loopback(plain.any.sa_family, 0);
    return address_is_within(&plain, &loopback, plain.any.sa_family == AF_INET ? 8 : 128);
}

bool address_is_unspecified(const union address *address)
{
    return memcmp(host_bytes(address), &in6addr_any, host_size(address)) == 0;
}

int address_of_socket(int fd, union address *out)
{
    *out = (union address){.v6 = {0}};
    return getsockname(fd, &out->any, &(socklen_t){sizeof(*out)}) < 0 ? last_error() : 0;
}

int address_bind(int fd, const union address *address)
{
    return bind(fd, &address->any, address_size(address)) < 0 ? last_error() : 0;
}

int address_connect(int fd, const union address *address)
{
    return connect(fd, &address->any, address_size(address)) < 0 ? last_error() : 0;
}

/* The kernel looks for the socket that would get a packet from nowhere, and answers at once. */
bool address_has_listener(int diagnostics, const union address *address)
{
    struct {
        struct nlmsghdr header;
        struct inet_diag_req_v2 request;
    } message = {
        {.nlmsg_len = sizeof(message),
         .nlmsg_type = SOCK_DIAG_BY_FAMILY,
         .nlmsg_flags = NLM_F_REQUEST},
        {.sdiag_family = (uint8_t)address->any.sa_family,
         .sdiag_protocol = IPPROTO_TCP,
         .id = {.idiag_sport = htons(address_port(address)),
                .idiag_cookie = {INET_DIAG_NOCOOKIE, INET_DIAG_NOCOOKIE}}},
    };
    memcpy(message.request.id.idiag_src, host_bytes(address), host_size(address));
    struct nlmsghdr answer;
    return send(diagnostics, &message, sizeof(message), 0) > 0 &&
           recv(diagnostics, &answer, sizeof(answer), MSG_DONTWAIT) == sizeof(answer) &&
           answer.nlmsg_type == SOCK_DIAG_BY_FAMILY;
}

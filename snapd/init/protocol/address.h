/* Socket addresses of either IP version. */
#pragma once

#include <netinet/in.h>
#include <stdbool.h>
#include <stdint.h>

union address {
    struct sockaddr any;
    struct sockaddr_in v4;
    struct sockaddr_in6 v6;
};

static inline socklen_t address_size(const union address *address)
{
    return address->any.sa_family == AF_INET ? sizeof(address->v4) : sizeof(address->v6);
}

static inline uint16_t address_port(const union address *address)
{
    return ntohs(address->any.sa_family == AF_INET ? address->v4.sin_port : address->v6.sin6_port);
}

/* `host` is in the machine's byte order. */
union address address_v4(uint32_t host, uint16_t port);
union address address_loopback(int family, uint16_t port);

/* Reads an address without a port, or returns -EINVAL. */
int address_parse(const char *text, union address *out);

/* Turns ::ffff:A.B.C.D into A.B.C.D, and leaves any other as it is. */
union address address_unmapped(const union address *address);

/* Turns A.B.C.D into ::ffff:A.B.C.D if `family` is AF_INET6. */
union address address_for_family(const union address *address, int family);

/* Whether its first `bits` bits are those of `network`. */
bool address_is_within(const union address *address, const union address *network, unsigned bits);
bool address_is_loopback(const union address *address);
bool address_is_unspecified(const union address *address);

/* The address that a socket is bound to. */
int address_of_socket(int fd, union address *out);
int address_bind(int fd, const union address *address);
int address_connect(int fd, const union address *address);

/* Whether a TCP server listens there, in the network of a NETLINK_SOCK_DIAG socket. */
bool address_has_listener(int diagnostics, const union address *address);

/*
 * One run's dealings with the world outside its private network: its rules, the threads that serve
 * it, and the record of what it asked for. Thread-safe.
 */
#pragma once

#include "fs/base/lock.h"
#include "snapd/sandbox/api_relay.h"
#include "snapd/sandbox/keeper.h"
#include "snapd/sandbox/upstream.h"

#include <stdatomic.h>

enum verdict {
    VERDICT_ALLOWED,
    VERDICT_DENIED,      /* no rule names the host */
    VERDICT_PRIVATE,     /* it does, but the name leads to an address that is not public */
    VERDICT_UNREACHABLE, /* allowed, but there was no such host, or no answer */
};

enum {
    TRAFFIC_MAX = 1000, /* entries; later hosts are left out */
    NETWORK_THREADS_MAX = 2048,
};

struct traffic {
    struct endpoint endpoint; /* with port 0 for the look-up of a name */
    enum verdict verdict;
    struct endpoint address; /* the private one */
    unsigned count;
};

DEFINE_ARRAY(traffic_list, struct traffic);

/* The address that the run was given for a name. */
struct stand_in {
    char *name;
    struct in_addr address;
};

/* A socket of the run whose DNS queries a thread answers. */
struct dns_client {
    uint64_t cookie;
    uint16_t port;
};

struct network {
    atomic_uint references; /* the owner's, and one for each thread */
    struct strings rules;
    struct upstream upstream;
    struct api_route api;
    int stop; /* readable once it is closed, or -1 if it has no threads to serve */
    struct mutex lock;
    struct keeper *keeper;                /* lock; borrowed, and NULL once closed */
    struct traffic_list traffic;          /* lock */
    ARRAY(struct stand_in) stand_ins;     /* lock */
    ARRAY(struct dns_client) dns_clients; /* lock */
};

struct network *network_new(struct keeper *keeper);

/* Tells its threads to end, and waits for none, as one may be stuck with a slow name server. */
void network_close(struct network *network);

/* Calls `serve` on a new thread, with a copy of the `size` bytes at `job`. */
int network_spawn(struct network *network, void (*serve)(struct network *network, void *job),
                  const void *job, size_t size);

/* Returns a non-blocking socket of the private network. */
int network_socket(struct network *network, int family, int type, int protocol);

void network_note(struct network *network, const struct traffic *traffic);

/* Drops the failures to reach an endpoint. */
void network_forget(struct network *network, const struct endpoint *endpoint);

/* Appends a struct traffic for each host, port and verdict so far. */
int network_traffic(struct network *network, struct traffic_list *out);

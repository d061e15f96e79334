/* The ways into and out of a run's private network: a proxy, and published ports. Thread-safe. */
#pragma once

#include "snapd/sandbox/keeper.h"
#include "snapd/sandbox/proxy.h"

struct gateway;

/* `allow` and `publish` are what those options were given, each up to a NULL. */
int gateway_open(struct keeper *keeper, char *const *allow, char *const *publish,
                 struct gateway **out, struct error *error);

/* Closes its ports. Its connections end by themselves. */
void gateway_close(struct gateway *gateway);

/* Adds the variables that lead tools to the proxy, if there is one. */
int gateway_set_environment(const struct gateway *gateway, struct strings *env);

struct listener {
    int fd;
    uint16_t port;   /* on which it listens: the host's, or for the proxy the run's */
    uint16_t target; /* the run's port; 0 for the proxy */
};

DEFINE_ARRAY(listeners, struct listener);

const struct listeners *gateway_listeners(const struct gateway *gateway);

enum {
    PUBLISH_MAX = 64,
    TRAFFIC_MAX = 1000, /* entries; later hosts are left out */
};

struct traffic {
    struct endpoint endpoint;
    enum verdict verdict;
    unsigned count;
};

DEFINE_ARRAY(traffic_list, struct traffic);

/* Appends a struct traffic for each host, port and verdict so far. */
int gateway_traffic(struct gateway *gateway, struct traffic_list *out);

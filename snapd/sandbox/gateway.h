/* The ways into and out of a run's private network: --allow, and published ports. Thread-safe. */
#pragma once

#include "snapd/sandbox/network.h"

struct gateway;

/* Each list ends with a NULL. */
struct gateway_spec {
    char *const *allow, *const *publish; /* what those options were given, with sets expanded */
    char *const *host_variables;         /* of the user who started the run */
    const struct api_route *api;         /* or NULL */
    bool traps;     /* its connect() calls will wait for gateway_take_calls() */
    bool is_sealed; /* it leads nowhere, but its network has the addresses of one that does */
};

int gateway_open(struct keeper *keeper, const struct gateway_spec *spec, struct gateway **out,
                 struct error *error);

/* Serves the run's seccomp listener. Returns a pipe for the syncs, as redirect_start() does. */
int gateway_take_calls(struct gateway *gateway, int listener);

/* Closes its ports. Its connections end by themselves. */
void gateway_close(struct gateway *gateway);

/* Adds the variables that lead tools to the proxy, if there is one. */
int gateway_set_environment(const struct gateway *gateway, struct strings *env);

/* If it leads out, those that it was opened with, for a restart. No record has them. */
const struct strings *gateway_host_variables(const struct gateway *gateway);

struct listener {
    int fd;
    uint16_t port;   /* on which it listens: the host's, or for the proxy the run's */
    uint16_t target; /* the run's port; 0 for the proxy */
    bool is_api;     /* and not the proxy */
};

DEFINE_ARRAY(listeners, struct listener);

const struct listeners *gateway_listeners(const struct gateway *gateway);

enum {
    PUBLISH_MAX = 64
};

/* For a run without --allow: notes as denied the names that its network has asked for in vain. */
void gateway_note_unanswered(struct gateway *gateway);

/* Appends a struct traffic for each host, port and verdict so far. */
int gateway_traffic(struct gateway *gateway, struct traffic_list *out);

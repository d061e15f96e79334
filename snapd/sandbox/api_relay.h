/*
 * Lets a run use an API without having its key. The run sends plain HTTP to a port of its own
 * loopback, with a stand-in for the key. The daemon puts the key in its place, and sends the
 * request on to the one server that the user named.
 */
#pragma once

#include "snapd/init/protocol/own_addresses.h"
#include "snapd/sandbox/policy.h"

#define STAND_IN "snapfs-stand-in-for-key-" /* and its number */

struct api_key {
    char *value, *stand_in;
};

struct api_route {
    struct buf url;  /* of the server, with no slash at its end */
    char prefix[40]; /* of each request's path: random, as the workspace's other runs share the port
                      */
    ARRAY(struct api_key) keys;
    struct buf ca_file; /* or empty */
};

int api_route_set_url(struct api_route *route, const char *url, struct error *error);
int api_route_add_key(struct api_route *route, const char *name, const char *value,
                      struct error *error);

/* Appends the URL that the run is to use. */
int api_route_inner_url(const struct api_route *route, struct buf *out);

/* The copy trusts the authorities that the user's variables name. */
int api_route_copy(const struct api_route *route, char *const *variables, struct api_route *out);
void api_route_release(struct api_route *route);

struct network;

/* Serves one connection, by the network's route. */
void api_relay_serve(struct network *network, int client);

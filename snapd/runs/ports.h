/* Connections to the ports of a workspace's live runs, which need not have been published. */
#pragma once

#include "snapd/workspace/workspace.h"

/* Returns a non-blocking socket that is connected to a TCP port of the runs' loopback. */
int ports_connect(const struct caller *caller, const char *workspace, json_int_t port);

/* The same in one keeper's network. It tries IPv4 and then IPv6, each for up to `timeout`. */
struct keeper;
int ports_connect_in(struct keeper *keeper, uint16_t port, int64_t timeout);

/* Carries a client's input to that socket, and the replies back, until the server has ended. */
int ports_relay(const struct daemon *daemon, int client, int server);

/*
 * The socket, and a thread for each client.
 *
 * The daemon listens for as long as it holds the store, so that a client can always ask whether it
 * is alive. A request that comes while the store is being opened waits for that. One that comes
 * while it is being closed waits too, and is then told to ask the next daemon.
 */
#pragma once

#include "snapd/core/daemon.h"

struct server;

/*
 * Starts listening. The caller holds the store's lock, and makes the calls below on this thread.
 * A `supervised` daemon makes way for no client, as the next would run outside its service.
 */
int server_open(int store_directory, bool supervised, struct server **out);

/*
 * Serves until `signals` is readable, the store is deleted, or a newer client finds it idle. Then
 * it ends every request, and returns when none uses `daemon`.
 */
void server_run(struct server *server, struct daemon *daemon, int signals);

/* Removes the socket, and returns when every client is gone. */
void server_close(struct server *server);
DEFINE_CLEANUP(struct server, server_close)

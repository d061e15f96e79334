/* The socket, and a thread for each client. */
#pragma once

#include "snapd/history/history.h"

/* Gives the listening socket. The caller holds the store's lock. */
int server_listen(int store_directory);

/*
 * Serves until `signals` is readable, the store is deleted, or a newer client finds it idle. Then
 * it ends every request, and returns when they are gone. Closes `listener`. A `supervised` daemon
 * makes way for no client, as the next would run outside its service.
 */
void server_run(struct history *history, int store_directory, int listener, int signals,
                bool supervised);

/*
 * Connections to the daemon from one of its own requests. They are served for as long as that
 * request lasts, also while the daemon is stopping, so that it can clean up.
 */
#pragma once

#include "client/lib/snapfs.h"
#include "snapd/core/daemon.h"

#include <semaphore.h>
#include <stdatomic.h>

struct inner_clients {
    struct daemon *daemon;
    sem_t ended; /* posted by each connection's thread */
    atomic_size_t made;
};

void inner_clients_open(struct inner_clients *clients, struct daemon *daemon);

/* For any thread. The context is the struct inner_clients. */
int inner_clients_connect(void *context, snapfs **out);

/* Waits for their threads. Every client must have been closed. */
void inner_clients_close(struct inner_clients *clients);

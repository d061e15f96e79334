/* The daemon's handle on a keeper: PID 1 of the namespaces that runs share. Thread-safe. */
#pragma once

#include "fs/base/buf.h"
#include "fs/base/cleanup.h"
#include "fs/base/error.h"
#include "snapd/init/protocol/control.h"

struct keeper;
struct mount;

struct keeper_spec {
    const char *store;            /* the keeper's own directory is below it */
    const struct mount *writable; /* the one that its runs can be given to write to, or NULL */
    bool host_network;

    /*
     * Process ids follow this one, modulo the kernel's limit. If all keepers counted from 1, the
     * pid file of a restored or forked database would often name a live process, and stop it
     * starting.
     */
    uint32_t first_pid;
};

/* Appends the path of snapfs-init. */
int keeper_find_program(struct buf *out, struct error *error);

/* Until keeper_await() has returned, only keeper_launch() may be called. */
int keeper_start(const struct keeper_spec *spec, struct keeper **out, struct error *error);
int keeper_await(struct keeper *keeper, struct error *error);
struct keeper *keeper_hold(struct keeper *keeper);

/* The last release ends every process in the namespaces. */
void keeper_release(struct keeper *keeper);
DEFINE_CLEANUP(struct keeper, keeper_release)

/* Whether it is alive and has the requested kind of network. */
bool keeper_suits(const struct keeper *keeper, bool host_network);

int keeper_launch(struct keeper *keeper, const struct keeper_request *request, const int *fds,
                  size_t count);

/* Returns a non-blocking socket that belongs to the keeper's network. */
int keeper_socket(struct keeper *keeper, int family, int type, int protocol);

/* Returns its directory in memory. A run sees of that only what a share's relative source names. */
int keeper_shared_directory(struct keeper *keeper);

/* Returns a raw socket that holds its private network's ICMP errors since the latest launch. */
int keeper_icmp_socket(struct keeper *keeper);

/* Turns the error output of a failed keeper or bubblewrap into a message and a hint. */
int keeper_explain(int error_output, struct error *error);

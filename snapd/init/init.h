/* The parts of snapfs-init. */
#pragma once

#include "snapd/init/protocol/control.h"
#include "snapd/init/protocol/run_users.h"

#include <sys/types.h>

enum {
    EXIT_NO_START = 125
};

/*
 * If `result` is a negative errno, prints what failed for the daemon to pass on. Returns `result`.
 */
int print_failure(int result, const char *action);

/*
 * namespaces.c: returns as PID 1 of new namespaces, in a child; the caller exits with it. All of
 * the host is read-only there, but for the mount at `writable`, unless that is "". With
 * `has_users`, that mount and the user namespace come from FD_MOUNT_NAMESPACE.
 */
int namespaces_enter(const char *shared, const char *writable, bool host_network, bool has_users);

/* Makes a user namespace, and stays in it until the daemon has mapped its ids. */
int namespaces_hold(void);

/* keeper.c: serves the daemon until it disconnects. `program` is a descriptor of snapfs-init. */
int keeper_serve(int program, bool host_network);

/* assemble.c: follows a mount plan at ASSEMBLED_ROOT, in a new mount namespace. */
int assemble(int mount_plan, bool stands_by);

/* From inside: fails if a mount has gone, as it does when its mount point is removed. */
int assembly_check(int mount_plan);

/* launch.c: starts bubblewrap with a launch's descriptors, and returns its process id. */
pid_t launch(const struct keeper_request *request, const int *fds, int count, int report,
             int program);

/*
 * Sets RLIMIT_NPROC. Since Linux 5.14 that counts one user's processes in and below one user
 * namespace. Set inside a run, it limits that run. A namespace that is made under the limit keeps
 * it for its maker's processes in the namespace above, so set before that, it limits all the runs.
 */
int limit_processes(uint64_t count);

/*
 * users.c: takes bubblewrap's place, with its descriptors. Returns only if it fails. `shared` is
 * the namespace in which `pids` counts, or -1 for the run alone.
 */
int users_launch(uint64_t pids, int shared);

/* Returns that namespace, which lasts as long as the keeper. `options` is a launch's. */
int users_shared_namespace(int options);

/* Its two steps inside: for the start, and then for the command. */
int users_become_root(struct run_users *out);
int users_become_commands(const struct run_users *users);

/* unrouted_packets.c: how many packets of this network had no route, or 0 if that is unknown. */
uint64_t unrouted_packets_count(void);

/* Returns a socket that collects this network's ICMP errors, or -1. The second empties it. */
int unrouted_packets_listen(void);
void unrouted_packets_forget(int errors);

/*
 * call_trap.c: gives the descriptor on which the trapped calls wait for an answer, or -1. A
 * process can have only one such listener, and a container's manager may have taken it.
 */
int call_trap_install(int *listener);

/* enter.c: runs inside the sandbox, and starts the command. */
int enter(bool has_users);

/* A system call of a run that waits on a seccomp listener, as snapd/init/call_trap.c arranges. */
#pragma once

#include "snapd/init/protocol/address.h"

#include <linux/seccomp.h>

struct trapped_call {
    int listener; /* borrowed */
    struct seccomp_notif notice;
};

/* Whether the runs of this daemon can have a listener, and let their calls be looked into. */
bool trapped_calls_work(void);

/* Makes calls reach this listener sooner. Until one is received, a signal interrupts it. */
void trapped_calls_hasten(int listener);

int trapped_call_receive(int listener, struct trapped_call *out);

enum trapped_kind {
    TRAPPED_SYNC,
    TRAPPED_CONNECT,
    TRAPPED_SENDTO,
    TRAPPED_CLONE,
    TRAPPED_UNSHARE,
};

enum trapped_kind trapped_call_kind(const struct trapped_call *call);

/* Fails unless the call still waits. Until then, the id of its thread passes to no other. */
int trapped_call_check(const struct trapped_call *call);

/* The IP address that a connect() or sendto() names, or -EAFNOSUPPORT. */
int trapped_call_address(const struct trapped_call *call, union address *out);

/* Returns a descriptor for the socket that it names. */
int trapped_call_socket(const struct trapped_call *call);

/* The call returns `result`, which is 0 or a negative errno; or the kernel goes on with it. */
void trapped_call_return(const struct trapped_call *call, int result);
void trapped_call_continue(const struct trapped_call *call);

/* Leads the connections and DNS queries of a run that has --allow out of its private network. */
#pragma once

#include "snapd/sandbox/network.h"

/*
 * Answers the calls on a run's seccomp listener, from a thread. Returns a pipe on which
 * that passes on each sync(), as a struct seccomp_notif.
 */
int redirect_start(struct network *network, int listener);

/*
 * What a pull accepts of another store's records. A replay does what a run's record says, so only
 * fields that are marked TRAVELS pass: nothing that names a path of the host, opens the network,
 * asks for a secret, or lifts a limit.
 */
#pragma once

#include "snapd/remote/push_manifest.h"

/* Refuses lists that would take too long to go through. Call it first. */
int admit_sizes(const struct push_manifest *manifest, struct error *error);

/*
 * Fills in the config and the run of `out`, which are empty, with what passes of those of `given`.
 * Adds the options that it drops to `dropped`, in the words of the command line. Returns -EBADMSG
 * for a value that no store could have written. With NULL for `cgroups`, every limit counts as
 * enforceable.
 */
int admit(struct cgroups *cgroups, const struct push_manifest *given, struct push_manifest *out,
          struct strings *dropped);

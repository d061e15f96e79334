/*
 * What a store takes over from another's records. A replay does as a run's record says, so only
 * what is listed here passes: nothing that names a path of the host, opens the network, asks for a
 * secret, or lifts a limit. Each call adds to `dropped` what it leaves out, in the words of the
 * command line, and gives -EBADMSG for a field of the wrong form.
 */
#pragma once

#include "snapd/core/daemon.h"

/* Comes first, and refuses what would take too long to go through. Either may be NULL. */
int admit_sizes(const json_t *config, const json_t *record, struct error *error);

/* With NULL for `cgroups`, every limit is taken to be enforceable. `config` may be NULL. */
int admit_config(struct cgroups *cgroups, const json_t *config, json_t *dropped, json_t **out);

/* The record that it gives names no workspace and no snapshot. */
int admit_run(struct cgroups *cgroups, const json_t *record, json_t *dropped, json_t **out);

/* The list of what a push left out, which may be NULL. */
int admit_left_out(const json_t *given, json_t **out);

/*
 * Whether a workspace needs its setup. A setup that succeeds leaves the digest of its command
 * and inputs in the workspace's /tmp. So that goes with its results through fork, restore and undo.
 */
#pragma once

#include "snapd/project/project.h"

struct digest {
    char text[32 + 1];
};

struct digest digest_of(const void *bytes, size_t length);

/* Returns 1 if it is due. Adds to `notices` a sentence for each input that matches nothing. */
int setup_is_due(const struct caller *caller, const struct project *project, struct digest *out,
                 struct strings *notices);

/* The command that runs it, and leaves the digest. */
int setup_command(const struct project *project, struct digest digest, struct strings *out);

/* The environment of a run. Variables are given as lists of NAME=VALUE strings, up to a NULL. */
#pragma once

#include "fs/base/buf.h"

struct identity {
    const char *user, *home; /* borrowed from the caller's variables, or fixed */
};

struct identity environment_identity(char *const *caller);

/* Checks what --env was given: NAME or NAME=VALUE. */
int environment_check(const char *setting, struct error *error);

/* Keeps of the caller's variables only those that carry no secret, then applies `settings`. */
int environment_build(char *const *caller, char *const *settings, struct buf *out);

/* Replaces or adds a variable. */
int environment_set(struct buf *env, const char *name, const char *value);

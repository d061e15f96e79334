/* The environment of a run. Variables are given as lists of NAME=VALUE strings, up to a NULL. */
#pragma once

#include "fs/base/buf.h"

struct identity {
    const char *user, *home; /* borrowed from the caller's variables, or fixed */
};

struct identity environment_identity(char *const *caller);

/* Keeps of the caller's variables only those that carry no secret, then applies `settings`. */
int environment_build(char *const *caller, char *const *settings, struct strings *out);

/* Of the caller's variables, those on which a run with these settings depends. */
int environment_select(char *const *caller, char *const *settings, struct strings *out);

/*
 * The same two functions for an image, which has its own paths and locale. `defaults` is its ENV.
 */
int environment_build_in_image(char *const *caller, struct identity identity, char *const *defaults,
                               char *const *settings, struct strings *out);
int environment_select_in_image(char *const *caller, char *const *settings, struct strings *out);

const char *environment_get(char *const *variables, const char *name);

/* Replaces or adds a variable. */
int environment_set(struct strings *env, const char *name, const char *value);

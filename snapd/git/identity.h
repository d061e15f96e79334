/* Under which name a run commits. */
#pragma once

#include "fs/base/buf.h"

/*
 * Appends a git configuration with the name and address that the caller has in `origin`, and with
 * nothing else of the caller's, where there may be tokens and helper programs.
 */
int git_identity_config(char *const *caller, const char *origin, struct buf *out);

/* Whether a text has the form that git_identity_config() gives, and so can set nothing else. */
bool git_identity_is_all(const char *config);

/* The identity as variables, set in `env`. `origin` may be NULL. */
int git_identity_variables(char *const *caller, const char *origin, struct strings *env);

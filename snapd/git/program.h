/* The caller's own git, run on the host. */
#pragma once

#include "fs/base/buf.h"

/* Adds those of the caller's variables that choose a git and its configuration. */
int git_program_environment(char *const *caller, struct strings *env);

/* Takes out of PATH what a run can write to, since that git may be a script that calls others. */
int git_program_confine_path(const char *origin, struct strings *env);

/*
 * Gives 1 with the first git on PATH that no run can have put there, or 0. `origin` may be NULL.
 * `tried`, unless NULL, receives each path that was looked at.
 */
int git_program_find(char *const *env, const char *origin, struct buf *out, struct strings *tried);

/* Appends what a command prints, and gives its exit status, or -ETIMEDOUT after ten seconds. */
int git_program_query(char *const *argv, char *const *env, struct buf *answer);

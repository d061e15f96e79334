/* Finding the programs of the host that some features need. */
#pragma once

#include "fs/base/buf.h"

/*
 * Gives 1 with the first program of that name that no run can have put there, or 0. `directories`
 * is a list like PATH. `origin` may be NULL. `tried`, unless NULL, receives each path looked at.
 */
int program_search(const char *name, const char *directories, const char *origin, struct buf *out,
                   struct strings *tried);

enum optional_program {
    PROGRAM_GIT,
    PROGRAM_GDB,
    PROGRAM_SKOPEO,
    PROGRAM_BUILDAH,
    OPTIONAL_PROGRAMS,
};

/* It is also that of its package. */
const char *program_name(enum optional_program program);

/* Returns -ENOTSUP, with an error that says what needs the program and which package has it. */
int program_explain_missing(enum optional_program program, struct error *error);

/* Searches the PATH of `env`. If the program is not there, fails as the function above does. */
int program_find(enum optional_program program, char *const *env, const char *origin,
                 struct buf *out, struct error *error);

/*
 * The tables of version managers and of package managers' settings.
 *
 * A place is a list of paths with colons between them, each of which starts with "/", "~" or
 * "$VARIABLE". The first whose variable is set counts. The last is the default.
 */
#pragma once

#include "fs/base/buf.h"
#include "snapd/toolchains/redact.h"

/* One is in use if PATH leads into its root, or has its program. Any field may be NULL. */
struct manager {
    const char *root;         /* a place, whose first variable tells a run where it is */
    const char *const *signs; /* the entries by which a root is known wherever it is */
    const char *program;
    const char *parts;        /* a pattern for the entries of the root that are shown; NULL: all */
    const char *entered;      /* a pattern for paths in those that are shown entry by entry */
    const char *copied;       /* a part that a run gets a copy of, as the manager writes it */
    const char *covered;      /* a directory within those that is not */
    bool is_closed;           /* its links all lead to its own parts, or are not to be followed */
    const char *variables;    /* a pattern for the caller's that a run gets */
    const char *const *sets;  /* variables that a run needs, as the root is read-only */
    const char *const *above; /* its files that count also in the directories above a project */
};

enum {
    MANAGERS = 12
};

extern const struct manager managers[MANAGERS];

/* A run finds it in the default place. */
struct settings_file {
    const char *place;
    enum syntax syntax;
    const char *entries; /* if the place is a directory, a pattern for its files */
};

/* These end in a NULL. A trust store is a directory of symlinks to what the user trusts. */
extern const struct settings_file settings_files[];
extern const char *const trust_stores[];

/* Patterns: for settings that are variables, and for the keys of settings. */
extern const char settings_variables[], keys_of_written_paths[], keys_of_read_paths[];

/* Appends a place's path. Returns the index of the alternative that counts. */
int place_find(const char *place, char *const *env, const char *home, struct buf *out);
int place_default(const char *place, const char *home, struct buf *out);

/* Sets in `out` those of the caller's variables that a place names. */
int place_record(const char *place, char *const *env, struct strings *out);

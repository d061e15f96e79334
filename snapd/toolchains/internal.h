/* What the steps of toolchains_plan() share. */
#pragma once

#include "snapd/toolchains/managers.h"
#include "snapd/toolchains/toolchains.h"

struct finder {
    const struct toolchain_search *search;
    struct host_mounts *host_mounts;
    enum host_mount_kind kind;
    bool in_use[MANAGERS];
    struct strings roots;        /* of the managers in use */
    struct strings targets;      /* of the links in the directories of PATH */
    const struct strings *given; /* this and `out` are NULL in a search for git */
    struct toolchains *out;
};

/* search.c */

#define AUTO_FINDER AUTO(finder_release)
void finder_release(struct finder *finder);

/* Adds the names in a directory, if it can be read. */
int search_list(const char *path, struct strings *names);

/* Shows the caller's PATH, the managers that it uses, and these Pythons. */
int search_show_all(struct finder *finder, const struct strings *pythons);

/* Shows one path, unless that would give too much away. Returns 1 if it is now visible. */
int search_show(const struct finder *finder, const char *path);

/* The same, but under HOST_ASIDE. Returns 0 also if it is visible in its own place. */
int search_show_aside(const struct finder *finder, const char *path);

/* Returns 1 with the first directory of PATH that has a program. */
int search_path(const struct finder *finder, const char *program, struct buf *out);

/* Has the program that a symlink leads to shown. */
int search_note_target(struct finder *finder, const char *link, const char *target);

/* Whether a run can write at a path. */
bool search_is_writable(const struct finder *finder, const char *path);

/* installs.c */

/* Carries a link to each program in a directory that is shown aside. */
int installs_link_bin(struct finder *finder, const char *bin);

/* Carries into `directory` a link to each package in `source`, a node_modules that a run sees. */
int installs_link_packages(struct finder *finder, const char *source, const char *directory);

int installs_show_user_site(const struct finder *finder);

/* settings.c */

int settings_carry_all(const struct finder *finder);

/* Returns 1 with what a run may have of a file, if it exists, and hides an original with a token.
 */
int settings_read(const struct finder *finder, const char *path, enum syntax syntax,
                  struct buf *out);

/* npm.c. It comes after the settings, which may have chosen a prefix. */
int npm_give_prefix(struct finder *finder);

/* The paths of the host that a run sees, each read-only and in its own place. */
#pragma once

#include "fs/base/buf.h"

struct sight {
    char *path; /* absolute and normal */
    enum sight_kind {
        SIGHT_SYSTEM,
        SIGHT_TOOLCHAIN,
        SIGHT_GIT,    /* named by the user's git configuration */
        SIGHT_ASKED,  /* by --ro */
        SIGHT_HIDDEN, /* lies within another, and is covered with something empty */
    } kind;
    bool directory;
    const char *stand_in; /* a generated file that is shown in its place, or NULL; not owned */
};

/* Whether it is shown, and is no part of the system. */
static inline bool sight_is_guest(const struct sight *sight)
{
    return sight->kind != SIGHT_SYSTEM && sight->kind != SIGHT_HIDDEN;
}

/* The lists are arrays of struct sight. */
void sights_free(struct buf *sights);

/* Does nothing for a path that is missing, or that is in sight already. */
int sights_add(struct buf *sights, const char *path, enum sight_kind kind);

void sights_remove(struct buf *sights, size_t index);

/* Covers a path that is in sight. */
int sights_cover(struct buf *sights, const char *path, bool directory);

/* Covers directories, free of symlinks and up to a NULL, wherever they would otherwise be seen. */
int sights_hide(struct buf *sights, char *const *directories);

/* Covers a path, free of symlinks, unless --ro asked for it. Gives 1 if it was in sight. */
int sights_withhold(struct buf *sights, const char *real, const char *stand_in);

/* Shows a generated file at the path of one of the host's that is not in sight. */
int sights_add_stand_in(struct buf *sights, const char *path, const char *stand_in);

bool sights_include(const struct buf *sights, const char *path);

/* Makes a path absolute, against `directory`, and normal, by its spelling alone. */
int sights_tidy(const char *directory, const char *path, struct buf *out);

/* system.c: /usr and its like, and an allow-list of /etc. */
int sights_add_system(struct buf *sights, bool host_network);

/* toolchains.c: what the programs on PATH need, and nothing that holds a credential. */
struct toolchain_search {
    char *const *env;   /* the run's */
    const char *origin; /* or NULL */
    const char *home;
    char *const *forbidden; /* nothing within these is looked at, up to a NULL */
};

int sights_add_toolchains(struct buf *sights, const struct toolchain_search *search);

/* Shows a directory, or a program with its installation, by the same rules. Gives 1 if it is. */
int sights_add_for_git(struct buf *sights, const struct toolchain_search *search, const char *path);

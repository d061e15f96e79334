/* The host paths that a run sees, each mounted read-only at the same path. */
#pragma once

#include "fs/base/buf.h"

struct host_mount {
    char *path; /* absolute and normal */
    enum host_mount_kind {
        HOST_MOUNT_SYSTEM,
        HOST_MOUNT_TOOLCHAIN,
        HOST_MOUNT_GIT,       /* named by the user's git configuration */
        HOST_MOUNT_REQUESTED, /* by --ro */
        HOST_MOUNT_HIDDEN,    /* lies within another, and is covered with something empty */
    } kind;
    bool directory;
    const char *stand_in; /* a generated file that is shown in its place, or NULL; not owned */
};

DEFINE_ARRAY(host_mounts, struct host_mount);

/* Whether it is visible and not part of the system directories. */
static inline bool host_mount_is_extra(const struct host_mount *host_mount)
{
    return host_mount->kind != HOST_MOUNT_SYSTEM && host_mount->kind != HOST_MOUNT_HIDDEN;
}

void host_mounts_free(struct host_mounts *host_mounts);

/* Does nothing for a path that is missing or already visible. */
int host_mounts_add(struct host_mounts *host_mounts, const char *path, enum host_mount_kind kind);

void host_mounts_remove(struct host_mounts *host_mounts, size_t index);

/* Hides a visible path under an empty mount. */
int host_mounts_cover(struct host_mounts *host_mounts, const char *path, bool directory);

/* Hides each directory wherever it would be visible. The list has no symlinks, and ends in NULL. */
int host_mounts_hide(struct host_mounts *host_mounts, char *const *directories);

/* Hides a path, free of symlinks, unless --ro requested it. Returns 1 if it was visible. */
int host_mounts_withhold(struct host_mounts *host_mounts, const char *real, const char *stand_in);

/* Mounts a generated file in place of a host file that is not visible. */
int host_mounts_add_stand_in(struct host_mounts *host_mounts, const char *path,
                             const char *stand_in);

bool host_mounts_contain(const struct host_mounts *host_mounts, const char *path);

/* Makes a path absolute, against `directory`, and normalizes it without following symlinks. */
int normalize_path(const char *directory, const char *path, struct buf *out);

/* system.c: /usr and its like. For /etc, see etc_copy.h. */
int host_mounts_add_system(struct host_mounts *host_mounts, bool host_network);

/* toolchains.c: what the programs on PATH need, and nothing that holds a credential. */
struct toolchain_search {
    char *const *env;   /* the run's */
    const char *origin; /* or NULL */
    const char *home;
    char *const *forbidden; /* nothing within these is looked at, up to a NULL */
};

int host_mounts_add_toolchains(struct host_mounts *host_mounts,
                               const struct toolchain_search *search);

/* Shows a directory, or a program with its installation, by the same rules. Returns 1 if it is. */
int host_mounts_add_for_git(struct host_mounts *host_mounts, const struct toolchain_search *search,
                            const char *path);

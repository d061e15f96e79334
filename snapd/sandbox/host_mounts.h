/* The host paths that a run sees, each mounted read-only at the same path. */
#pragma once

#include "fs/base/buf.h"

/* Where a run finds a path of the host whose own place is the workspace's. */
#define HOST_ASIDE "/.host"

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
    bool is_real;         /* its source is known to have no symlink in it */
    bool is_aside;        /* and then the path starts with HOST_ASIDE */
};

DEFINE_ARRAY(host_mounts, struct host_mount);

static inline const char *host_mount_source(const struct host_mount *host_mount)
{
    return host_mount->path + (host_mount->is_aside ? strlen(HOST_ASIDE) : 0);
}

/* Whether it is visible and not part of the system directories. */
static inline bool host_mount_is_extra(const struct host_mount *host_mount)
{
    return host_mount->kind != HOST_MOUNT_SYSTEM && host_mount->kind != HOST_MOUNT_HIDDEN;
}

void host_mounts_free(struct host_mounts *host_mounts);

/* Does nothing for a path that is missing or already visible. */
int host_mounts_add(struct host_mounts *host_mounts, const char *path, enum host_mount_kind kind);

/* The same for a path that resolves to `real`, which is shown as well. */
int host_mounts_add_resolved(struct host_mounts *host_mounts, const char *path, const char *real,
                             enum host_mount_kind kind);

/* Shows a directory of a toolchain under HOST_ASIDE. It then counts as visible. */
int host_mounts_add_aside(struct host_mounts *host_mounts, const char *path, const char *real);

/* What comes before a path where a run sees it: HOST_ASIDE, or "". */
const char *host_mounts_prefix(const struct host_mounts *host_mounts, const char *path);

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

/* Adds /usr and its like. For /etc, see etc_copy.h. */
int host_mounts_add_system(struct host_mounts *host_mounts, bool host_network);

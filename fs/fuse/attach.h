/* Mounting and unmounting a FUSE connection, with or without root. */
#pragma once

#include "fs/base/buf.h"

#include <stdbool.h>

/* Returns the connection's descriptor. */
int attach_mount(const char *path, bool allow_other, struct error *error);

/* For a process in a user namespace: mounts for all of its users, with working setuid bits. */
int attach_in_namespace(int device, const char *path);

/*
 * Whether a place, and all below it, is one where the usual AppArmor profile lets fusermount3
 * mount; or there is no such profile. An administrator may have allowed more.
 */
bool attach_is_allowed(const char *path);

/* A lazy unmount succeeds while the mount is in use. */
int attach_unmount(const char *path, bool lazy, struct error *error);

/* Removes the mounts on `path` whose daemon has died. */
void attach_clear_stale(const char *path);

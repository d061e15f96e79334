/*
 * A mount that other users than the daemon's can use, and whose setuid bits count, has to be made
 * in a user namespace, and serves no process outside that. It lives in a mount namespace that holds
 * nothing else, and ends with the last descriptor of that namespace and the last copy of the mount.
 */
#pragma once

/* Gives /dev/fuse and the mount namespace, whose root is made on the directory `scratch`. */
int private_mount_make(int user_namespace, const char *scratch, int *device, int *mount_namespace);

/* Runs `work` with the calling thread's descriptors, where the mount is at PRIVATE_MOUNT_PATH. */
int private_mount_visit(int mount_namespace, int (*work)(void *context), void *context);

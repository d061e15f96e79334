/*
 * How the daemon describes a sandbox's files to snapfs-init: a series of steps, each a byte for its
 * kind, then a path in the sandbox and an argument, both ending in a NUL. Missing directories above
 * a path are made.
 */
#pragma once

enum mount_plan_step {
    MOUNT_PLAN_TMPFS = 1, /* an empty, writable directory: "[MODE [UID GID]]", by default 0755 */
    MOUNT_PLAN_TERMINALS, /* a devpts of the sandbox's own */
    MOUNT_PLAN_BIND,      /* shows the keeper's path of the argument, and the mounts below it */
    MOUNT_PLAN_BIND_READ_ONLY,
    MOUNT_PLAN_BIND_DEVICE, /* the only kind whose device nodes work */
    MOUNT_PLAN_SYMLINK,     /* to the argument */
    MOUNT_PLAN_FILE,        /* that holds the argument */
    MOUNT_PLAN_SCRIPT,      /* the same, executable */
    MOUNT_PLAN_DIRECTORY,
    MOUNT_PLAN_SEAL,      /* makes the mount there read-only, but not those below it */
    MOUNT_PLAN_SYS_PARTS, /* those of the host's /sys that the argument lists, between spaces */
    MOUNT_PLAN_SYS,       /* a sysfs of the keeper's network; the same where that is refused */
};

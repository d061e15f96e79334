/*
 * How the daemon describes a sandbox's files to snapfs-init: a series of steps, each a byte for its
 * kind, then a path in the sandbox and an argument, both ending in a NUL. Missing directories above
 * a path are made.
 */
#pragma once

enum blueprint_step {
    BLUEPRINT_TMPFS = 1, /* an empty, writable directory */
    BLUEPRINT_TERMINALS, /* a devpts of the sandbox's own */
    BLUEPRINT_BIND,      /* shows the keeper's path of the argument, and the mounts below it */
    BLUEPRINT_BIND_READ_ONLY,
    BLUEPRINT_BIND_DEVICE, /* the only kind whose device nodes work */
    BLUEPRINT_SYMLINK,     /* to the argument */
    BLUEPRINT_FILE,        /* that holds the argument */
    BLUEPRINT_SCRIPT,      /* the same, executable */
    BLUEPRINT_DIRECTORY,
    BLUEPRINT_SEAL, /* makes the mount there read-only, but not those below it */
};

/*
 * Finding out whether anything still holds a sandbox's root mount: an open file, a mapping, a
 * working directory, or a descriptor on its way through a socket, in any process at all.
 *
 * The mounts below a sandbox's root are locked to it, so the kernel frees them only with the root.
 * One of them, /dev, is a filesystem of that sandbox alone, and inotify tells when it ends.
 */
#pragma once

#include <stdbool.h>

/* Takes a descriptor of the sandbox's /dev, which the watch does not hold. Returns 0 on failure. */
int root_watch_begin(int devices);

/* Ends a watch, and returns whether the root is known to be gone. */
bool root_watch_end(int watch);

/*
 * What /proc still tells of a process that is exiting. Its last thread gives up the process's
 * memory, and then waits until the pages that it dirtied are written. Meanwhile the process has no
 * mappings to list, and only root can follow its descriptors.
 */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

/* Whether it is exiting, and still has this file open for reading and writing. */
bool exiting_has_open(pid_t process, dev_t device, ino_t inode);

/* Whether it is exiting, can see this filesystem, and is held up. Waits while it runs. */
bool exiting_is_blocked(pid_t process, dev_t device);

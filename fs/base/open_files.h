/* What other processes have open, as far as /proc shows them to this user. */
#pragma once

#include <sys/types.h>

/*
 * Gives the id of another process that has a file open or as its working directory, or 0. No
 * request goes to the file's filesystem, so that may be one of ours. Inode 0 stands for any on the
 * device.
 */
int file_is_open_elsewhere(dev_t device, ino_t inode);

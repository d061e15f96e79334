/* Directories and paths of the host. */
#pragma once

#include "fs/base/buf.h"

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

/* Adds the names in a directory to a list of strings, sorted, without "." and "..". */
int list_directory(int directory, struct strings *names);

/* Makes a directory and its missing parents. */
int make_directories(const char *path, mode_t mode);

/* Opens a directory that must be empty, making it if only it is missing. */
int open_empty_directory(const char *path, bool *made, struct error *error);

/* Removes `name` and all below it, whatever the modes, following no symlink. */
int remove_tree(int directory, const char *name);

/* openat2(), close-on-exec, with "" for the directory itself. Returns the descriptor. */
int open_resolving(int directory, const char *path, int flags, uint64_t resolve);

/* Whether `path` is `top` or lies below it. Both are normalised; "" is above every path. */
bool path_is_within(const char *path, const char *top);

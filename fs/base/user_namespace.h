/* The user namespaces of processes, by their inode numbers. */
#pragma once

#include <stddef.h>
#include <stdint.h>
#include <sys/types.h>

/*
 * Returns the one of `wanted` that a thread is in, or that lies above the thread's. If there is
 * none it returns the thread's own, and 0 if that is gone or not ours to look at.
 */
uint64_t user_namespace_find(pid_t thread, const uint64_t *wanted, size_t count);

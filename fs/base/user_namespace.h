/* Finding and entering user namespaces. Those of processes are known by their inode numbers. */
#pragma once

#include <stddef.h>
#include <stdint.h>
#include <sys/types.h>

/*
 * Returns the one of `wanted` that a thread is in, or that lies above the thread's. If there is
 * none it returns the thread's own, and 0 if that is gone or not ours to look at.
 */
uint64_t user_namespace_find(pid_t thread, const uint64_t *wanted, size_t count);

/* Returns a descriptor of the user namespace that owns another namespace. */
int user_namespace_of(int namespace);

/*
 * Calls `work` with every capability in a user namespace that this user owns. No thread can enter
 * one, so a process stands in for the calling thread, with the same memory and descriptors.
 */
int user_namespace_call(int user_namespace, int (*work)(void *context), void *context);

/* Makes the working directory the root of the mount namespace, and drops all else from it. */
int namespace_pivot_here(void);

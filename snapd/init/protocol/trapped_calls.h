/* The system calls that snapfs-init makes wait for the daemon. */
#pragma once

#include <linux/audit.h>
#include <linux/seccomp.h>
#include <sys/syscall.h>

/* In the environment that bubblewrap gives snapfs-init: connect() and sendto() wait too. */
#define TRAP_NETWORK_VARIABLE "SNAPFS_TRAP_NETWORK"

/* With this one too, they wait only if the tracer has put CALL_MARK in the descriptor's high half.
 */
#define TRAP_MARKED_VARIABLE "SNAPFS_TRAP_MARKED"
#define CALL_MARK 0x736e6170

/* The same for --nested. */
#define NESTED_VARIABLE "SNAPFS_NESTED"

#ifdef __s390x__
#define CLONE_FLAGS_ARGUMENT 1
#else
#define CLONE_FLAGS_ARGUMENT 0
#endif

#define LISTENER_FLAGS (SECCOMP_FILTER_FLAG_NEW_LISTENER | SECCOMP_FILTER_FLAG_WAIT_KILLABLE_RECV)

/* A run's first filter refuses any architecture but the native one and its 32-bit form. */
#if defined(__x86_64__)
enum {
    COMPAT_ARCH = AUDIT_ARCH_I386,
    COMPAT_SYNC = 36,
    COMPAT_SYNCFS = 344,
    COMPAT_CONNECT = 362,
    COMPAT_SENDTO = 369,
    COMPAT_CLONE = 120,
    COMPAT_UNSHARE = 310,
    COMPAT_SECCOMP = 354,
};
#else
enum {
    COMPAT_ARCH = AUDIT_ARCH_ARM,
    COMPAT_SYNC = 36,
    COMPAT_SYNCFS = 373,
    COMPAT_CONNECT = 283,
    COMPAT_SENDTO = 290,
    COMPAT_CLONE = 120,
    COMPAT_UNSHARE = 337,
    COMPAT_SECCOMP = 383,
};
#endif

/*
 * A shortcut is a system call that a task makes without a stop, since it cannot wait for another
 * task or wake one. shortcut.c is the task's side, exact/shortcuts.c the tracer's, and
 * exact/call_sites.c leads a program there. This header is also compiled into the vDSO.
 */
#pragma once

#include "snapd/init/protocol/schedule.h"

#include <sys/syscall.h>

/* A page for the code that joins a program to shortcut.c, in reach of one that is linked low. */
#define LOW_STUBS 0x100000

/* The vDSO makes this call in order to stop. */
#define SHORTCUT_STOP SYS_sched_yield

/* When a call is a shortcut. A plain file is a regular one or a directory. */
enum shortcut_rule {
    SHORTCUT_NEVER,
    SHORTCUT_ALWAYS,
    SHORTCUT_MEMORY,  /* unless it is on the stack, which a thread may unmap as it ends */
    SHORTCUT_MAP,     /* the same, and unless it maps a file's code */
    SHORTCUT_WAKE,    /* if no task waits on that private futex */
    SHORTCUT_STATUS,  /* always, and its answer is logged */
    SHORTCUT_POLL,    /* if it need not wait, and its answer is logged too */
    SHORTCUT_PATH,    /* this and the rest: if no task waits for files to change */
    SHORTCUT_OPEN,    /* unless it is a FIFO */
    SHORTCUT_FILE,    /* on a plain file */
    SHORTCUT_READ,    /* on one that the kernel does not make up, or as SHORTCUT_EVENT */
    SHORTCUT_EVENT,   /* a read that cannot wait, of an eventfd or the like */
    SHORTCUT_REPLACE, /* on a plain file in the second argument */
    SHORTCUT_WATCH,   /* on one in the third, if no task of the process polls */
};

static inline enum shortcut_rule shortcut_rule(uint64_t call)
{
    static const uint8_t rules[] = {
        [SYS_brk] = SHORTCUT_ALWAYS,        [SYS_munmap] = SHORTCUT_MEMORY,
        [SYS_mremap] = SHORTCUT_MEMORY,     [SYS_mprotect] = SHORTCUT_MEMORY,
        [SYS_madvise] = SHORTCUT_MEMORY,    [SYS_access] = SHORTCUT_ALWAYS,
        [SYS_faccessat] = SHORTCUT_ALWAYS,  [SYS_readlinkat] = SHORTCUT_ALWAYS,
        [SYS_chdir] = SHORTCUT_ALWAYS,      [SYS_prlimit64] = SHORTCUT_ALWAYS,
        [SYS_fchdir] = SHORTCUT_ALWAYS,     [SYS_fadvise64] = SHORTCUT_ALWAYS,
        [SYS_faccessat2] = SHORTCUT_ALWAYS, [SYS_mmap] = SHORTCUT_MAP,
        [SYS_futex] = SHORTCUT_WAKE,        [SYS_stat] = SHORTCUT_STATUS,
        [SYS_lstat] = SHORTCUT_STATUS,      [SYS_fstat] = SHORTCUT_STATUS,
        [SYS_newfstatat] = SHORTCUT_STATUS, [SYS_mkdir] = SHORTCUT_PATH,
        [SYS_mkdirat] = SHORTCUT_PATH,      [SYS_rmdir] = SHORTCUT_PATH,
        [SYS_unlink] = SHORTCUT_PATH,       [SYS_unlinkat] = SHORTCUT_PATH,
        [SYS_rename] = SHORTCUT_PATH,       [SYS_renameat] = SHORTCUT_PATH,
        [SYS_symlink] = SHORTCUT_PATH,      [SYS_symlinkat] = SHORTCUT_PATH,
        [SYS_chmod] = SHORTCUT_PATH,        [SYS_fchmod] = SHORTCUT_PATH,
        [SYS_fchmodat] = SHORTCUT_PATH,     [SYS_ftruncate] = SHORTCUT_PATH,
        [SYS_utimensat] = SHORTCUT_PATH,    [SYS_openat] = SHORTCUT_OPEN,
        [SYS_close] = SHORTCUT_FILE,        [SYS_write] = SHORTCUT_FILE,
        [SYS_pwrite64] = SHORTCUT_FILE,     [SYS_ioctl] = SHORTCUT_FILE,
        [SYS_read] = SHORTCUT_READ,         [SYS_pread64] = SHORTCUT_READ,
        [SYS_getdents64] = SHORTCUT_READ,   [SYS_dup2] = SHORTCUT_REPLACE,
        [SYS_epoll_ctl] = SHORTCUT_WATCH,   [SYS_epoll_wait] = SHORTCUT_POLL,
        [SYS_epoll_pwait] = SHORTCUT_POLL,
    };
    return call < sizeof(rules) ? rules[call] : SHORTCUT_NEVER;
}

static inline uint64_t shortcut_futex_bit(uint64_t address)
{
    return UINT64_C(1) << (address * UINT64_C(0x9e3779b97f4a7c15) >> 58);
}

static inline struct tape_shortcuts *tape_shortcuts(char *tape)
{
    return (struct tape_shortcuts *)(void *)(tape + SHORTCUTS_START);
}

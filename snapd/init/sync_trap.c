/*
 * Linux passes neither sync() nor syncfs() on to a FUSE filesystem. So a second seccomp filter
 * makes them wait for the daemon, which gets the filter's listener. It is written by hand because
 * bubblewrap cannot make a listener, and snapfs-init has no libseccomp.
 */
#include "snapd/init/init.h"

#include <linux/audit.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <stddef.h>
#include <sys/syscall.h>
#include <unistd.h>

/* The first filter refuses any architecture but the native one and its 32-bit form. */
#if defined(__x86_64__)
enum {
    COMPAT_ARCH = AUDIT_ARCH_I386,
    COMPAT_SYNC = 36,
    COMPAT_SYNCFS = 344
};
#else
enum {
    COMPAT_ARCH = AUDIT_ARCH_ARM,
    COMPAT_SYNC = 36,
    COMPAT_SYNCFS = 373
};
#endif

#define LOAD(field) BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, field))
#define IF_EQUAL(value, then, otherwise) BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, value, then, otherwise)

int sync_trap_install(void)
{
    struct sock_filter steps[] = {
        LOAD(arch),
        IF_EQUAL(COMPAT_ARCH, 3, 0),
        LOAD(nr),
        IF_EQUAL(SYS_sync, 4, 0),
        IF_EQUAL(SYS_syncfs, 3, 4),
        LOAD(nr),
        IF_EQUAL(COMPAT_SYNC, 1, 0),
        IF_EQUAL(COMPAT_SYNCFS, 0, 1),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_USER_NOTIF),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
    };
    return (int)syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER,
                        SECCOMP_FILTER_FLAG_NEW_LISTENER | SECCOMP_FILTER_FLAG_WAIT_KILLABLE_RECV,
                        &(struct sock_fprog){sizeof(steps) / sizeof(*steps), steps});
}

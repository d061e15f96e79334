/*
 * A second seccomp filter makes some calls wait for the daemon, which gets the filter's listener:
 * sync() and syncfs(), which Linux does not pass on to a FUSE filesystem; and under --allow the
 * calls that name an address. It is written by hand because bubblewrap cannot make a listener, and
 * snapfs-init has no libseccomp.
 */
#include "snapd/init/init.h"
#include "snapd/init/protocol/trapped_calls.h"

#include <linux/filter.h>
#include <netinet/in.h>
#include <stddef.h>
#include <stdlib.h>
#include <unistd.h>

#define LOAD(field) BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, field))
#define IF_EQUAL(value, then, otherwise) BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, value, then, otherwise)

/* Of the calls of sendto(), only those to an IPv4 address wait, as DNS queries go to one. */
int call_trap_install(void)
{
    bool network = getenv(TRAP_NETWORK_VARIABLE);
    struct sock_filter steps[] = {
        LOAD(arch),
        IF_EQUAL(COMPAT_ARCH, 5, 0),
        LOAD(nr),
        IF_EQUAL(SYS_sync, 10, 0),
        IF_EQUAL(SYS_syncfs, 9, 0),
        IF_EQUAL(network ? SYS_connect : SYS_sync, 8, 0),
        IF_EQUAL(network ? SYS_sendto : SYS_sync, 5, 8),
        LOAD(nr),
        IF_EQUAL(COMPAT_SYNC, 5, 0),
        IF_EQUAL(COMPAT_SYNCFS, 4, 0),
        IF_EQUAL(network ? COMPAT_CONNECT : COMPAT_SYNC, 3, 0),
        IF_EQUAL(network ? COMPAT_SENDTO : COMPAT_SYNC, 0, 3),
        LOAD(args[5]),
        IF_EQUAL(sizeof(struct sockaddr_in), 0, 1),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_USER_NOTIF),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
    };
    return (int)syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, LISTENER_FLAGS,
                        &(struct sock_fprog){sizeof(steps) / sizeof(*steps), steps});
}

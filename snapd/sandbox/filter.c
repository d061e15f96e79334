/*
 * A run is confined by what it can see. The filter takes away only what would let it see more, or
 * opens much of the kernel for little use; Unix sockets, threads and ptrace stay. New user
 * namespaces are refused by a second filter, in snapd/init/call_trap.c.
 */
#include "snapd/sandbox/filter.h"

#include "fs/base/io.h"
#include "fs/base/lock.h"

#include <seccomp.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/socket.h>

/* clang-format off */
static const char *const forbidden[] = {
    "add_key", "keyctl", "request_key", /* the session keyring is inherited from the host */
    "bpf", "perf_event_open", "userfaultfd", "syslog",
    "open_by_handle_at",
    "kexec_load", "kexec_file_load", "init_module", "finit_module", "delete_module",
};

/* With --nested these work, in the run's own namespaces. What it was shown is locked there. */
static const char *const for_nesting[] = {
    "mount", "umount", "umount2", "pivot_root", "open_tree", "move_mount", "mount_setattr",
    "fsopen", "fsconfig", "fsmount", "fspick", "setns",
};
/* clang-format on */

/* Programs fall back from these as from an old kernel. A filter cannot read their arguments. */
static const char *const absent[] = {"clone3", "io_uring_setup", "io_uring_enter",
                                     "io_uring_register"};

static int refuse_all(scmp_filter_ctx filter, const char *const *names, size_t count,
                      unsigned number)
{
    for (size_t i = 0; i < count; i++)
        TRY(seccomp_rule_add(filter, SCMP_ACT_ERRNO(number), seccomp_syscall_resolve_name(names[i]),
                             0));
    return 0;
}

/* The kernel reads 32 bits of these arguments, so the upper ones must not tell a call apart. */
static int refuse_if(scmp_filter_ctx filter, int call, unsigned argument, uint32_t mask,
                     uint32_t value)
{
    return seccomp_rule_add(filter, SCMP_ACT_ERRNO(EPERM), call, 1,
                            SCMP_CMP(argument, SCMP_CMP_MASKED_EQ, mask, value));
}

/*
 * A run has one user and one group, and the kernel refuses to give a file to any other. dpkg and
 * tar take that as fatal when they are root, so there the call succeeds, and does nothing.
 */
static int ignore_chown(scmp_filter_ctx filter)
{
    static const char *const calls[] = {"chown",    "fchown",   "lchown",  "chown32",
                                        "fchown32", "lchown32", "fchownat"};
    for (size_t i = 0; i < COUNT_OF(calls); i++) {
        unsigned owner = strcmp(calls[i], "fchownat") == 0 ? 2 : 1;
        for (unsigned argument = owner; argument <= owner + 1; argument++)
            TRY(seccomp_rule_add(filter, SCMP_ACT_ERRNO(0), seccomp_syscall_resolve_name(calls[i]),
                                 1, SCMP_CMP(argument, SCMP_CMP_NE, 0, 0)));
    }
    return 0;
}

static int add_rules(scmp_filter_ctx filter, unsigned flags)
{
    uint32_t native = seccomp_arch_native();
    if (native == SCMP_ARCH_X86_64 || native == SCMP_ARCH_AARCH64)
        TRY(seccomp_arch_add(filter, native == SCMP_ARCH_X86_64 ? SCMP_ARCH_X86 : SCMP_ARCH_ARM));
    TRY(seccomp_attr_set(filter, SCMP_FLTATR_ACT_BADARCH, SCMP_ACT_ERRNO(ENOSYS)));
    TRY(refuse_all(filter, forbidden, COUNT_OF(forbidden), EPERM));
    TRY(refuse_all(filter, absent, COUNT_OF(absent), ENOSYS));
    TRY(flags & FILTER_NESTED ? 0 : refuse_all(filter, for_nesting, COUNT_OF(for_nesting), EPERM));
    TRY(flags & FILTER_FOR_ROOT ? ignore_chown(filter) : 0);
    TRY(refuse_if(filter, SCMP_SYS(ioctl), 1, UINT32_MAX, TIOCSTI));
    TRY(refuse_if(filter, SCMP_SYS(ioctl), 1, UINT32_MAX, TIOCLINUX));
    return refuse_if(filter, SCMP_SYS(socket), 0, UINT32_MAX, AF_VSOCK); /* knows no namespaces */
}

static int build(unsigned flags, struct buf *program)
{
    AUTO_CLOSE int fd = memfd_create("filter", MFD_CLOEXEC);
    if (fd < 0)
        return last_error();
    scmp_filter_ctx filter = seccomp_init(SCMP_ACT_ALLOW);
    int r = filter ? add_rules(filter, flags) ?: seccomp_export_bpf(filter, fd) : -ENOMEM;
    seccomp_release(filter);
    TRY(r);
    r = lseek(fd, 0, SEEK_SET) < 0 ? last_error() : read_rest(fd, program);
    if (r < 0)
        buf_free(program);
    return r;
}

int filter_program(unsigned flags, const struct buf **out)
{
    static struct mutex lock;
    static struct buf programs[FILTER_VARIANTS];
    GUARD(&lock);
    *out = &programs[flags];
    return programs[flags].length ? 0 : build(flags, &programs[flags]);
}

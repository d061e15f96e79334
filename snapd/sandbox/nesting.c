/*
 * With a user namespace and a cgroup namespace of its own, a run could mount the cgroups that it is
 * in, and raise its limits or freeze the daemon. No filter can tell that mount from another. Yet a
 * refusal would break bwrap --unshare-all, so the call is made again without CLONE_NEWCGROUP. The
 * run has a cgroup namespace already, over which it has no capability.
 *
 * The kernel never goes on with a call that has the flag. So whatever fails here, or whatever the
 * run does meanwhile, it gets none.
 */
#include "snapd/sandbox/nesting.h"

#include "snapd/init/protocol/trapped_calls.h"

#include <elf.h>
#include <errno.h>
#include <sched.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <sys/user.h>
#include <sys/wait.h>

enum {
    RESTART = 513 /* the kernel's ERESTARTNOINTR: the call is made again, after any stop */
};

#if defined(__x86_64__)
#define FIRST_ARGUMENT rdi
#elif defined(__aarch64__)
#define FIRST_ARGUMENT regs[0]
#endif

#ifdef FIRST_ARGUMENT
static void clear_flag(pid_t thread, uint64_t flags)
{
    struct user_regs_struct registers;
    struct iovec place = {&registers, sizeof(registers)};
    if (ptrace(PTRACE_GETREGSET, thread, NT_PRSTATUS, &place) < 0 ||
        place.iov_len != sizeof(registers) || registers.FIRST_ARGUMENT != flags)
        return;
    registers.FIRST_ARGUMENT &= ~(uint64_t)CLONE_NEWCGROUP;
    ptrace(PTRACE_SETREGSET, thread, NT_PRSTATUS, &place);
}

/* The thread stops as soon as it has its answer, and before it runs any code of its own. */
static bool repeat_without_cgroup(const struct trapped_call *call)
{
    pid_t thread = (pid_t)call->notice.pid;
    int status;
    if (call->notice.data.arch == COMPAT_ARCH || trapped_call_check(call) < 0 ||
        ptrace(PTRACE_SEIZE, thread, 0, 0) < 0)
        return false;
    ptrace(PTRACE_INTERRUPT, thread, 0, 0);
    trapped_call_return(call, -RESTART);
    if (waitpid(thread, &status, __WALL) < 0 || !WIFSTOPPED(status))
        return true;
    clear_flag(thread, call->notice.data.args[0]);
    if (ptrace(PTRACE_DETACH, thread, 0, status >> 16 ? 0 : WSTOPSIG(status)) < 0)
        waitpid(thread, &status, __WALL); /* it was killed, and its parent hears only after this */
    return true;
}
#else
static bool repeat_without_cgroup(const struct trapped_call *call)
{
    (void)call;
    return false;
}
#endif

bool nesting_answer(const struct trapped_call *call, bool nested)
{
    bool in_second = CLONE_FLAGS_ARGUMENT == 1 && trapped_call_kind(call) == TRAPPED_CLONE;
    uint64_t flags = call->notice.data.args[in_second];
    if (nested && !(flags & CLONE_NEWCGROUP))
        trapped_call_continue(call);
    else if (!nested || !repeat_without_cgroup(call))
        trapped_call_return(call, -EPERM);
    return !nested && (flags & CLONE_NEWUSER);
}

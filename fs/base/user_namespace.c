#include "fs/base/user_namespace.h"

#include "fs/base/cleanup.h"
#include "fs/base/error.h"
#include "fs/base/phrase.h"

#include <fcntl.h>
#include <linux/nsfs.h>
#include <sched.h>
#include <signal.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/mount.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/wait.h>

enum {
    STACK_SIZE = 8 * 1024 * 1024
};

static bool is_among(uint64_t number, const uint64_t *wanted, size_t count)
{
    while (count && wanted[count - 1] != number)
        count--;
    return count > 0;
}

uint64_t user_namespace_find(pid_t thread, const uint64_t *wanted, size_t count)
{
    struct phrase path = phrase("/proc/%d/ns/user", thread);
    struct stat own, above;
    if (stat(path.text, &own) < 0)
        return 0;
    AUTO_CLOSE int fd =
        !count || is_among(own.st_ino, wanted, count) ? -1 : open(path.text, O_RDONLY | O_CLOEXEC);
    while (fd >= 0) {
        AUTO_CLOSE int below = steal_fd(&fd);
        fd = ioctl(below, NS_GET_PARENT);
        if (fd >= 0 && fstat(fd, &above) == 0 && is_among(above.st_ino, wanted, count))
            return above.st_ino;
    }
    return own.st_ino;
}

int user_namespace_of(int namespace)
{
    int fd = ioctl(namespace, NS_GET_USERNS);
    return fd < 0 ? last_error() : fd;
}

struct call {
    int user_namespace;
    int (*work)(void *context);
    void *context;
    pid_t caller;
    int result;
};

/* Were it to outlive the caller's other threads, it could wait for one of their locks for ever. */
static int stand_in(void *argument)
{
    struct call *call = argument;
    if (setns(call->user_namespace, CLONE_NEWUSER) < 0 || prctl(PR_SET_PDEATHSIG, SIGKILL) < 0)
        call->result = last_error();
    else if (getppid() == call->caller)
        call->result = call->work(call->context);
    return 0;
}

/* The calling thread sleeps until the process has ended, which so has its thread-local data. */
int user_namespace_call(int user_namespace, int (*work)(void *context), void *context)
{
    struct call call = {user_namespace, work, context, getpid(), -ECHILD};
    char *stack = mmap(NULL, STACK_SIZE, PROT_READ | PROT_WRITE,
                       MAP_PRIVATE | MAP_ANONYMOUS | MAP_STACK | MAP_NORESERVE, -1, 0);
    if (stack == MAP_FAILED)
        return last_error();
    pid_t pid = clone(stand_in, stack + STACK_SIZE, CLONE_VM | CLONE_VFORK | CLONE_FILES, &call);
    int r = pid < 0 ? last_error() : call.result;
    while (pid > 0 && waitpid(pid, NULL, __WALL) < 0 && errno == EINTR)
        continue;
    munmap(stack, STACK_SIZE);
    return r;
}

int namespace_pivot_here(void)
{
    return syscall(SYS_pivot_root, ".", ".") < 0 || umount2(".", MNT_DETACH) < 0 || chdir("/") < 0
               ? last_error()
               : 0;
}

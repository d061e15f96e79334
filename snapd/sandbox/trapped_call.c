/*
 * The daemon may read a run's memory and take its descriptors, because it owns the run's user
 * namespace. A run can change a call's arguments after they were read, and gains nothing: the
 * kernel goes on with a call only in the private network.
 */
#include "snapd/sandbox/trapped_call.h"

#include "fs/base/io.h"
#include "fs/base/proc_text.h"
#include "snapd/init/protocol/trapped_calls.h"

#include <fcntl.h>
#include <linux/filter.h>
#include <pthread.h>
#include <sys/ioctl.h>
#include <sys/prctl.h>
#include <sys/uio.h>

#ifndef SECCOMP_IOCTL_NOTIF_SET_FLAGS /* since Linux 6.6 */
#define SECCOMP_IOCTL_NOTIF_SET_FLAGS SECCOMP_IOW(4, __u64)
#define SECCOMP_USER_NOTIF_FD_SYNC_WAKE_UP 1UL
#endif

static bool has_listener;

/* A filter stays with the thread that loaded it. */
static void *try_listener(void *unused)
{
    struct sock_filter allow = BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW);
    prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0);
    AUTO_CLOSE int listener = (int)syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, LISTENER_FLAGS,
                                           &(struct sock_fprog){1, &allow});
    has_listener = listener >= 0;
    return unused;
}

static void probe(void)
{
    pthread_t thread;
    if (pthread_create(&thread, NULL, try_listener, NULL) == 0)
        pthread_join(thread, NULL);
}

/* At 3, Yama lets no process look into another. */
bool trapped_calls_work(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, probe);
    AUTO_BUF struct buf scope = {0};
    read_file(AT_FDCWD, "/proc/sys/kernel/yama/ptrace_scope", &scope);
    return has_listener && *buf_text(&scope) != '3';
}

void trapped_calls_hasten(int listener)
{
    ioctl(listener, SECCOMP_IOCTL_NOTIF_SET_FLAGS, SECCOMP_USER_NOTIF_FD_SYNC_WAKE_UP);
}

int trapped_call_receive(int listener, struct trapped_call *out)
{
    *out = (struct trapped_call){.listener = listener};
    return ioctl(listener, SECCOMP_IOCTL_NOTIF_RECV, &out->notice) < 0 ? last_error() : 0;
}

enum trapped_kind trapped_call_kind(const struct trapped_call *call)
{
    bool compat = call->notice.data.arch == COMPAT_ARCH;
    int number = call->notice.data.nr;
    return number == (compat ? COMPAT_CONNECT : SYS_connect)   ? TRAPPED_CONNECT
           : number == (compat ? COMPAT_SENDTO : SYS_sendto)   ? TRAPPED_SENDTO
           : number == (compat ? COMPAT_CLONE : SYS_clone)     ? TRAPPED_CLONE
           : number == (compat ? COMPAT_UNSHARE : SYS_unshare) ? TRAPPED_UNSHARE
                                                               : TRAPPED_SYNC;
}

int trapped_call_check(const struct trapped_call *call)
{
    return ioctl(call->listener, SECCOMP_IOCTL_NOTIF_ID_VALID, &call->notice.id) < 0 ? -ESRCH : 0;
}

int trapped_call_address(const struct trapped_call *call, union address *out)
{
    const __u64 *given =
        call->notice.data.args + (trapped_call_kind(call) == TRAPPED_SENDTO ? 4 : 1);
    size_t size = (socklen_t)given[1] < sizeof(*out) ? (socklen_t)given[1] : sizeof(*out);
    /* NOLINTNEXTLINE(performance-no-int-to-ptr): it points into another process. */
    struct iovec ours = {out, size}, theirs = {(void *)(uintptr_t)given[0], size};
    *out = (union address){.v6 = {0}};
    if (process_vm_readv((pid_t)call->notice.pid, &ours, 1, &theirs, 1, 0) != (ssize_t)size)
        return -EFAULT;
    bool is_ip = out->any.sa_family == AF_INET || out->any.sa_family == AF_INET6;
    return is_ip && size >= address_size(out) ? trapped_call_check(call) : -EAFNOSUPPORT;
}

/* Before Linux 6.9 only a process has a pidfd, and a thread has none. */
static int open_process(unsigned thread)
{

    int fd = (int)syscall(SYS_pidfd_open, thread, 0);
    if (fd >= 0)
        return fd;
    fd = (int)syscall(SYS_pidfd_open, proc_status_pid((pid_t)thread, "Tgid"), 0);
    return fd < 0 ? -ESRCH : fd;
}

int trapped_call_socket(const struct trapped_call *call)
{
    AUTO_CLOSE int process = open_process(call->notice.pid);
    TRY(process < 0 ? process : trapped_call_check(call));
    int fd = (int)syscall(SYS_pidfd_getfd, process, (int)call->notice.data.args[0], 0);
    return fd < 0 ? last_error() : fd;
}

void trapped_call_return(const struct trapped_call *call, int result)
{
    ioctl(call->listener, SECCOMP_IOCTL_NOTIF_SEND,
          &(struct seccomp_notif_resp){.id = call->notice.id, .error = result});
}

void trapped_call_continue(const struct trapped_call *call)
{
    ioctl(call->listener, SECCOMP_IOCTL_NOTIF_SEND,
          &(struct seccomp_notif_resp){.id = call->notice.id,
                                       .flags = SECCOMP_USER_NOTIF_FLAG_CONTINUE});
}

/*
 * The keeper sees the host's files, and its runs see the keeper. They cannot look through
 * /proc/1/root, because each has a user namespace of its own below the keeper's, and the kernel
 * lets nobody trace a process of an outer or a sibling namespace.
 */
#include "fs/base/directory.h"
#include "fs/base/io.h"
#include "fs/base/mount_table.h"
#include "fs/base/process.h"
#include "fs/base/user_namespace.h"
#include "snapd/init/init.h"
#include "snapd/init/protocol/identity.h"

#include <fcntl.h>
#include <net/if.h>
#include <sched.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/mount.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/statvfs.h>

static int checked(long result, const char *action)
{
    return print_failure(result < 0 ? last_error() : 0, action);
}

static int make_user_namespace(void)
{
    uid_t uid = geteuid(), inner_uid = sandbox_uid();
    gid_t gid = getegid(), inner_gid = sandbox_gid();
    TRY(checked(unshare(CLONE_NEWUSER), "create a user namespace"));
    return print_failure(write_setting(AT_FDCWD, "/proc/self/setgroups", "deny")
                     ?: write_setting(AT_FDCWD, "/proc/self/uid_map", "%u %u 1", inner_uid, uid)
                     ?: write_setting(AT_FDCWD, "/proc/self/gid_map", "%u %u 1", inner_gid, gid),
                 "set up a user namespace");
}

int namespaces_hold(void)
{
    TRY(checked(unshare(CLONE_NEWUSER), "create a user namespace"));
    return write_all(FD_DAEMON, "", 1) ?: (int)read_full(FD_DAEMON, &(char){0}, 1);
}

static int join_user_namespace(void)
{
    AUTO_CLOSE int owner = user_namespace_of(FD_MOUNT_NAMESPACE);
    return print_failure(owner < 0                         ? owner
                         : setns(owner, CLONE_NEWUSER) < 0 ? last_error()
                                                           : 0,
                         "join a user namespace");
}

/* A mount can be copied only by a process of its own namespace. */
static int fetch_private_mount(const char *path)
{
    AUTO_CLOSE int theirs = FD_MOUNT_NAMESPACE, copy = -1,
                   ours = open("/proc/self/ns/mnt", O_RDONLY | O_CLOEXEC);
    if (ours < 0 || setns(theirs, CLONE_NEWNS) < 0 ||
        (copy = open_tree(AT_FDCWD, PRIVATE_MOUNT_PATH, OPEN_TREE_CLONE | OPEN_TREE_CLOEXEC)) < 0 ||
        setns(ours, CLONE_NEWNS) < 0 ||
        move_mount(copy, "", AT_FDCWD, path, MOVE_MOUNT_F_EMPTY_PATH) < 0)
        return last_error();
    return 0;
}

static int become_pid_1(void)
{
    pid_t child = fork();
    if (child <= 0)
        return checked(child, "start a keeper");
    close(FD_DAEMON);
    close(STDOUT_FILENO);
    close(STDERR_FILENO);
    process_wait(child);
    _exit(0);
}

static int bring_up_loopback(void)
{
    AUTO_CLOSE int fd = socket(AF_INET, SOCK_DGRAM | SOCK_CLOEXEC, 0);
    struct ifreq device = {.ifr_name = "lo", .ifr_flags = IFF_UP | IFF_LOOPBACK | IFF_RUNNING};
    TRY(checked(fd < 0 ? fd : ioctl(fd, SIOCSIFFLAGS, &device),
                "bring up the namespace's loopback"));
    /* Where this is refused, ports below 1024 are all that is lost. */
    write_setting(AT_FDCWD, "/proc/sys/net/ipv4/ip_unprivileged_port_start", "0");
    return 0;
}

/*
 * Mount points are made by paths that another run can turn into symlinks meanwhile; and a
 * run of root's daemon owns the host's device nodes, so could change their modes. A read-only host
 * answers both.
 */
static int protect_host(const char *writable)
{
    struct mount_attr lock = {.attr_set = MOUNT_ATTR_RDONLY, .propagation = MS_SLAVE},
                      unlock = {.attr_clr = MOUNT_ATTR_RDONLY};
    TRY(checked(mount_setattr(AT_FDCWD, "/", AT_RECURSIVE, &lock, sizeof(lock)),
                "set up a mount namespace"));
    return *writable ? checked(mount_setattr(AT_FDCWD, writable, 0, &unlock, sizeof(unlock)),
                               "reach the workspace's mount")
                     : 0;
}

/* The kernel refuses a new /proc that treats access times otherwise than the host's does. */
static int mount_proc(void)
{
    struct statvfs host;
    TRY(checked(statvfs("/proc", &host), "mount proc"));
    unsigned long times = host.f_flag & ST_NOATIME    ? MS_NOATIME
                          : host.f_flag & ST_RELATIME ? MS_RELATIME
                                                      : MS_STRICTATIME;
    times |= host.f_flag & ST_NODIRATIME ? MS_NODIRATIME : 0;
    return checked(mount("proc", "/proc", "proc", MS_NOSUID | MS_NODEV | MS_NOEXEC | times, NULL),
                   "mount proc");
}

/* To the kernel, a run of root's daemon is root, who needs no capability to read some of /proc. */
static int hide_what_only_root_reads(void)
{
    AUTO_CLOSE int proc = open("/proc", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    AUTO_STRINGS struct strings names = {0};
    TRY(proc < 0 || fchdir(proc) < 0 ? last_error() : list_directory(proc, &names));
    ARRAY_EACH (name, &names) {
        struct stat status;
        if (lstat(*name, &status) == 0 && S_ISREG(status.st_mode) && !(status.st_mode & S_IROTH) &&
            mount("/dev/null", *name, NULL, MS_BIND, NULL) < 0)
            return last_error();
    }
    return 0;
}

static int mount_shared(const char *shared)
{
    if (mount("tmpfs", shared, "tmpfs", MS_NOSUID | MS_NODEV, "mode=700") < 0 ||
        chdir(shared) < 0 || mkdir(ASSEMBLED_ROOT, 0755) < 0 || mkdir(SHARED_RUN, 0755) < 0 ||
        mkdir(SHARED_SHM, 0777) < 0 || chmod(SHARED_SHM, 01777) < 0)
        return last_error();
    return 0;
}

int namespaces_enter(const char *shared, const char *writable, bool host_network, bool has_users)
{
    bool root = geteuid() == 0;
    umask(022);
    TRY(has_users ? join_user_namespace() : make_user_namespace());
    TRY(checked(unshare(CLONE_NEWNS | CLONE_NEWPID | CLONE_NEWIPC | CLONE_NEWUTS |
                        (host_network ? 0 : CLONE_NEWNET)),
                "create a sandbox's namespaces"));
    TRY(has_users ? print_failure(fetch_private_mount(writable), "fetch the workspace's mount")
                  : 0);
    TRY(become_pid_1());
    TRY(protect_host(writable));
    TRY(mount_proc());
    TRY(root ? print_failure(hide_what_only_root_reads(), "mask parts of /proc") : 0);
    TRY(host_network ? 0 : bring_up_loopback());
    TRY(checked(sethostname(HOST_NAME, strlen(HOST_NAME)), "name the namespace"));
    return print_failure(mount_shared(shared), "mount /run");
}

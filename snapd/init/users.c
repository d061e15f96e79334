/*
 * From the keeper to a command, in an image with several users. The run gets a user namespace that
 * maps the image's ids, and owns nothing but a copy of the run's mounts. So the capabilities of its
 * root act on the image's files and the run's processes, and on no network or cgroup.
 *
 * The filters are loaded while the process has CAP_SYS_ADMIN there, in place of no_new_privs. A
 * setuid program can gain nothing beyond the bounding set, which lacks that capability.
 */
#include "fs/base/channel.h"
#include "fs/base/io.h"
#include "fs/base/phrase.h"
#include "fs/base/process.h"
#include "fs/base/user_namespace.h"
#include "snapd/init/init.h"

#include <fcntl.h>
#include <grp.h>
#include <linux/capability.h>
#include <linux/filter.h>
#include <linux/sched.h>
#include <linux/seccomp.h>
#include <sched.h>
#include <signal.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/syscall.h>

#define BIT(capability) (UINT32_C(1) << (capability))

/* Those of a container of Docker's. */
#define ROOTS_CAPABILITIES                                                                        \
    (BIT(CAP_CHOWN) | BIT(CAP_DAC_OVERRIDE) | BIT(CAP_FOWNER) | BIT(CAP_FSETID) | BIT(CAP_KILL) | \
     BIT(CAP_SETGID) | BIT(CAP_SETUID) | BIT(CAP_SETPCAP) | BIT(CAP_NET_BIND_SERVICE) |           \
     BIT(CAP_NET_RAW) | BIT(CAP_SYS_CHROOT) | BIT(CAP_MKNOD) | BIT(CAP_AUDIT_WRITE) |             \
     BIT(CAP_SETFCAP))

/* A tracer keeps these, to follow processes that become other users. */
#define STARTING_CAPABILITIES (ROOTS_CAPABILITIES | BIT(CAP_SYS_ADMIN) | BIT(CAP_SYS_PTRACE))

static int or_errno(long result)
{
    return result < 0 ? last_error() : 0;
}

static int set_capabilities(uint32_t held, uint32_t inheritable)
{
    struct __user_cap_header_struct header = {_LINUX_CAPABILITY_VERSION_3, 0};
    struct __user_cap_data_struct sets[2] = {{held, held, inheritable}};
    return or_errno(syscall(SYS_capset, &header, sets));
}

static int add_extent(struct buf *lines, struct id_map map, bool as_is, uint32_t first,
                      uint32_t end)
{
    return first < end ? buf_printf(lines, "%u %u %u\n", first,
                                    as_is ? first : id_map_outer(map, first), end - first)
                       : 0;
}

/* With `as_is`, the namespace above has the image's ids already. */
static int write_map(int proc, const char *path, struct id_map map, bool as_is, bool with_root)
{
    AUTO_BUF struct buf lines = {0};
    TRY(add_extent(&lines, map, as_is, 0, map.own < map.count ? map.own : map.count));
    TRY(add_extent(&lines, map, as_is, map.own, map.own + 1));
    TRY(add_extent(&lines, map, as_is, map.own + 1, map.count));
    if (with_root)
        TRY(buf_printf(&lines, "%u %u 1\n", map.count + (map.own == map.count), map.count + 1));
    AUTO_CLOSE int fd = openat(proc, path, O_WRONLY | O_CLOEXEC);
    return fd < 0 ? last_error() : write_all(fd, lines.data, lines.length);
}

/* As fork(), into a new user namespace with all mounts locked. The child waits for `*gate`. */
static pid_t fork_below(int proc, const struct run_users *users, bool as_is, int *gate)
{
    AUTO_CLOSE int reader = -1;
    TRY(make_pipe(&reader, gate));
    struct clone_args birth = {.flags = CLONE_NEWUSER | CLONE_NEWNS, .exit_signal = SIGCHLD};
    pid_t child = (pid_t)syscall(SYS_clone3, &birth, sizeof(birth));
    TRY(or_errno(child));
    if (child == 0) {
        close_fd(gate);
        if (read_full(reader, &(char){0}, 1) != 1)
            _exit(EXIT_NO_START);
        return 0;
    }
    bool root = users->maps_host_root;
    TRY(write_map(proc, phrase("%d/uid_map", child).text, users->uids, as_is, root));
    TRY(write_map(proc, phrase("%d/gid_map", child).text, users->gids, as_is, root));
    return child;
}

/* Returns in such a child. The caller exits with it. */
static int descend(int proc, const struct run_users *users, bool as_is)
{
    AUTO_CLOSE int gate = -1;
    pid_t child = TRY(fork_below(proc, users, as_is, &gate));
    if (child == 0)
        return 0;
    TRY(write_all(gate, "", 1));
    close_others(-1, -1);
    process_wait(child);
    _exit(0);
}

static int read_users(int options, struct run_users *out)
{
    return pread_full(options, out, sizeof(*out), 0) == sizeof(*out) ? 0 : -EINVAL;
}

/* The keeper's own namespace will not do, as the keepers of all images are in it. */
int users_shared_namespace(int options)
{
    static int shared = -1;
    if (shared >= 0)
        return shared;
    struct run_users users;
    AUTO_CLOSE int gate = -1, proc = open("/proc", O_PATH | O_DIRECTORY | O_CLOEXEC);
    TRY(or_errno(proc) ?: read_users(options, &users));
    pid_t child = TRY(fork_below(proc, &users, false, &gate));
    shared = openat(proc, phrase("%d/ns/user", child).text, O_RDONLY | O_CLOEXEC);
    return or_errno(shared) ?: shared;
}

/*
 * RLIMIT_NPROC counts each user's processes apart. So the limit is set one namespace higher, where
 * all of them count as their namespace's maker's.
 */
static int make_namespace(int proc, const struct run_users *users, uint64_t pids, int shared)
{
    TRY(shared < 0 ? descend(proc, users, false) : or_errno(setns(shared, CLONE_NEWUSER)));
    close_fd(&shared);
    return pids ? limit_processes(pids) ?: descend(proc, users, true) : 0;
}

static int load_filter(void)
{
    AUTO_BUF struct buf code = {0};
    TRY(read_rest(FD_FILTER, &code));
    struct sock_fprog program = {(unsigned short)(code.length / sizeof(struct sock_filter)),
                                 (struct sock_filter *)(void *)code.data};
    return or_errno(syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, 0, &program));
}

static int keep_capabilities_over_exec(void)
{
    TRY(set_capabilities(STARTING_CAPABILITIES, STARTING_CAPABILITIES));
    for (unsigned i = 0; prctl(PR_CAPBSET_READ, i) >= 0; i++)
        TRY(or_errno(i < 32 && (STARTING_CAPABILITIES & BIT(i))
                         ? prctl(PR_CAP_AMBIENT, PR_CAP_AMBIENT_RAISE, i, 0, 0)
                         : prctl(PR_CAPBSET_DROP, i)));
    return 0;
}

static int read_variables(struct strings *out)
{
    AUTO_BUF struct buf options = {0};
    TRY(read_rest(FD_OPTIONS, &options));
    for (size_t at = sizeof(struct run_users); at < options.length;
         at += strlen(options.data + at) + 1)
        TRY(strings_add(out, options.data + at));
    return 0;
}

/* Any of the run's users may open /dev/stdout again. */
static int open_up_streams(void)
{
    for (int fd = FD_INPUT; fd <= FD_ERRORS; fd++)
        TRY(or_errno(fchmod(fd, 0666)));
    return 0;
}

int users_launch(uint64_t pids, int shared)
{
    struct run_users users;
    AUTO_STRINGS struct strings env = {0};
    TRY(print_failure(read_users(FD_OPTIONS, &users) ?: read_variables(&env) ?: open_up_streams(),
                      "read who the run is"));
    AUTO_CLOSE int proc = open("/proc", O_PATH | O_DIRECTORY | O_CLOEXEC);
    TRY(print_failure(or_errno(proc) ?: or_errno(chdir(ASSEMBLED_ROOT)) ?: namespace_pivot_here(),
                      "enter the sandbox's root"));
    unshare(CLONE_NEWCGROUP); /* a kernel may have none */
    TRY(print_failure(make_namespace(proc, &users, pids, shared), "create a user namespace"));
    TRY(print_failure(load_filter(), "load a seccomp filter"));
    TRY(print_failure(keep_capabilities_over_exec(), "set capabilities"));
    execveat(FD_INIT, "", (char *[]){"snapfs-init", "enter", "users", NULL}, strings_array(&env),
             AT_EMPTY_PATH);
    return print_failure(last_error(), "start snapfs-init");
}

/* A change of ids closes a process's directory in /proc, even to itself. */
static int become(uid_t uid, gid_t gid)
{
    return setresgid(gid, gid, gid) < 0 || setresuid(uid, uid, uid) < 0
               ? last_error()
               : or_errno(prctl(PR_SET_DUMPABLE, 1));
}

int users_become_root(struct run_users *out)
{
    TRY(read_users(FD_OPTIONS, out));
    TRY(out->keeps_host_groups ? 0 : or_errno(setgroups(out->group_count, out->groups)));
    return become(0, 0);
}

int users_become_commands(const struct run_users *users)
{
    TRY(or_errno(prctl(PR_CAPBSET_DROP, CAP_SYS_ADMIN)));
    TRY(or_errno(prctl(PR_CAPBSET_DROP, CAP_SYS_PTRACE)));
    return set_capabilities(ROOTS_CAPABILITIES, 0) ?: become(users->uid, users->gid);
}

/*
 * A second seccomp filter makes some calls wait for the daemon, which gets the filter's listener:
 * sync() and syncfs(), which Linux does not pass on to a FUSE filesystem; the calls for a user or
 * cgroup namespace; and under --allow the calls that name an address. It is written by hand because
 * bubblewrap cannot make a listener, and snapfs-init has no libseccomp.
 *
 * This filter alone stands between a run and those namespaces. So it refuses the run a listener,
 * which could answer in the daemon's place; and where there can be none, it refuses the calls.
 */
#include "fs/base/array.h"
#include "fs/base/error.h"
#include "snapd/init/init.h"
#include "snapd/init/protocol/trapped_calls.h"

#include <linux/filter.h>
#include <netinet/in.h>
#include <sched.h>
#include <stddef.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define LOAD(offset) (struct sock_filter) BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offset)
#define RETURN(action) (struct sock_filter) BPF_STMT(BPF_RET | BPF_K, action)
#define SKIP_UNLESS(test, value, count) \
    (struct sock_filter) BPF_JUMP(BPF_JMP | (test) | BPF_K, value, 0, count)
#define SKIP_IF_EQUAL(value, count) \
    (struct sock_filter) BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, value, count, 0)

/* The kernel reads only this half of each argument that is tested. */
#define LOW_HALF(argument)                                              \
    (offsetof(struct seccomp_data, args) + (argument) * sizeof(__u64) + \
     (BYTE_ORDER == BIG_ENDIAN ? 4 : 0))

enum {
    MAX_STEPS = 192
};

struct rule {
    unsigned native, compat; /* the call's numbers */
    unsigned action;
    unsigned argument, test, value; /* no test if `test` is 0 */
    bool needs_mark;                /* in place of the test, for a native call */
};

struct program {
    struct sock_filter steps[MAX_STEPS];
    unsigned short count;
};

static void add(struct program *program, struct sock_filter step)
{
    program->steps[program->count++] = step;
}

/*
 * The kernel calls an id that a user namespace does not map invalid. On the host, the same call is
 * not permitted, and programs go on only after that error. With --nested, other ids can be mapped.
 */
static void refuse_other_ids(struct program *program)
{
    static const struct {
        unsigned number, first;
        const char *ids; /* from the first argument that is one: a user's, or a group's */
    } calls[] = {
#ifdef SYS_chown
        {SYS_chown, 1, "ug"},      {SYS_lchown, 1, "ug"},
#endif
        {SYS_fchown, 1, "ug"},     {SYS_fchownat, 2, "ug"},   {SYS_setuid, 0, "u"},
        {SYS_setgid, 0, "g"},      {SYS_setreuid, 0, "uu"},   {SYS_setregid, 0, "gg"},
        {SYS_setresuid, 0, "uuu"}, {SYS_setresgid, 0, "ggg"},
    };
    unsigned user = getuid(), group = getgid();
    if (user == 0 || getenv(NESTED_VARIABLE))
        return;
    add(program, LOAD(offsetof(struct seccomp_data, nr)));
    for (size_t i = 0; i < COUNT_OF(calls); i++) {
        add(program, SKIP_UNLESS(BPF_JEQ, calls[i].number, (__u8)(4 * strlen(calls[i].ids) + 1)));
        for (unsigned id = 0; calls[i].ids[id]; id++) {
            add(program, LOAD((unsigned)LOW_HALF(calls[i].first + id)));
            add(program, SKIP_IF_EQUAL(calls[i].ids[id] == 'u' ? user : group, 2));
            add(program, SKIP_IF_EQUAL((unsigned)-1, 1));
            add(program, RETURN(SECCOMP_RET_ERRNO | EPERM));
        }
        add(program, RETURN(SECCOMP_RET_ALLOW));
    }
}

static void add_rules(struct program *program, const struct rule *rules, size_t count, bool compat)
{
    add(program, LOAD(offsetof(struct seccomp_data, nr)));
    for (const struct rule *rule = rules; rule < rules + count; rule++) {
        bool by_mark = rule->needs_mark && !compat, has_test = rule->test || by_mark;
        add(program, SKIP_UNLESS(BPF_JEQ, compat ? rule->compat : rule->native, has_test ? 4 : 1));
        if (by_mark) {
            add(program, LOAD((unsigned)LOW_HALF(0) ^ 4));
            add(program, SKIP_UNLESS(BPF_JEQ, CALL_MARK, 1));
        } else if (rule->test) {
            add(program, LOAD((unsigned)LOW_HALF(rule->argument)));
            add(program, SKIP_UNLESS(rule->test, rule->value, 1));
        }
        add(program, RETURN(rule->action));
        if (has_test)
            add(program, RETURN(SECCOMP_RET_ALLOW));
    }
    add(program, RETURN(SECCOMP_RET_ALLOW));
}

static int install(const struct rule *rules, size_t count, unsigned flags)
{
    struct program program = {{LOAD(offsetof(struct seccomp_data, arch))}, 2};
    add_rules(&program, rules, count, true);
    program.steps[1] = SKIP_UNLESS(BPF_JEQ, COMPAT_ARCH, (__u8)(program.count - 2));
    refuse_other_ids(&program);
    add_rules(&program, rules, count, false);
    int r = (int)syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, flags,
                         &(struct sock_fprog){program.count, program.steps});
    return r < 0 ? last_error() : r;
}

static int install_refusals(void)
{
    unsigned refuse = SECCOMP_RET_ERRNO | EPERM;
    unsigned kinds = getenv(NESTED_VARIABLE) ? CLONE_NEWCGROUP : CLONE_NEWCGROUP | CLONE_NEWUSER;
    struct rule rules[] = {
        {SYS_clone, COMPAT_CLONE, refuse, CLONE_FLAGS_ARGUMENT, BPF_JSET, kinds, false},
        {SYS_unshare, COMPAT_UNSHARE, refuse, 0, BPF_JSET, kinds, false},
    };
    return install(rules, COUNT_OF(rules), 0);
}

/* sendto() waits only if it names an IPv4 address, which the run's name server has. */
int call_trap_install(int *listener)
{
    unsigned wait = SECCOMP_RET_USER_NOTIF, kinds = CLONE_NEWCGROUP | CLONE_NEWUSER;
    bool marked = getenv(TRAP_MARKED_VARIABLE);
    struct rule rules[] = {
        {SYS_sync, COMPAT_SYNC, .action = wait},
        {SYS_syncfs, COMPAT_SYNCFS, .action = wait},
        {SYS_clone, COMPAT_CLONE, wait, CLONE_FLAGS_ARGUMENT, BPF_JSET, kinds, false},
        {SYS_unshare, COMPAT_UNSHARE, wait, 0, BPF_JSET, kinds, false},
        {SYS_seccomp, COMPAT_SECCOMP, SECCOMP_RET_ERRNO | EBUSY, 1, BPF_JSET,
         SECCOMP_FILTER_FLAG_NEW_LISTENER, false},
        /* The last two are for the network. */
        {SYS_connect, COMPAT_CONNECT, .action = wait, .needs_mark = marked},
        {SYS_sendto, COMPAT_SENDTO, wait, 5, BPF_JEQ, sizeof(struct sockaddr_in), marked},
    };
    int fd =
        install(rules, COUNT_OF(rules) - (getenv(TRAP_NETWORK_VARIABLE) ? 0 : 2), LISTENER_FLAGS);
    *listener = fd < 0 ? -1 : fd;
    return fd < 0 ? install_refusals() : 0;
}

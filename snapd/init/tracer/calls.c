/*
 * The system calls that stop with --parallel. All others run at full speed. The sandbox's own
 * filter stays in force: its refusals rank above a stop, and it also judges a call that the tracer
 * changed.
 */
#include "snapd/init/tracer/filter.h"
#include "snapd/init/tracer/internal.h"

#include <fcntl.h>
#include <signal.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/syscall.h>

enum when {
    ALWAYS,
    UNLESS_OWN,
    IF_FIRST,     /* if its first argument is `argument` */
    IF_FILE,      /* unless its own, or the flags in `argument` rule a readable device out */
    IN_REPLAY,    /* if `argument`, unless that is -1, is not 0 */
    AFTER_DEVICE, /* by the second filter */
};

static const struct call {
    unsigned number;
    enum when when;
    int argument;
    call_handler *handle;
} calls[] = {
    {SYS_clock_gettime, UNLESS_OWN, -1, clocks_read},
    {SYS_gettimeofday, ALWAYS, -1, clocks_read},
    {SYS_time, ALWAYS, -1, clocks_read},
    {SYS_getrandom, ALWAYS, -1, random_getrandom},
    {SYS_openat, IF_FILE, 2, machine_open},
    {SYS_open, IF_FILE, 1, machine_open},
    {SYS_openat2, ALWAYS, -1, machine_open},
    {SYS_sched_getaffinity, ALWAYS, -1, machine_query},
    {SYS_getrusage, ALWAYS, -1, machine_query},
    {SYS_sysinfo, ALWAYS, -1, machine_query},
    {SYS_times, ALWAYS, -1, machine_query},
    {SYS_prctl, IF_FIRST, PR_SET_DUMPABLE, counter_trap_prctl},
    {SYS_rt_sigaction, IF_FIRST, SIGSEGV, counter_trap_sigaction},
    {SYS_execve, ALWAYS, -1, counter_trap_exec},
    {SYS_clone, IN_REPLAY, -1, threads_before_child},
    {SYS_fork, IN_REPLAY, -1, threads_before_child},
    {SYS_vfork, IN_REPLAY, -1, threads_before_child},
    {SYS_stat, IN_REPLAY, -1, devices_stat},
    {SYS_lstat, IN_REPLAY, -1, devices_stat},
    {SYS_fstat, IN_REPLAY, -1, devices_stat},
    {SYS_newfstatat, IN_REPLAY, -1, devices_stat},
    {SYS_statx, IN_REPLAY, -1, devices_stat},
    {SYS_futex, IN_REPLAY, 3, sleeps_enter},
    {SYS_nanosleep, IN_REPLAY, 0, sleeps_enter},
    {SYS_clock_nanosleep, IN_REPLAY, 2, sleeps_enter},
    {SYS_timerfd_settime, IN_REPLAY, 1, sleeps_enter},
    {SYS_timer_settime, IN_REPLAY, 1, sleeps_enter},
    {SYS_mq_timedsend, IN_REPLAY, 4, sleeps_enter},
    {SYS_mq_timedreceive, IN_REPLAY, 4, sleeps_enter},
    {SYS_poll, IN_REPLAY, 2, sleeps_enter},
    {SYS_ppoll, IN_REPLAY, 2, sleeps_enter},
    {SYS_select, IN_REPLAY, 4, sleeps_enter},
    {SYS_pselect6, IN_REPLAY, 4, sleeps_enter},
    {SYS_epoll_wait, IN_REPLAY, 3, sleeps_enter},
    {SYS_epoll_pwait, IN_REPLAY, 3, sleeps_enter},
    {SYS_read, AFTER_DEVICE, -1, random_read},
    {SYS_pread64, AFTER_DEVICE, -1, random_read},
    {SYS_readv, AFTER_DEVICE, -1, random_read},
    {SYS_preadv, AFTER_DEVICE, -1, random_read},
    {SYS_preadv2, AFTER_DEVICE, -1, random_read},
    {SYS_sendfile, AFTER_DEVICE, -1, random_transfer},
    {SYS_splice, AFTER_DEVICE, -1, random_transfer},
};

static int emit_rule(struct program *program, const struct call *call)
{
    if (call->when == UNLESS_OWN)
        return EMIT(program, IF_EQUAL(call->number, 0, 4), LOAD_ARGUMENT(5, 0),
                    IF_EQUAL(OWN_CALL, 0, 1), ALLOW, STOP);
    if (call->when == IF_FIRST)
        return EMIT(program, IF_EQUAL(call->number, 0, 4), LOAD_ARGUMENT(0, 0),
                    IF_EQUAL((unsigned)call->argument, 1, 0), ALLOW, STOP);
    if (call->when == IF_FILE)
        return EMIT(program, IF_EQUAL(call->number, 0, 6), LOAD_ARGUMENT(5, 0),
                    IF_EQUAL(OWN_CALL, 2, 0), LOAD_ARGUMENT(call->argument, 0),
                    IF_ANY(O_WRONLY | O_DIRECTORY | O_PATH | O_EXCL, 0, 1), ALLOW, STOP);
    if (call->argument >= 0)
        return EMIT(program, IF_EQUAL(call->number, 0, 6), LOAD_ARGUMENT(call->argument, 0),
                    IF_EQUAL(0, 0, 3), LOAD_ARGUMENT(call->argument, 1), IF_EQUAL(0, 0, 1), ALLOW,
                    STOP);
    return EMIT(program, IF_EQUAL(call->number, 0, 1), STOP);
}

int calls_install_filter(bool replaying)
{
    AUTO_ARRAY struct program program = {0};
    TRY(filter_begin(&program));
    for (const struct call *call = calls; call < calls + COUNT_OF(calls); call++)
        if (call->when != AFTER_DEVICE && (call->when != IN_REPLAY || replaying))
            TRY(emit_rule(&program, call));
    TRY(EMIT(&program, ALLOW));
    return filter_install(&program);
}

/* Writes a struct sock_fprog and its program, to be found at `address`. Returns the length. */
size_t calls_read_filter(uint64_t address, void *out, size_t capacity)
{
    uint8_t left = 0;
    for (const struct call *call = calls; call < calls + COUNT_OF(calls); call++)
        left += call->when == AFTER_DEVICE;
    AUTO_ARRAY struct program program = {0};
    uint64_t heading[2] = {left + 5U, address + sizeof(heading)};
    int r = EMIT(&program, LOAD(offsetof(struct seccomp_data, arch)),
                 IF_EQUAL(AUDIT_ARCH_X86_64, 0, left + 1), LOAD(offsetof(struct seccomp_data, nr)));
    for (const struct call *call = calls; call < calls + COUNT_OF(calls); call++)
        if (call->when == AFTER_DEVICE) {
            r = r ?: EMIT(&program, IF_EQUAL(call->number, left, 0));
            left--;
        }
    r = r ?: EMIT(&program, ALLOW, STOP);
    size_t length = program.count * sizeof(*program.items);
    if (r < 0 || sizeof(heading) + length > capacity)
        return 0;
    memcpy(mempcpy(out, heading, sizeof(heading)), program.items, length);
    return sizeof(heading) + length;
}

void calls_dispatch(struct tracer *tracer, struct tracee *tracee)
{
    tracee->entry = tracee->regs;
    for (const struct call *call = calls; call < calls + COUNT_OF(calls); call++)
        if (call->number == tracee->regs.orig_rax)
            return call->handle(tracer, tracee);
}

/*
 * What is done at each system call. A call that is not listed is made within its task's turn, with
 * no second stop, and may have woken a task that waits for a file.
 *
 * Which calls stop, and what is logged for each, is part of the stored format.
 */
#include "snapd/init/tracer/exact/outside.h"
#include "snapd/init/tracer/filter.h"
#include "snapd/init/tracer/shortcut.h"

#include <fcntl.h>
#include <sys/syscall.h>

static void stay_quiet(struct exact *exact, struct task *task)
{
    (void)exact;
    (void)task;
}

/* For a call that the tracer must not interrupt. */
static void finish(struct exact *exact, struct task *task)
{
    (void)exact;
    task->on_return = stay_quiet;
}

/* A child that is not traced could make no call, as the filter stops each for a tracer. */
static void start_child(struct exact *exact, struct task *task)
{
    finish(exact, task);
    if (task_argument(task, 0) & CLONE_UNTRACED)
        tracee_answer(task->tracee, -EPERM);
}

void syscalls_block(struct exact *exact, struct task *task)
{
    stir(exact, task->sleeps ? STIR_NONE : STIR_FILES);
    task->blocks = true;
    task->on_return = results_pass;
}

void syscalls_give(struct exact *exact, struct task *task)
{
    (void)exact;
    task->given = true;
    task->on_return = results_pass;
}

static void await_signal(struct exact *exact, struct task *task)
{
    task->sleeps = true;
    syscalls_block(exact, task);
}

static void send_signal(struct exact *exact, struct task *task)
{
    stir(exact, STIR_ALL);
    task->on_return = results_pass;
}

static void leave(struct exact *exact, struct task *task)
{
    stir(exact, STIR_ALL);
    task->blocks = task->exiting = task->sleeps = true;
}

static void draw(struct exact *exact, struct task *task)
{
    random_getrandom(exact->tracer, task->tracee);
}

/* With rseq the kernel writes to a task's memory whenever it schedules it. Programs do without. */
static void refuse(struct exact *exact, struct task *task)
{
    (void)exact;
    tracee_answer(task->tracee, -ENOSYS);
}

static void finish_guarded(struct exact *exact, struct task *task)
{
    STEAL(task->tracee->on_return)(exact->tracer, task->tracee);
}

static void guard_counter_trap(struct exact *exact, struct task *task)
{
    uint64_t call = task_call(task);
    call_handler *guard = call == SYS_execve  ? counter_trap_exec
                          : call == SYS_prctl ? counter_trap_prctl
                                              : counter_trap_sigaction;
    guard(exact->tracer, task->tracee);
    if (task->tracee->on_return)
        task->on_return = finish_guarded;
    else if (call == SYS_execve)
        finish(exact, task);
}

static task_handler *const handlers[] = {
    [SYS_read] = files_read,
    [SYS_readv] = files_read,
    [SYS_pread64] = files_read,
    [SYS_preadv] = files_read,
    [SYS_preadv2] = files_read,
    [SYS_write] = files_write,
    [SYS_writev] = files_write,
    [SYS_pwritev2] = files_write,
    [SYS_sendfile] = files_transfer,
    [SYS_splice] = files_transfer,
    [SYS_open] = files_open,
    [SYS_openat] = files_open,
    [SYS_fcntl] = files_control,
    [SYS_ioctl] = files_ioctl,
    [SYS_stat] = file_status_enter,
    [SYS_lstat] = file_status_enter,
    [SYS_fstat] = file_status_enter,
    [SYS_newfstatat] = file_status_enter,
    [SYS_statx] = file_status_enter,

    [SYS_bind] = ports_bind,
    [SYS_listen] = ports_connect,
    [SYS_connect] = ports_connect,
    [SYS_sendto] = ports_send,
    [SYS_sendmsg] = sends_write,
    [SYS_shutdown] = sends_shutdown,
    [SYS_sendmmsg] = ports_connect,
    [SYS_recvfrom] = streams_read_socket,
    [SYS_recvmsg] = streams_read_socket,
    [SYS_recvmmsg] = syscalls_block,
    [SYS_accept] = syscalls_block,
    [SYS_accept4] = syscalls_block,
    [SYS_tee] = syscalls_block,
    [SYS_vmsplice] = syscalls_block,
    [SYS_flock] = syscalls_block,
    [SYS_semop] = syscalls_block,
    [SYS_msgsnd] = syscalls_block,
    [SYS_msgrcv] = syscalls_block,
    [SYS_io_getevents] = syscalls_block,
    [SYS_restart_syscall] = syscalls_block,

    [SYS_futex] = timeouts_futex,
    [SYS_nanosleep] = timeouts_enter,
    [SYS_clock_nanosleep] = timeouts_enter,
    [SYS_poll] = timeouts_enter,
    [SYS_ppoll] = timeouts_enter,
    [SYS_select] = timeouts_enter,
    [SYS_pselect6] = timeouts_enter,
    [SYS_epoll_wait] = timeouts_enter,
    [SYS_epoll_pwait] = timeouts_enter,
    [SYS_epoll_pwait2] = timeouts_enter,
    [SYS_rt_sigtimedwait] = timeouts_enter,
    [SYS_mq_timedreceive] = timeouts_exchange,
    [SYS_mq_timedsend] = timeouts_exchange,
    [SYS_semtimedop] = timeouts_exchange,

    [SYS_clock_gettime] = run_clock_call,
    [SYS_gettimeofday] = run_clock_call,
    [SYS_time] = run_clock_call,
    [SYS_alarm] = timers_alarm,
    [SYS_setitimer] = timers_set,
    [SYS_getitimer] = timers_get,
    [SYS_timer_create] = timers_create,
    [SYS_timer_settime] = timers_set,
    [SYS_timer_gettime] = timers_get,
    [SYS_timer_delete] = timers_delete,
    [SYS_timerfd_settime] = timers_set,
    [SYS_timerfd_gettime] = timers_get,
    [SYS_close] = timers_close,

    [SYS_clone] = start_child,
    [SYS_fork] = finish,
    [SYS_vfork] = finish,
    [SYS_execve] = guard_counter_trap,
    [SYS_execveat] = finish,
    [SYS_copy_file_range] = finish,
    [SYS_getdents64] = finish,
    [SYS_exit] = leave,
    [SYS_exit_group] = leave,
    [SYS_wait4] = await_signal,
    [SYS_waitid] = await_signal,
    [SYS_pause] = await_signal,
    [SYS_rt_sigsuspend] = await_signal,
    [SYS_kill] = send_signal,
    [SYS_tkill] = send_signal,
    [SYS_tgkill] = send_signal,
    [SYS_rt_sigqueueinfo] = send_signal,
    [SYS_rt_tgsigqueueinfo] = send_signal,
    [SYS_pidfd_send_signal] = send_signal,

    [SYS_sched_yield] = policy_yield,
    [SYS_sched_getaffinity] = cpus_get,
    [SYS_sched_setaffinity] = cpus_set,
    [SYS_getcpu] = cpus_current,
    [SYS_getrandom] = draw,
    [SYS_getrusage] = syscalls_give,
    [SYS_sysinfo] = syscalls_give,
    [SYS_times] = syscalls_give,
    [SYS_uname] = syscalls_give,
    [SYS_statfs] = syscalls_give,
    [SYS_fstatfs] = syscalls_give,
    [SYS_rseq] = refuse,
    [SYS_prctl] = guard_counter_trap,

    [SYS_mmap] = traps_map,
    [SYS_munmap] = stay_quiet,
    [SYS_mprotect] = stay_quiet,
    [SYS_madvise] = stay_quiet,
    [SYS_brk] = stay_quiet,
    [SYS_access] = stay_quiet,
    [SYS_rt_sigaction] = guard_counter_trap,
    [SYS_rt_sigprocmask] = stay_quiet,
    [SYS_rt_sigreturn] = stay_quiet,
    [SYS_sigaltstack] = stay_quiet,
};

void syscalls_enter(struct exact *exact, struct task *task)
{
    struct tracee *tracee = task->tracee;
    uint64_t call = tracee->regs.orig_rax;
    task->restarts &= call == task_call(task) && tracee->regs.rip == tracee->entry.rip;
    task->deadline = task->restarts ? task->deadline : NEVER;
    task->sleeps = task->given = false;
    task->on_return = NULL;
    task->futex = 0;
    task->output = 0;
    tracee->entry = tracee->regs;
    call_sites_note(exact, task);
    if (outside_enter(exact, task))
        task->sleeps = true; /* as no task can wake it */
    else if (call < COUNT_OF(handlers) && handlers[call])
        handlers[call](exact, task);
    else
        stir(exact, STIR_FILES);
    task->restarts = false;
}

/* These wake nobody and depend on nothing outside, so they need no stop. */
static const unsigned unstopped[] = {
    SYS_lseek,           SYS_getpid,          SYS_gettid,    SYS_getuid,   SYS_geteuid,
    SYS_getgid,          SYS_getegid,         SYS_getcwd,    SYS_readlink, SYS_umask,
    SYS_set_tid_address, SYS_set_robust_list, SYS_arch_prctl};

/* The sandbox's own filter stays in force, as calls.c says. */
int turns_install_filter(void)
{
    AUTO_ARRAY struct program program = {0};
    TRY(filter_begin(&program));
    for (size_t i = 0; i < COUNT_OF(unstopped); i++)
        TRY(EMIT(&program, IF_EQUAL(unstopped[i], 0, 1), ALLOW));
    TRY(EMIT(&program, IF_EQUAL(SYS_clock_gettime, 0, 4), LOAD_ARGUMENT(5, 0),
             IF_EQUAL(OWN_CALL, 0, 1), ALLOW, STOP));
    TRY(EMIT(&program, IF_EQUAL(SHORTCUT_STOP, 5, 0), LOAD_PLACE(1),
             IF_EQUAL(TAPE_ADDRESS >> 32, 0, 3), LOAD_PLACE(0),
             BPF_JUMP(BPF_JMP | BPF_JGE | BPF_K, TAPE_CODE, 1, 0), ALLOW,
             LOAD(offsetof(struct seccomp_data, nr))));
    TRY(EMIT(&program, IF_EQUAL(SYS_rt_sigaction, 0, 4), LOAD_ARGUMENT(0, 0),
             IF_EQUAL(SIGSEGV, 1, 0), ALLOW, STOP));
    TRY(EMIT(&program, IF_EQUAL(SYS_fcntl, 0, 3), LOAD_ARGUMENT(1, 0),
             BPF_JUMP(BPF_JMP | BPF_JGT | BPF_K, F_SETFL, 1, 0), ALLOW, STOP));
    return filter_install(&program);
}

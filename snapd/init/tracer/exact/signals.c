/*
 * A signal that a task or the tracer sends finds its target stopped or asleep, so it is delivered
 * at the same place in every replay. One from anywhere else can come at any instruction.
 */
#include "snapd/init/tracer/exact/exact.h"

#include <sys/ptrace.h>

enum {
    KEEPER_PID = 1
};

/* A request to stop is an entry of its own in the journal. */
static bool is_from_outside(struct exact *exact, const struct task *task, const siginfo_t *info)
{
    int signal = info->si_signo;
    if (info->si_code == SI_USER)
        return info->si_pid <= KEEPER_PID && signal != SIGTERM && signal != SIGHUP &&
               signal != SIGCONT;
    if (info->si_code == SI_TIMER)
        return !timers_has_posix(exact, task, info->si_timerid);
    return info->si_code == SI_KERNEL &&
           (signal == SIGINT || signal == SIGQUIT || signal == SIGTSTP || signal == SIGWINCH ||
            signal == SIGPROF || signal == SIGVTALRM || signal == SIGXCPU);
}

int signals_receive(struct exact *exact, struct task *task, int signal)
{
    if (signal == SIGSEGV && run_clock_serve_counter(exact, task))
        return 0;
    siginfo_t info;
    if (ptrace(PTRACE_GETSIGINFO, task->pid, NULL, &info) < 0)
        return signal;
    if (signal == SIGTRAP && info.si_code == SI_KERNEL && traps_serve(exact, task))
        return 0;
    if (is_from_outside(exact, task, &info))
        tape_note_gap(exact->tracer->tape, GAP_SIGNAL);
    if (signal == SIGCHLD && info.si_code > 0) {
        info.si_utime = journal_value(exact, info.si_utime);
        info.si_stime = journal_value(exact, info.si_stime);
        ptrace(PTRACE_SETSIGINFO, task->pid, NULL, &info);
    } else if (info.si_code == SI_USER && info.si_pid == getpid()) {
        ptrace(PTRACE_SETSIGINFO, task->pid, NULL,
               &(siginfo_t){.si_signo = signal, .si_code = SI_KERNEL});
    }
    if (signal == SIGSTOP || signal == SIGTSTP || signal == SIGTTIN || signal == SIGTTOU)
        stir(exact, STIR_ALL);
    return signal;
}

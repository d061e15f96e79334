/*
 * rdtsc is trapped with SIGSEGV, and that must not be the end of a correct program.
 *
 * - The tracer has to read the instruction. So a process may not make itself undumpable, and the
 *   trap is turned off before a program is executed that may not be read.
 * - If the signal is blocked, the kernel unblocks it and forgets its handler. So the handler is
 *   noted when it is set, and the thread is made to set it again.
 */
#include "fs/base/io.h"
#include "fs/base/phrase.h"
#include "fs/base/proc_text.h"
#include "snapd/init/tracer/internal.h"

#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/syscall.h>

#define FAULT_BIT (UINT64_C(1) << (SIGSEGV - 1))

void counter_trap_prctl(struct tracer *tracer, struct tracee *tracee)
{
    (void)tracer;
    if ((int)tracee->regs.rdi == PR_SET_DUMPABLE && tracee->regs.rsi == 0)
        tracee_answer(tracee, 0);
}

static void repeat_exec(struct tracer *tracer, struct tracee *tracee)
{
    (void)tracer;
    tracee_rewind(tracee);
}

void counter_trap_exec(struct tracer *tracer, struct tracee *tracee)
{
    struct tracee_path path;
    bool repeated = tracee->repeats_exec;
    tracee->repeats_exec =
        !repeated && tracee_read_path(tracer, tracee, AT_FDCWD, tracee->regs.rdi, &path) &&
        access(path.text, R_OK) < 0 && errno == EACCES && access(path.text, X_OK) == 0;
    if (!tracee->repeats_exec)
        return;
    tape_note_gap(tracer->tape, GAP_MEMORY);
    tracee->regs.orig_rax = SYS_prctl;
    tracee->regs.rdi = PR_SET_TSC;
    tracee_swap(tracee, 1, PR_TSC_ENABLE);
    tracee->on_return = repeat_exec;
}

static void end_repair(struct tracer *tracer, struct tracee *tracee)
{
    (void)tracer;
    tracee->regs = tracee->repair.regs;
    tracee_store(tracee);
    tracee_set_mask(tracee, tracee->repair.mask | FAULT_BIT);
    tracee->repair.begun = false;
}

void counter_trap_sigaction(struct tracer *tracer, struct tracee *tracee)
{
    struct process *process = tracee->process;
    if (tracee->repair.begun)
        tracee->on_return = end_repair;
    else if ((int)tracee->regs.rdi == SIGSEGV && tracee->regs.rsi &&
             tracee_read(tracer, tracee, tracee->regs.rsi, &process->on_fault,
                         sizeof(process->on_fault)))
        process->call_address = tracee->regs.rip - SYSCALL_LENGTH;
}

static bool has_lost_handler(const struct tracee *tracee)
{
    const struct kernel_sigaction *action = &tracee->process->on_fault;
    if (action->handler <= (uintptr_t)SIG_IGN || action->flags & SA_RESETHAND)
        return false;
    AUTO_BUF struct buf status = {0};
    return read_file(AT_FDCWD, phrase("/proc/%d/status", tracee->pid).text, &status) == 0 &&
           !(hex_number_after(&status, "\nSigCgt:") & FAULT_BIT);
}

void counter_trap_repair(struct tracer *tracer, struct tracee *tracee)
{
    const struct process *process = tracee->process;
    struct user_regs_struct *regs = &tracee->regs;
    if (!has_lost_handler(tracee) || !tracee_write(tracer, tracee, tracee_scratch(tracee),
                                                   &process->on_fault, sizeof(process->on_fault)))
        return;
    tracee->repair.begun = true;
    tracee->repair.regs = *regs;
    tracee->repair.mask = tracee_allow_traps(tracee);
    tracee_set_mask(tracee, UINT64_MAX);
    regs->rsi = tracee_scratch(tracee);
    regs->rip = process->call_address;
    regs->rax = SYS_rt_sigaction;
    regs->rdi = SIGSEGV;
    regs->rdx = 0;
    regs->r10 = sizeof(process->on_fault.mask);
    tracee_store(tracee);
}

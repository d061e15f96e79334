/* The clock readings that do not pass through the vDSO: plain system calls, and rdtsc. */
#include "fs/base/clock.h"
#include "snapd/init/tracer/internal.h"

#include <signal.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>

#define VDSO_REACH 0x1000UL /* from its clock_gettime() to the system call behind that */
#define LOADER_SIZE 0x28000 /* at least the code of glibc's */

static bool read_real(unsigned track, int64_t *out)
{
    struct timespec now;
    if (track != track_of_clock((int)track) || clock_gettime((int)track, &now) < 0)
        return false;
    *out = now.tv_sec * SECOND + now.tv_nsec;
    return true;
}

/* A replayed clock that has no reading on the tape starts where it stood when the recording did. */
void clocks_begin(struct tracer *tracer, struct tape_thread *first)
{
    int64_t now;
    for (unsigned track = 0; track < TRACKS; track++) {
        if (!read_real(track, &now))
            continue;
        if (tracer->replaying)
            first->tracks[track].lead = now - tracer->header->began[track];
        else
            tracer->header->began[track] = now;
    }
}

/* Passes on a pair of seconds and fractions in the program's memory. */
static void pass_pair(struct tracer *tracer, struct tracee *tracee, unsigned track,
                      uint64_t address, int64_t unit)
{
    int64_t pair[2];
    if (track == TRACKS || !tracee_read(tracer, tracee, address, pair, sizeof(pair)))
        return;
    int64_t value =
        track_pass(tracer->tape, tracee->thread, track, pair[0] * SECOND + pair[1] * unit);
    tracee_write(tracer, tracee, address, (int64_t[]){value / SECOND, value % SECOND / unit},
                 sizeof(pair));
}

static void pass_reading(struct tracer *tracer, struct tracee *tracee)
{
    struct user_regs_struct *regs = &tracee->regs;
    if ((int64_t)regs->rax < 0)
        return;
    if (regs->orig_rax == SYS_clock_gettime) {
        pass_pair(tracer, tracee, track_of_clock((int)regs->rdi), regs->rsi, 1);
    } else if (regs->orig_rax == SYS_gettimeofday) {
        pass_pair(tracer, tracee, CLOCK_REALTIME, regs->rdi, MICROSECOND);
    } else {
        regs->rax =
            (uint64_t)(track_pass(tracer->tape, tracee->thread, CLOCK_REALTIME, clock_wall()) /
                       SECOND);
        if (regs->rdi)
            tracee_write(tracer, tracee, regs->rdi, &regs->rax, sizeof(regs->rax));
        tracee_store(tracee);
    }
}

/* The kernel answers first, as only the thread itself can read its CPU clocks. */
void clocks_read(struct tracer *tracer, struct tracee *tracee)
{
    (void)tracer;
    if (tracee->regs.rip - tracee->thread->kernel_clock + VDSO_REACH < 2 * VDSO_REACH)
        tracee->thread->kernel_clock = 0; /* it has no clock of its own on this machine */
    else
        tracee->on_return = pass_reading;
}

unsigned clocks_counter_fault(struct tracer *tracer, const struct tracee *tracee)
{
    siginfo_t fault;
    uint8_t code[3];
    if (ptrace(PTRACE_GETSIGINFO, tracee->pid, NULL, &fault) < 0 || fault.si_code != SI_KERNEL ||
        !tracee_read(tracer, tracee, tracee->regs.rip, code, 2) || code[0] != 0x0f)
        return 0;
    if (code[1] == 0x31)
        return 2;
    return code[1] == 0x01 && tracee_read(tracer, tracee, tracee->regs.rip, code, 3) &&
                   code[2] == 0xf9
               ? 3
               : 0;
}

void clocks_give_counter(struct tracer *tracer, struct tracee *tracee, unsigned length,
                         uint64_t value)
{
    tracee->regs.rax = (uint32_t)value;
    tracee->regs.rdx = value >> 32;
    if (length == 3)
        tracee->regs.rcx = 0; /* the processor's number */
    tracee->regs.rip += length;
    tracee_store(tracee);
    counter_trap_repair(tracer, tracee);
}

/* The loader reads the counter in every program, and only for its statistics. */
bool clocks_serve_counter(struct tracer *tracer, struct tracee *tracee)
{
    unsigned length = clocks_counter_fault(tracer, tracee);
    if (!length)
        return false;
    if (tracee->regs.rip - tracee->process->loader >= LOADER_SIZE)
        tracee->thread->uses_counter = true;
    uint64_t value = (uint64_t)track_pass(tracer->tape, tracee->thread, TRACK_COUNTER,
                                          (int64_t)(__builtin_ia32_rdtsc() & INT64_MAX));
    clocks_give_counter(tracer, tracee, length, value);
    return true;
}

#include "fs/base/bytes.h"
#include "snapd/init/tracer/internal.h"

#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <sys/ptrace.h>
#include <sys/uio.h>

enum {
    RED_ZONE = 128
};

static bool is_whole(struct tracer *tracer, ssize_t moved, size_t length)
{
    if (moved < 0 && errno == EPERM)
        tape_note_gap(tracer->tape, GAP_MEMORY);
    return moved == (ssize_t)length;
}

static struct iovec remote(uint64_t address, size_t length)
{
    return (struct iovec){(void *)address, length}; /* NOLINT(performance-no-int-to-ptr) */
}

bool tracee_read(struct tracer *tracer, const struct tracee *tracee, uint64_t address, void *out,
                 size_t length)
{
    struct iovec ours = {out, length}, theirs = remote(address, length);
    return is_whole(tracer, process_vm_readv(tracee->pid, &ours, 1, &theirs, 1, 0), length);
}

bool tracee_write(struct tracer *tracer, const struct tracee *tracee, uint64_t address,
                  const void *bytes, size_t length)
{
    struct iovec ours = {(void *)bytes, length}, theirs = remote(address, length);
    return is_whole(tracer, process_vm_writev(tracee->pid, &ours, 1, &theirs, 1, 0), length);
}

/* A page at a time, since the next may not be there. Fails for a text that does not fit. */
bool tracee_read_text(struct tracer *tracer, const struct tracee *tracee, uint64_t address,
                      char *out, size_t capacity)
{
    for (size_t at = 0, length; at < capacity; at += length) {
        length = min_u64(capacity - at, PAGE_SIZE - (address + at) % PAGE_SIZE);
        if (!tracee_read(tracer, tracee, address + at, out + at, length))
            return false;
        if (memchr(out + at, 0, length))
            return true;
    }
    return false;
}

bool tracee_read_path(struct tracer *tracer, const struct tracee *tracee, int directory,
                      uint64_t address, struct tracee_path *out)
{
    char name[PAGE_SIZE];
    if (!tracee_read_text(tracer, tracee, address, name, sizeof(name)))
        return false;
    if (*name == '/' || directory == AT_FDCWD)
        snprintf(out->text, sizeof(out->text), "/proc/%d/%s/%s", tracee->pid,
                 *name == '/' ? "root" : "cwd", name);
    else
        snprintf(out->text, sizeof(out->text), "/proc/%d/fd/%d/%s", tracee->pid, directory, name);
    return true;
}

/* The stack is the second choice, as a goroutine's may have little room left. */
uint64_t tracee_scratch(const struct tracee *tracee)
{
    return tracee->regs.gs_base - TAPE_ADDRESS < TAPE_SIZE
               ? tracee->regs.gs_base + offsetof(struct tape_thread, scratch)
               : (tracee->regs.rsp - RED_ZONE - sizeof(tracee->thread->scratch)) & ~UINT64_C(15);
}

unsigned long long *tracee_argument(struct user_regs_struct *regs, int index)
{
    return (unsigned long long *[]){&regs->rdi, &regs->rsi, &regs->rdx,
                                    &regs->r10, &regs->r8,  &regs->r9}[index];
}

void tracee_store(const struct tracee *tracee)
{
    ptrace(PTRACE_SETREGS, tracee->pid, NULL, &tracee->regs);
}

void tracee_answer(struct tracee *tracee, int64_t result)
{
    tracee->regs.orig_rax = ~0ULL;
    tracee->regs.rax = (uint64_t)result;
    tracee_store(tracee);
}

void tracee_swap(struct tracee *tracee, int index, uint64_t value)
{
    *tracee_argument(&tracee->regs, index) = value;
    tracee_store(tracee);
}

/* Programs count on the kernel to keep the registers that hold a call's arguments. */
void tracee_restore(struct tracee *tracee)
{
    unsigned long long result = tracee->regs.rax;
    tracee->regs = tracee->entry;
    tracee->regs.rax = result;
    tracee_store(tracee);
}

void tracee_rewind(struct tracee *tracee)
{
    tracee->regs = tracee->entry;
    tracee->regs.rip -= SYSCALL_LENGTH;
    tracee_answer(tracee, (int64_t)tracee->entry.orig_rax);
}

bool tracee_is_answered(const struct tracee *tracee)
{
    return tracee->regs.orig_rax == ~0ULL;
}

/* Unlike tracee_write(), this writes to memory that is read-only. */
bool tracee_patch(const struct tracee *tracee, uint64_t address, const void *code, size_t length)
{
    for (size_t at = 0; at < length; at += sizeof(long)) {
        size_t size = min_u64(sizeof(long), length - at);
        long word =
            size < sizeof(long) ? ptrace(PTRACE_PEEKTEXT, tracee->pid, address + at, NULL) : 0;
        memcpy(&word, (const char *)code + at, size);
        if (ptrace(PTRACE_POKETEXT, tracee->pid, address + at, word) < 0)
            return false;
    }
    return true;
}

pid_t tracee_event_pid(const struct tracee *tracee)
{
    unsigned long pid = 0;
    ptrace(PTRACE_GETEVENTMSG, tracee->pid, NULL, &pid);
    return (pid_t)pid;
}

void tracee_set_mask(const struct tracee *tracee, uint64_t mask)
{
    ptrace(PTRACE_SETSIGMASK, tracee->pid, sizeof(mask), &mask);
}

/* A trap whose signal is blocked would make the kernel reset the program's handler. */
uint64_t tracee_allow_traps(const struct tracee *tracee)
{
    uint64_t mask = 0;
    ptrace(PTRACE_GETSIGMASK, tracee->pid, sizeof(mask), &mask);
    tracee_set_mask(tracee, mask & ~(UINT64_C(1) << (SIGTRAP - 1)));
    return mask;
}

void tracee_resume(const struct tracee *tracee, int signal)
{
    ptrace(tracee->on_return ? PTRACE_SYSCALL : PTRACE_CONT, tracee->pid, NULL, (long)signal);
}

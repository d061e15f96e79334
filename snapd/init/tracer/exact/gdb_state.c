/* What gdb reads of a process, with the replay's own patches hidden. */
#include "fs/base/bytes.h"
#include "snapd/init/tracer/exact/gdb.h"

#include <limits.h>
#include <sys/ptrace.h>

struct task *gdb_thread(const struct gdb *gdb, pid_t pid)
{
    struct task *task = tasks_find(gdb->exact, pid);
    return task && task->number && task->group == gdb->process &&
                   (!task->exiting || task->state == TASK_STOPPED)
               ? task
               : NULL;
}

static void add_numbers(struct buf *out, const uint64_t *numbers, size_t count, size_t size)
{
    for (size_t i = 0; i < count; i++)
        gdb_add_hex(out, &numbers[i], size);
}

static void add_floating_point(const struct task *task, struct buf *out)
{
    enum {
        X87_REGISTERS = 8,
        X87_SIZE = 10,
        ALL_SIZE = 372
    };
    struct user_fpregs_struct f;
    if (ptrace(PTRACE_GETFPREGS, task->pid, NULL, &f) < 0) {
        for (size_t i = 0; i < ALL_SIZE; i++)
            buf_printf(out, "xx");
        return;
    }
    for (size_t i = 0; i < X87_REGISTERS; i++)
        gdb_add_hex(out, &f.st_space[4 * i], X87_SIZE);
    uint64_t tags = 0; /* the kernel gives one bit for each: in use, or empty */
    for (size_t i = 0; i < X87_REGISTERS; i++)
        tags |= f.ftw >> i & 1 ? 0 : 3U << 2 * i;
    const uint64_t control[] = {f.cwd, f.swd, tags, f.rip >> 32, f.rip, f.rdp >> 32, f.rdp, f.fop};
    add_numbers(out, control, COUNT_OF(control), 4);
    gdb_add_hex(out, f.xmm_space, sizeof(f.xmm_space));
    gdb_add_hex(out, &f.mxcsr, sizeof(f.mxcsr));
}

/* A thread that sleeps in the kernel is not disturbed. It shows what it made its call with. */
void gdb_add_registers(const struct gdb *gdb, struct task *task, struct buf *out)
{
    struct user_regs_struct r;
    if (ptrace(PTRACE_GETREGS, task->pid, NULL, &r) < 0)
        r = task->tracee->entry;
    const uint64_t wide[] = {r.rax,
                             r.rbx,
                             r.rcx,
                             r.rdx,
                             r.rsi,
                             r.rdi,
                             r.rbp,
                             r.rsp,
                             r.r8,
                             r.r9,
                             r.r10,
                             r.r11,
                             r.r12,
                             r.r13,
                             r.r14,
                             r.r15,
                             gdb_shown_address(gdb, r.rip)};
    const uint64_t narrow[] = {r.eflags, r.cs, r.ss, r.ds, r.es, r.fs, r.gs};
    const uint64_t last[] = {r.orig_rax, r.fs_base, r.gs_base};
    add_numbers(out, wide, COUNT_OF(wide), 8);
    add_numbers(out, narrow, COUNT_OF(narrow), 4);
    add_floating_point(task, out);
    add_numbers(out, last, COUNT_OF(last), 8);
}

void gdb_add_memory(const struct gdb *gdb, uint64_t address, size_t length, struct buf *out)
{
    uint8_t bytes[2 * PAGE_SIZE];
    ssize_t n = pread(gdb->memory, bytes, min_u64(length, sizeof(bytes)), (off_t)address);
    for (ssize_t i = 0; i < n; i++) {
        uint64_t offset = gdb->moved ? address + (uint64_t)i - gdb->moved->site->address : NEVER;
        gdb_add_hex(out, offset < JUMP_LENGTH ? &gdb->moved->site->code[offset] : &bytes[i], 1);
    }
}

void gdb_read_program(const struct gdb *gdb, struct buf *path)
{
    char target[PATH_MAX];
    ssize_t n = readlink(phrase("/proc/%d/exe", gdb->selected).text, target, sizeof(target));
    buf_add(path, target, n < 0 ? 0 : (size_t)n);
}

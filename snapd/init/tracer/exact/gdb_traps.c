/*
 * Breakpoints, watchpoints and single steps. They are in place only while one thread, the armed
 * one, runs its turn. So the tracer, other processes and gdb itself see memory as it is without
 * them.
 */
#include "fs/base/io.h"
#include "snapd/init/tracer/exact/gdb.h"
#include "snapd/init/tracer/exact/mark.h"

#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <sys/wait.h>

enum {
    PUSHF = 0x9c,
    DEBUG_STATUS = 6,
    DEBUG_CONTROL = 7,
};

/* Where an instruction executes, if seek.c has moved it aside. */
static uint64_t actual_address(const struct gdb *gdb, uint64_t address)
{
    const struct moved_site *moved = gdb->moved;
    for (size_t i = 0; moved && i < moved->site->count; i++)
        if (address == moved->site->address + moved->site->instructions[i].start)
            return moved->address + moved->starts[i];
    return address;
}

uint64_t gdb_shown_address(const struct gdb *gdb, uint64_t address)
{
    const struct moved_site *moved = gdb->moved;
    if (!moved || address - moved->address >= MOVED_BYTES)
        return address;
    for (size_t i = 0; i < moved->site->count; i++)
        if (address <= moved->address + moved->starts[i])
            return moved->site->address + moved->site->instructions[i].start;
    return moved->site->address + moved->site->length;
}

static bool has_trap(const struct gdb *gdb, uint64_t address)
{
    ARRAY_EACH (trap, &gdb->traps)
        if (trap->address == address)
            return true;
    return false;
}

static void insert_trap(struct gdb *gdb, uint64_t address)
{
    struct gdb_trap trap = {.address = address};
    if (!has_trap(gdb, address) && pread(gdb->memory, &trap.replaced, 1, (off_t)address) == 1 &&
        ARRAY_PUSH(&gdb->traps, trap) == 0)
        tracee_patch(gdb->armed->tracee, address, &(uint8_t){BREAKPOINT}, 1);
}

/* Not those that the program has written over meanwhile. */
static void remove_traps(const struct gdb *gdb)
{
    uint8_t byte;
    ARRAY_EACH (trap, &gdb->traps)
        if (pread(gdb->memory, &byte, 1, (off_t)trap->address) == 1 && byte == BREAKPOINT)
            tracee_patch(gdb->armed->tracee, trap->address, &trap->replaced, 1);
}

static long debug_register(const struct task *task, int request, size_t index, uint64_t value)
{
    return ptrace((enum __ptrace_request)request, task->pid,
                  offsetof(struct user, u_debugreg) + index * sizeof(uint64_t), value);
}

static void set_watchpoints(const struct gdb *gdb, const struct task *task)
{
    static const uint8_t on_write[] = {[1] = 0x1, [2] = 0x5, [4] = 0xd, [8] = 0x9};
    uint64_t control = 0;
    debug_register(task, PTRACE_POKEUSER, DEBUG_CONTROL, 0);
    for (size_t i = 0; i < GDB_WATCHPOINTS; i++) {
        const struct gdb_watchpoint *watchpoint = &gdb->watchpoints[i];
        if (watchpoint->length &&
            debug_register(task, PTRACE_POKEUSER, i, watchpoint->address) == 0)
            control |= 1U << 2 * i | (uint64_t)on_write[watchpoint->length] << (16 + 4 * i);
    }
    if (control)
        debug_register(task, PTRACE_POKEUSER, DEBUG_CONTROL, control);
}

/* Returns the address that was written, or 0. */
static uint64_t take_watched(const struct gdb *gdb, const struct task *task)
{
    long status = debug_register(task, PTRACE_PEEKUSER, DEBUG_STATUS, 0);
    debug_register(task, PTRACE_POKEUSER, DEBUG_STATUS, 0);
    for (size_t i = 0; i < GDB_WATCHPOINTS; i++)
        if (status >> i & 1)
            return gdb->watchpoints[i].address;
    return 0;
}

/* With a landing, a step runs to a breakpoint there. */
static int arm(struct gdb *gdb, struct task *task, uint64_t landing)
{
    if (gdb->socket < 0 || (gdb->only && gdb->only != task->pid))
        return PTRACE_CONT;
    gdb->armed = task;
    gdb->armed_at = clock_steady();
    gdb->traps.count = 0;
    bool steps = gdb->stepping == task->pid;
    gdb->landing = steps && landing ? actual_address(gdb, landing) : 0;
    if (gdb->landing)
        insert_trap(gdb, gdb->landing);
    ARRAY_EACH (address, &gdb->breakpoints)
        insert_trap(gdb, actual_address(gdb, *address));
    set_watchpoints(gdb, task);
    return steps && !landing ? PTRACE_SINGLESTEP : PTRACE_CONT;
}

/* A child would get a copy of the breakpoints. Its start ends the turn, as a thread's exit does. */
static bool runs_no_code(const struct task *task, uint64_t call)
{
    return task->status >> 16 == PTRACE_EVENT_SECCOMP && !task->preempted &&
           (call == SYS_clone || call == SYS_clone3 || call == SYS_fork || call == SYS_vfork ||
            call == SYS_exit);
}

/* A step that began in an earlier turn ends as soon as the thread is back in its own code. */
int gdb_arm(struct gdb *gdb, struct task *task)
{
    struct user_regs_struct regs;
    return ptrace(PTRACE_GETREGS, task->pid, NULL, &regs) < 0 || runs_no_code(task, regs.orig_rax)
               ? PTRACE_CONT
               : arm(gdb, task, regs.rip);
}

void gdb_disarm(struct gdb *gdb)
{
    if (!gdb->armed)
        return;
    remove_traps(gdb);
    debug_register(STEAL(gdb->armed), PTRACE_POKEUSER, DEBUG_CONTROL, 0);
}

/* A single step over a system call or pushf would show the program the processor's trap flag. */
static uint64_t landing_after(const struct gdb *gdb, uint64_t address)
{
    uint8_t code[SYSCALL_LENGTH] = {0};
    pread_full(gdb->memory, code, sizeof(code), address);
    if (code[0] == PUSHF)
        return address + 1;
    return code[0] == 0x0f && code[1] == 0x05 ? address + SYSCALL_LENGTH : 0;
}

/* Returns whether a step has ended in the program's code, and not on the way through seek.c's. */
static bool has_arrived(const struct gdb *gdb, uint64_t address, uint64_t *landing)
{
    const struct moved_site *moved = gdb->moved;
    *landing = actual_address(gdb, address) != address ? address : 0;
    if (*landing || !moved || address - moved->area >= sizeof(struct matcher_area))
        return !*landing;
    if (address - moved->address >= MOVED_BYTES)
        *landing = moved->address;
    return !*landing && actual_address(gdb, gdb_shown_address(gdb, address)) == address;
}

enum cause {
    NOT_OURS,
    HIT_BREAKPOINT,
    HIT_WATCHPOINT,
    ENDED_STEP,
};

static enum cause find_cause(struct gdb *gdb, struct task *task, int status,
                             struct user_regs_struct *regs, uint64_t *watched)
{
    siginfo_t info;
    if (!WIFSTOPPED(status) || WSTOPSIG(status) != SIGTRAP ||
        ptrace(PTRACE_GETREGS, task->pid, NULL, regs) < 0)
        return NOT_OURS;
    if (status >> 16 == PTRACE_EVENT_STOP && gdb->was_interrupted) {
        gdb->was_interrupted = false;
        gdb->stepping = task->pid;
        return ENDED_STEP;
    }
    if (status >> 16 || ptrace(PTRACE_GETSIGINFO, task->pid, NULL, &info) < 0)
        return NOT_OURS;
    if (info.si_code == SI_KERNEL && has_trap(gdb, regs->rip - 1)) {
        regs->rip--;
        ptrace(PTRACE_SETREGS, task->pid, NULL, regs);
        return regs->rip == gdb->landing ? ENDED_STEP : HIT_BREAKPOINT;
    }
    if ((info.si_code == TRAP_HWBKPT || info.si_code == TRAP_TRACE) &&
        (*watched = take_watched(gdb, task)))
        return HIT_WATCHPOINT;
    return info.si_code == TRAP_TRACE && gdb->stepping == task->pid ? ENDED_STEP : NOT_OURS;
}

bool gdb_take_trap(struct gdb *gdb, int status)
{
    struct task *task = gdb->armed;
    gdb_disarm(gdb);
    struct user_regs_struct regs;
    uint64_t watched = 0, landing = 0;
    enum cause cause = find_cause(gdb, task, status, &regs, &watched);
    if (cause == NOT_OURS)
        return false;
    if (cause == HIT_WATCHPOINT)
        gdb_stop(gdb, task, SIGTRAP, phrase("watch:%llx;", (unsigned long long)watched).text);
    else if (cause == HIT_BREAKPOINT)
        gdb_stop(gdb, task, SIGTRAP, "swbreak:;");
    else if (has_arrived(gdb, regs.rip, &landing))
        gdb_stop(gdb, task, gdb->interrupts ? SIGINT : SIGTRAP, "");
    int request = arm(gdb, task, landing ?: landing_after(gdb, regs.rip));
    ptrace((enum __ptrace_request)request, task->pid, NULL, NULL);
    return true;
}

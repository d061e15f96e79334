/*
 * Running a replayed task to a mark. The matcher is mapped near the mark's instruction, and that is
 * replaced with a jump to it. The task maps nothing on the way, so it cannot notice.
 *
 * The jump may cover several instructions, and the task may jump to one of the later ones. So the
 * matcher is placed where the jump's distance has int3 in those bytes, and the tracer sends the
 * task on to the moved instruction. Where no jump fits, the first byte is an int3 too, which is
 * slow.
 */
#include "fs/base/bytes.h"
#include "snapd/init/tracer/exact/patch_site.h"
#include "snapd/init/tracer/exact/samples.h"

#include <sys/mman.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>

#define AREA_SIZE 0x8000
#define AT(seek, member) ((seek)->area + offsetof(struct matcher_area, member))

enum {
    PLACES = 250,
    SLOWDOWN = 400, /* of the tightest loop under the matcher, with a margin */
};

extern const char matcher_image[], matcher_image_end[];

__asm__(".pushsection .rodata\n"
        "matcher_image: .incbin \"" MATCHER_IMAGE "\"\n"
        "matcher_image_end:\n"
        ".popsection");

struct seek {
    struct exact *exact;
    struct task *task;
    struct mark mark;
    struct patch_site site;
    uint8_t starts[JUMP_LENGTH];
    uint64_t area, landing;
    bool jumps, borrows;
    uint8_t patch[JUMP_LENGTH];
};

static bool run_to(struct seek *seek, int request, enum stop_kind kind)
{
    task_resume(seek->task, request, 0);
    return task_await(seek->exact, seek->task, PATIENCE) &&
           (task_event(seek->task) & (STOP_KINDS - 1)) == kind;
}

static void ask_for_area(struct seek *seek, int rights)
{
    uint64_t arguments[] = {seek->area,
                            AREA_SIZE,
                            (uint64_t)rights,
                            MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE |
                                (seek->borrows ? MAP_FIXED : MAP_FIXED_NOREPLACE),
                            UINT64_MAX,
                            0};
    for (int i = 0; i < (int)COUNT_OF(arguments); i++)
        *tracee_argument(&seek->task->tracee->regs, i) = arguments[i];
}

/* A runtime may have reserved all that is near its code. What it has never touched can be lent. */
static bool can_borrow(const struct seek *seek, const struct mapping *mapping)
{
    AUTO_CLOSE int pages = mappings_open_pages(seek->task);
    bool in_use[AREA_SIZE / PAGE_SIZE];
    return mapping->reserved && seek->area + AREA_SIZE <= mapping->end &&
           mappings_in_use(pages, seek->area, COUNT_OF(in_use), in_use) &&
           !memchr(in_use, true, sizeof(in_use));
}

/* The site holds a system call for the moment. */
static bool map_area(struct seek *seek, const struct mappings *mappings)
{
    struct tracee *tracee = seek->task->tracee;
    const struct mapping *there = mappings_find(mappings, seek->area);
    seek->borrows = there;
    if (there && !can_borrow(seek, there))
        return false;
    ask_for_area(seek, PROT_READ | PROT_WRITE | PROT_EXEC);
    tracee->regs.rip = seek->site.address;
    tracee_answer(tracee, SYS_mmap);
    return run_to(seek, PTRACE_CONT, STOP_CALL) && run_to(seek, PTRACE_SYSCALL, STOP_RETURN) &&
           tracee->regs.rax == seek->area;
}

/* The first place has int3 in all four bytes of its distance, and the others in the low three. */
static bool find_place(struct seek *seek, uint8_t *moved)
{
    const struct patch_site *site = &seek->site;
    AUTO(mappings_free) struct mappings mappings = {0};
    mappings_read(seek->task, &mappings);
    bool needs_four = site->instructions[site->count - 1].start == JUMP_LENGTH - 1;
    for (int i = !needs_four; i < PLACES && seek->task->state == TASK_STOPPED; i++) {
        int top = i == 0 ? BREAKPOINT - 256 : i % 2 ? i / 2 + 1 : -i / 2 - 1;
        seek->landing = site->address + JUMP_LENGTH + (uint64_t)(top * 0x1000000L + 0xcccccc);
        seek->area = seek->landing & PAGE_MASK;
        seek->jumps = site->length >= JUMP_LENGTH && (i == 0 || !needs_four);
        if (patch_site_move(site, AT(seek, moved), moved, seek->starts) &&
            map_area(seek, &mappings))
            return true;
    }
    return false;
}

static bool fill_area(struct seek *seek, const uint8_t *moved)
{
    uint8_t onward[JUMP_LENGTH];
    patch_site_jump(onward, seek->landing, AT(seek, code));
    return task_write(seek->exact, seek->task, seek->landing, onward, sizeof(onward)) &&
           task_write(seek->exact, seek->task, AT(seek, moved), moved, MOVED_BYTES) &&
           task_write(seek->exact, seek->task, AT(seek, code), matcher_image,
                      (uintptr_t)matcher_image_end - (uintptr_t)matcher_image) &&
           task_write(seek->exact, seek->task, AT(seek, mark), &seek->mark, sizeof(seek->mark));
}

static bool set_site(const struct seek *seek, const uint8_t *code)
{
    return tracee_patch(seek->task->tracee, seek->site.address, code, JUMP_LENGTH);
}

/* Unless a compiler in the task has written over it. */
static void remove_patch(const struct seek *seek)
{
    uint8_t code[JUMP_LENGTH];
    if (task_read(seek->exact, seek->task, seek->site.address, code, sizeof(code)) &&
        memcmp(code, seek->patch, sizeof(code)) == 0)
        set_site(seek, seek->site.code);
}

static bool install(struct seek *seek)
{
    struct tracee *tracee = seek->task->tracee;
    struct patch_site *site = &seek->site;
    struct user_regs_struct own = tracee->regs;
    uint8_t moved[MOVED_BYTES] = {0};
    site->address = seek->mark.address;
    if (!task_read(seek->exact, seek->task, site->address, site->code, sizeof(site->code)))
        return false;
    patch_site_decode(site, JUMP_LENGTH);
    if (!site->count || !tracee_patch(tracee, site->address, "\x0f\x05", 2))
        return false;
    bool placed = find_place(seek, moved) && fill_area(seek, moved);
    if (seek->task->state != TASK_STOPPED)
        return false;
    tracee->regs = own;
    tracee_store(tracee);
    memcpy(seek->patch, site->code, JUMP_LENGTH);
    if (placed && seek->jumps)
        patch_site_jump(seek->patch, site->address, seek->landing);
    else if (placed)
        *seek->patch = BREAKPOINT;
    return set_site(seek, seek->patch) && placed;
}

/* Returns false if the trap is not one of the patch's. */
static bool pass_breakpoint(struct seek *seek)
{
    struct user_regs_struct *regs = &seek->task->tracee->regs;
    for (size_t i = 0; i < seek->site.count; i++) {
        if (regs->rip - 1 != seek->site.address + seek->site.instructions[i].start)
            continue;
        regs->rip = i ? AT(seek, moved) + seek->starts[i] : AT(seek, code);
        tracee_store(seek->task->tracee);
        return true;
    }
    return false;
}

/* Returns true if the matcher has made its call. Either way the task is stopped, or gone. */
static bool run_to_mark(struct seek *seek, int64_t patience)
{
    struct task *task = seek->task;
    /* Breakpoints and single steps can slow it without limit. */
    int64_t deadline = gdb_is_connected() ? NEVER : clock_steady() + patience, event;
    do {
        task_resume(task, PTRACE_CONT, 0);
        if (!task_await(seek->exact, task, deadline - clock_steady()) ||
            (task->state == TASK_STOPPED && clock_steady() > deadline)) {
            ptrace(PTRACE_INTERRUPT, task->pid, NULL, NULL);
            task_await(seek->exact, task, NEVER);
            deadline = 0;
        }
        event = task_event(task);
    } while (event == stop_event(STOP_SIGNAL, SIGTRAP) && pass_breakpoint(seek));
    return event == stop_event(STOP_CALL, SYS_munmap) &&
           task->tracee->regs.rip - seek->area < AREA_SIZE;
}

/* Lets the matcher's call end, and gives the task the registers that it came with. */
static void leave_matcher(struct seek *seek)
{
    uint64_t saved[1 + MARK_REGISTERS];
    struct user_regs_struct *regs = &seek->task->tracee->regs;
    if (!task_read(seek->exact, seek->task, AT(seek, flags), saved, sizeof(saved)))
        return;
    if (seek->borrows) {
        ask_for_area(seek, PROT_NONE);
        regs->orig_rax = SYS_mmap;
        tracee_store(seek->task->tracee);
    }
    if (!run_to(seek, PTRACE_SYSCALL, STOP_RETURN))
        return;
    for (size_t i = 0; i < MARK_REGISTERS; i++)
        *mark_register(regs, i) = saved[1 + i];
    regs->eflags = saved[0];
    regs->rip = seek->site.address;
    regs->orig_rax = UINT64_MAX;
    tracee_store(seek->task->tracee);
    seek->task->preempted = true;
}

/* If the mark is not found, the task may be inside the matcher. That stays mapped, but disabled. */
static void seek_mark(struct seek *seek, int64_t patience)
{
    struct task *task = seek->task;
    uint64_t mask = tracee_allow_traps(task->tracee);
    gdb_hold(false, &(struct moved_site){&seek->site, seek->area, AT(seek, moved), seek->starts});
    bool found = run_to_mark(seek, patience);
    gdb_hold(true, NULL);
    if (task->state != TASK_STOPPED)
        return;
    remove_patch(seek);
    tracee_set_mask(task->tracee, mask);
    if (found)
        leave_matcher(seek);
    else
        task_write(seek->exact, task, AT(seek, abandoned), &(uint64_t){1}, sizeof(uint64_t));
}

/* With an interrupt pending, the task ends its call or takes its signal, and then stops at once. */
void seek_run(struct exact *exact, struct task *task, int signal)
{
    static struct seek seek;
    seek = (struct seek){.exact = exact, .task = task};
    if (!shortcuts_run_out(exact, task, &signal))
        return journal_diverge(exact, task, STOP_PREEMPTED, task_event(task));
    uint64_t microseconds = journal_entry(exact, (struct entry){ENTRY_END, 0}).number & UINT32_MAX;
    journal_bytes(exact, &seek.mark, offsetof(struct mark, blocks));
    seek.mark.block_count = min_u64(seek.mark.block_count, MARK_BLOCKS);
    journal_bytes(exact, seek.mark.blocks, seek.mark.block_count * sizeof(*seek.mark.blocks));
    gdb_hold(true, NULL);
    ptrace(PTRACE_INTERRUPT, task->pid, NULL, NULL);
    task_resume(task, PTRACE_CONT, signal);
    task_await(exact, task, NEVER);
    settle_stirred(exact);
    if (task_event(task) == stop_event(STOP_TRACE, PTRACE_EVENT_STOP) && install(&seek))
        seek_mark(&seek, PATIENCE + (int64_t)microseconds * MICROSECOND * SLOWDOWN);
    gdb_hold(false, NULL);
    if (!task->preempted)
        journal_diverge(exact, task, STOP_PREEMPTED, task_event(task));
}

/*
 * The code that a replay patches into a task to find a mark. It is entered each time that the task
 * comes to the mark's instruction, which can be millions of times, so it must not stop for the
 * tracer. It leaves no trace in the task's registers, flags or stack. At the mark it unmaps itself,
 * and that system call tells the tracer.
 */
#include "snapd/init/tracer/exact/mark.h"

#define AT(member, offset) \
    _Static_assert(offsetof(struct matcher_area, member) == (offset), "the assembly knows it")

AT(moved, 0x1100);
AT(code, 0x2000);
AT(registers, 0x4000);
AT(vectors, 0x4080);
AT(mark.sum, 0x4190);
_Static_assert(sizeof(struct matcher_area) <= 0x8000, "it unmaps so much");

static const uint64_t *words_of(const struct mark_block *block)
{
    return (const uint64_t *)block->address; /* NOLINT(performance-no-int-to-ptr) */
}

__attribute__((used)) static bool is_at_mark(struct matcher_area *area)
{
    const struct mark *mark = &area->mark;
    for (uint64_t i = 0, at = area->suspect; i < mark->block_count; i++, at++) {
        at = at < mark->block_count ? at : 0;
        const struct mark_block *block = mark->blocks + at;
        if (mark_check(words_of(block), block->words) != block->check) {
            area->suspect = at;
            return false;
        }
    }
    uint64_t hash = mark_hash_registers(mark, area->registers, area->vectors);
    for (uint64_t i = 0; i < mark->block_count; i++)
        hash = mark_hash(hash, words_of(mark->blocks + i), mark->blocks[i].words);
    return hash == mark->hash;
}

/* clang-format off */
__asm__(".pushsection .entry, \"ax\"\n"
        "start:\n"
        ".set area, start - 0x2000; .set moved, area + 0x1100; .set saved, area + 0x4000\n"
        "  mov %rax, saved(%rip); mov %rcx, saved + 8(%rip)\n"
        ".irp r, rax, rdx, rbx, rsp, rbp, rsi, rdi, r8, r9, r10, r11, r12, r13, r14, r15\n"
        "  lea (%\\r, %rcx, 2), %ecx\n"
        ".endr\n"
        "  mov area + 0x4190(%rip), %eax; lea (%rax, %rcx), %ecx; jecxz 1f\n"
        "0: mov saved(%rip), %rax; mov saved + 8(%rip), %rcx; jmp moved\n"
        "1: mov area + 0x4188(%rip), %ecx; jecxz 2f; jmp 0b\n"
        "2: .set at, 16\n"
        ".irp r, rdx, rbx, rsp, rbp, rsi, rdi, r8, r9, r10, r11, r12, r13, r14, r15\n"
        "  mov %\\r, saved + at(%rip); .set at, at + 8\n"
        ".endr\n"
        ".irp n, 0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15\n"
        "  movups %xmm\\n, area + 0x4080 + 16 * \\n(%rip)\n"
        ".endr\n"
        "  lea saved(%rip), %rsp; pushfq; push %rax\n"
        "  lea area(%rip), %rdi; call is_at_mark; test %al, %al; jnz 3f\n"
        "  pop %rax; popfq; .set at, 16\n"
        ".irp r, rdx, rbx, rsp, rbp, rsi, rdi, r8, r9, r10, r11, r12, r13, r14, r15\n"
        "  mov saved + at(%rip), %\\r; .set at, at + 8\n"
        ".endr\n"
        "  jmp 0b\n"
        "3: lea area(%rip), %rdi; mov $0x8000, %esi; mov $11, %eax; syscall\n"
        ".popsection");
/* clang-format on */

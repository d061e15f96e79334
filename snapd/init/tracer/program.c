/*
 * What is done to a program between its exec and its first instruction: its AT_RANDOM comes from
 * the seed, and its vDSO from the tape.
 *
 * The program maps the tape itself, with a prologue that is written over the kernel's vDSO, and
 * that names the new one in the auxiliary vector only once it is there. If that fails the program
 * has no vDSO, and its clocks are system calls, which are slower but recorded all the same.
 */
#include "snapd/init/tracer/internal.h"
#include "snapd/init/tracer/shortcut.h"

#include <asm/prctl.h>
#include <elf.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>

#define QUOTE_(x) #x
#define QUOTE(x) QUOTE_(x)
#define CALL(name) "mov $" QUOTE(SYS_##name) ", %eax; syscall\n"

enum {
    CODE_SEGMENT_64 = 0x33,
    PROLOGUE_ROOM = 320,
    PATH_ROOM = 32,
};

extern const char vdso_image[], vdso_image_end[], prologue[], prologue_end[];

/*
 * The prologue is given the tape's path in %rdi and its address in %r15, the thread's place in
 * %r14 (0 if it takes turns), the vector's entry in %r13, and the program's own start in %r12.
 */
/* clang-format off */
__asm__(".pushsection .rodata\n"
        "vdso_image: .incbin \"" VDSO_IMAGE "\"\n"
        "vdso_image_end:\n"
        "prologue:\n"
        "  mov %rdi, %rbx; mov $" QUOTE(PR_SET_TSC) ", %edi\n"
        "  mov $" QUOTE(PR_TSC_SIGSEGV) ", %esi\n" CALL(prctl)
        "  mov %rbx, %rdi\n"
        "  mov $" QUOTE(O_RDWR) ", %esi; mov $" QUOTE(OWN_CALL) ", %r9d\n" CALL(open)
        "  xor %r9d, %r9d; test %eax, %eax; js 1f\n"
        "  mov %eax, %r8d; mov %r15, %rdi; mov $" QUOTE(TAPE_SIZE) ", %esi\n"
        "  mov $" QUOTE(PROT_READ | PROT_WRITE) ", %edx\n"
        "  mov $" QUOTE(MAP_SHARED | MAP_FIXED_NOREPLACE) ", %r10d\n" CALL(mmap)
        "  mov %rax, %rbx; mov %r8d, %edi\n" CALL(close)
        "  cmp %rbx, %r15; jne 1f\n"
        "  mov %r15, %rdi; mov $" QUOTE(MADV_DONTDUMP) ", %edx\n" CALL(madvise)
        "  mov $" QUOTE(TAPE_CODE) ", %esi; mov $" QUOTE(PROT_READ | PROT_EXEC) ", %edx\n" CALL(mprotect)
        "  test %eax, %eax; jnz 1f\n"
        "  mov $" QUOTE(ARCH_SET_GS) ", %edi; mov %r14, %rsi\n" CALL(arch_prctl)
        "  test %eax, %eax; jnz 1f\n"
        "  movq $" QUOTE(AT_SYSINFO_EHDR) ", (%r13); mov %r15, 8(%r13)\n"
        "  test %r14, %r14; jnz 1f\n"
        "  mov $" QUOTE(LOW_STUBS) ", %edi; mov $4096, %esi; or $-1, %r8\n"
        "  mov $" QUOTE(MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED_NOREPLACE) ", %r10d\n" CALL(mmap)
        "1: xor %edx, %edx; jmp *%r12\n"
        "prologue_end:\n"
        ".popsection");
/* clang-format on */

static size_t distance(const char *from, const char *to)
{
    return (uintptr_t)to - (uintptr_t)from;
}

/* Returns a function's offset in the kernel's vDSO, or 0. A static program has no dlsym(). */
static uintptr_t find_in_kernels_vdso(const char *name)
{
    /* NOLINTNEXTLINE(performance-no-int-to-ptr) */
    const char *image = (const char *)getauxval(AT_SYSINFO_EHDR);
    const Elf64_Ehdr *header = (const Elf64_Ehdr *)image;
    for (size_t i = 0; image && i < header->e_shnum; i++) {
        const Elf64_Shdr *sections = (const Elf64_Shdr *)(image + header->e_shoff);
        if (sections[i].sh_type != SHT_DYNSYM)
            continue;
        const Elf64_Sym *symbols = (const Elf64_Sym *)(image + sections[i].sh_offset);
        const char *names = image + sections[sections[i].sh_link].sh_offset;
        for (size_t j = 0; j < sections[i].sh_size / sizeof(*symbols); j++)
            if (strcmp(names + symbols[j].st_name, name) == 0)
                return symbols[j].st_value;
    }
    return 0;
}

int program_load_vdso(struct tracer *tracer)
{
    if (distance(vdso_image, vdso_image_end) > TAPE_CODE ||
        distance(prologue, prologue_end) > PROLOGUE_ROOM)
        return -EFBIG;
    memcpy(tracer->tape, vdso_image, distance(vdso_image, vdso_image_end));
    tracer->kernel_clock = find_in_kernels_vdso("__vdso_clock_gettime");
    return 0;
}

/* What matters of the auxiliary vector; each is an address, or 0. */
struct start {
    uint64_t random, path, loader, vdso, vdso_entry;
};

struct stack_reader {
    struct tracer *tracer;
    const struct tracee *tracee;
    uint64_t at, loaded;
    uint64_t page[PAGE_SIZE / 8];
};

/* Returns 0 where nothing can be read, which ends every list. */
static uint64_t next_word(struct stack_reader *reader)
{
    uint64_t at = reader->at, page = at & PAGE_MASK;
    reader->at += 8;
    if (page != reader->loaded &&
        !tracee_read(reader->tracer, reader->tracee, page, reader->page, PAGE_SIZE))
        return 0;
    reader->loaded = page;
    return reader->page[at % PAGE_SIZE / 8];
}

static struct start read_start(struct tracer *tracer, const struct tracee *tracee)
{
    struct stack_reader reader = {.tracer = tracer, .tracee = tracee, .at = tracee->regs.rsp};
    uint64_t argument_count = next_word(&reader);
    reader.at += (argument_count + 1) * 8;
    while (next_word(&reader))
        continue;
    struct start start = {0};
    for (uint64_t type; (type = next_word(&reader)) != AT_NULL;) {
        uint64_t value = next_word(&reader);
        if (type == AT_RANDOM)
            start.random = value;
        if (type == AT_BASE)
            start.loader = value;
        if (type == AT_EXECFN)
            start.path = value;
        if (type == AT_SYSINFO_EHDR) {
            start.vdso = value;
            start.vdso_entry = reader.at - 16;
        }
    }
    return start;
}

/* With its ELF header gone, a runtime that finds the kernel's vDSO by other means passes it by. */
static void replace_vdso(struct tracer *tracer, struct tracee *tracee, const struct start *start)
{
    char code[PROLOGUE_ROOM + PATH_ROOM] = {0};
    size_t length = distance(prologue, prologue_end);
    memcpy(code, prologue, length);
    int path = snprintf(code + length, PATH_ROOM, "/proc/%d/fd/%d", getpid(), tracer->tape_fd);
    if (!tracee_write(tracer, tracee, start->vdso_entry, (uint64_t[]){AT_IGNORE, 0}, 16) ||
        !tracee_patch(tracee, start->vdso, code, length + (size_t)path + 1))
        return;
    struct user_regs_struct *regs = &tracee->regs;
    regs->rdi = start->vdso + length;
    regs->r15 = TAPE_ADDRESS;
    regs->r14 = tracer->exact ? 0 : tracee->thread->address;
    regs->r13 = start->vdso_entry;
    regs->r12 = regs->rip;
    regs->rip = start->vdso;
    tracee_store(tracee);
}

int program_prepare(struct tracer *tracer, struct tracee *tracee)
{
    bool native = tracee->regs.cs == CODE_SEGMENT_64;
    struct start start = native ? read_start(tracer, tracee) : (struct start){0};
    char path[PAGE_SIZE];
    if (!start.path || !tracee_read_text(tracer, tracee, start.path, path, sizeof(path)))
        *path = 0;
    TRY(threads_note_exec(tracer, tracee, basename(path)));
    tracee->process->loader = start.loader;
    tracee->thread->burst = 0;
    tracee->thread->uses_counter = false;
    tracee->thread->kernel_clock = tracer->kernel_clock ? start.vdso + tracer->kernel_clock : 0;
    if (!native)
        tape_note_gap(tracer->tape, GAP_32_BIT);
    if (start.random)
        random_fill(tracer, tracee, start.random, 16, true);
    if (start.vdso)
        replace_vdso(tracer, tracee, &start);
    return start.random != 0;
}

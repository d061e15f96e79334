/*
 * Leading a program's system calls to shortcut.c. When a call that could have been a shortcut stops
 * for the second time at one place, the instructions before its `syscall` are moved to a stub and
 * replaced with a jump. The `syscall` stays, for the calls that do have to stop.
 *
 * Stubs go where the kernel's vDSO was, which is near the libraries, or to LOW_STUBS. A place that
 * has neither in reach, or other instructions, just goes on stopping. So do all under chaos, where
 * each call is a place to switch.
 */
#include "snapd/init/tracer/exact/exact.h"
#include "snapd/init/tracer/exact/patch_site.h"
#include "snapd/init/tracer/shortcut.h"

#include <elf.h>
#include <string.h>
#include <sys/prctl.h>

enum {
    ANY = -1,
    CALL_LOW = -2, /* the bytes of the call's number */
    CALL_HIGH = -3,
    LONGEST_LEAD = 11,
    STUB_SIZE = 48,
    FIRST_STUB = 512, /* behind the prologue */
    SEEN_SLOTS = 1024,
    REACH = 0x70000000,
};

/* What comes before a `syscall`. No jump leads into the middle of these. */
static const struct lead {
    size_t length;
    short bytes[LONGEST_LEAD];
} leads[] = {
    {5, {0xb8, CALL_LOW, CALL_HIGH, 0, 0}},                           /* mov $CALL, %eax */
    {7, {0x48, 0xc7, 0xc0, CALL_LOW, CALL_HIGH, 0, 0}},               /* mov $CALL, %rax */
    {9, {0xb8, CALL_LOW, CALL_HIGH, 0, 0, 0x8b, 0x7c, 0x24, ANY}},    /* and then a load of %edi */
    {11, {0x80, 0x3d, ANY, ANY, ANY, ANY, 0, 0x74, ANY, 0x31, 0xc0}}, /* glibc's read() */
    {6, {0x8b, 0x7c, 0x24, 0x08, 0x31, 0xc0}},                        /* the same with threads */
    {5, {0x4c, 0x8b, 0x4c, 0x24, 0x08}},                              /* glibc's syscall() */
    {6, {0x48, 0x89, 0xce, 0x48, 0x89, 0xdf}},                        /* Go's Syscall6() */
};

/* The byte before must not make the first of them the tail of a longer instruction. */
static bool is_lead(const struct lead *lead, const uint8_t *end, uint64_t call)
{
    const uint8_t *code = end - lead->length;
    for (size_t i = 0; i < lead->length; i++) {
        short wanted = lead->bytes[i];
        if (wanted != ANY && code[i] != (wanted == CALL_LOW    ? (uint8_t)call
                                         : wanted == CALL_HIGH ? (uint8_t)(call >> 8)
                                                               : wanted))
            return false;
    }
    return (code[-1] & 0xf0) != 0x40 && code[-1] != 0x24;
}

static bool find_lead(struct exact *exact, const struct task *task, struct patch_site *out)
{
    uint64_t end = task->tracee->entry.rip - SYSCALL_LENGTH;
    uint8_t code[LONGEST_LEAD + 1];
    if (!task_read(exact, task, end - sizeof(code), code, sizeof(code)))
        return false;
    for (const struct lead *lead = leads; lead < leads + COUNT_OF(leads); lead++) {
        if (!is_lead(lead, code + sizeof(code), task_call(task)))
            continue;
        *out = (struct patch_site){.address = end - lead->length};
        memcpy(out->code, code + sizeof(code) - lead->length, lead->length);
        patch_site_decode(out, lead->length);
        return out->length == lead->length;
    }
    return false;
}

static bool is_occupied(const struct exact *exact, const struct patch_site *site)
{
    ARRAY_EACH (task, &exact->tasks)
        if ((*task)->tracee && (*task)->tracee->regs.rip - site->address < site->length)
            return true;
    return false;
}

static uint64_t entry_address(const struct exact *exact)
{
    return TAPE_ADDRESS + ((const Elf64_Ehdr *)(const void *)exact->tracer->tape)->e_entry;
}

/* The prologue maps that page only if the vDSO works, and if the program has nothing there. */
static bool has_low_stubs(struct exact *exact, const struct task *task)
{
    uint64_t word;
    return task_read(exact, task, LOW_STUBS, &word, sizeof(word)) && !word &&
           !task_write(exact, task, LOW_STUBS, &word, sizeof(word));
}

/* A stub ends with the entry's address. */
static uint64_t find_room(struct exact *exact, const struct task *task, uint64_t address)
{
    uint64_t page = address < REACH ? LOW_STUBS : task->kernel_vdso, words[PAGE_SIZE / 8];
    if (address - page + REACH >= 2ULL * REACH || !has_low_stubs(exact, task) ||
        !task_read(exact, task, page, words, sizeof(words)))
        return 0;
    for (size_t at = FIRST_STUB; at + STUB_SIZE <= PAGE_SIZE; at += STUB_SIZE)
        if (words[(at + STUB_SIZE) / 8 - 1] != entry_address(exact))
            return page + at;
    return 0;
}

/* The moved code ends with a jump back. That becomes: lea BACK(%rip), %rcx; jmp *ENTRY(%rip). */
static bool write_stub(struct exact *exact, const struct task *task, const struct patch_site *site,
                       uint64_t address)
{
    uint8_t code[MOVED_BYTES] = {0}, starts[JUMP_LENGTH];
    uint64_t entry = entry_address(exact);
    size_t at = patch_site_move(site, address, code, starts);
    if (!at)
        return false;
    at -= JUMP_LENGTH;
    patch_site_jump(code + at + 2, address + at + 2, site->address + site->length);
    memcpy(code + at, (uint8_t[]){0x48, 0x8d, 0x0d}, 3);
    at += 7;
    memcpy(code + at, (uint8_t[]){0xff, 0x25, (uint8_t)(STUB_SIZE - sizeof(entry) - at - 6)}, 3);
    memcpy(code + STUB_SIZE - sizeof(entry), &entry, sizeof(entry));
    return tracee_patch(task->tracee, address, code, STUB_SIZE);
}

static void redirect(struct exact *exact, const struct task *task)
{
    struct patch_site site;
    uint8_t jump[JUMP_LENGTH];
    if (!find_lead(exact, task, &site) || is_occupied(exact, &site))
        return;
    uint64_t stub = find_room(exact, task, site.address);
    patch_site_jump(jump, site.address, stub);
    if (stub && write_stub(exact, task, &site, stub))
        tracee_patch(task->tracee, site.address, jump, sizeof(jump));
}

static bool is_second_stop(const struct task *task)
{
    static struct {
        uint64_t place;
        uint64_t stops;
    } seen[SEEN_SLOTS];
    uint64_t place = mix(mix(task->image, (uint64_t)task->group), task->tracee->entry.rip);
    size_t slot = place % SEEN_SLOTS;
    seen[slot].stops = seen[slot].place == place ? seen[slot].stops + 1 : 1;
    seen[slot].place = place;
    return seen[slot].stops == 2;
}

/* A program's own filter might not allow the calls that shortcut.c adds. */
void call_sites_note(struct exact *exact, struct task *task)
{
    uint64_t call = task_call(task);
    exact->has_own_filter |=
        call == SYS_seccomp || (call == SYS_prctl && (int)task_argument(task, 0) == PR_SET_SECCOMP);
    exact->watches_files |= call == SYS_inotify_add_watch || call == SYS_fanotify_mark;
    if (shortcut_rule(call) != SHORTCUT_NEVER && !exact->schedule->chaos && is_second_stop(task))
        redirect(exact, task);
}

/*
 * A mark goes by the words that changed, and not by all memory. That keeps it small, and a word
 * that differs between runs but lies unused cannot spoil it.
 */
#include "snapd/init/tracer/exact/samples.h"

#include "fs/base/bytes.h"

#include <string.h>
#include <sys/ptrace.h>

#define COST_OF_PAGE MICROSECOND
#define SMALL_MAPPING (2 * MIB)
#define LARGEST_STACK (64 * MIB)
#define LARGEST_MAPPING (UINT64_C(4) << 30)

enum {
    PAGE_WORDS = PAGE_SIZE / 8,
    PAGE_BLOCKS = PAGE_WORDS / BLOCK_WORDS,
    MOST_PAGES = 16384, /* the copies count against the run's memory */
    PAGES_AT_ONCE = 16,
    RED_ZONE = 128,
    CALLER_WORDS = 128,
};

struct sampled_page {
    uint64_t address;
    uint64_t changed[PAGE_BLOCKS];
    uint64_t words[PAGE_WORDS];
};

void samples_free(struct samples *samples)
{
    ARRAY_EACH (page, &samples->pages)
        free(*page);
    ARRAY_FREE(&samples->pages);
    mappings_free(&samples->mappings);
    map_free(&samples->by_address);
}

int64_t samples_cost(const struct task *task)
{
    AUTO_BUF struct buf text = {0};
    task_read_proc(task, "statm", &text);
    char *rest = strchr(buf_text(&text), ' ');
    uint64_t resident = rest ? strtoull(rest, &rest, 10) : 0,
             shared = rest ? strtoull(rest, NULL, 10) : 0;
    return (int64_t)min_u64(resident - shared, MOST_PAGES) * COST_OF_PAGE;
}

static struct sampled_page *page_at(const struct samples *samples, uint64_t address)
{
    /* NOLINTNEXTLINE(performance-no-int-to-ptr) */
    return (struct sampled_page *)map_get(&samples->by_address, (address & PAGE_MASK) | 1);
}

/* A page that a later sample is the first to find held zeroes before. */
static int note_page(struct samples *samples, uint64_t address, const uint64_t *words)
{
    struct sampled_page *page = page_at(samples, address);
    if (!page && samples->pages.count < MOST_PAGES) {
        TRY(ARRAY_RESERVE(&samples->pages, 1));
        if (!(page = calloc(1, sizeof(*page))))
            return -ENOMEM;
        page->address = address;
        TRY(ARRAY_PUSH(&samples->pages, page));
        TRY(map_set(&samples->by_address, address | 1, (uintptr_t)page));
    }
    if (!page || memcmp(page->words, words, PAGE_SIZE) == 0)
        return 0;
    for (size_t i = 0; samples->count && i < PAGE_WORDS; i++)
        page->changed[i / BLOCK_WORDS] |= (uint64_t)(page->words[i] != words[i]) << i % BLOCK_WORDS;
    memcpy(page->words, words, PAGE_SIZE);
    return 0;
}

static int sample_mapping(struct samples *samples, struct exact *exact, struct task *task,
                          int pages, const struct mapping *mapping)
{
    static uint64_t words[PAGES_AT_ONCE][PAGE_WORDS];
    bool in_use[PAGES_ASKED_AT_ONCE];
    for (uint64_t at = mapping->start, count; at < mapping->end; at += count * PAGE_SIZE) {
        count = min_u64(COUNT_OF(in_use), (mapping->end - at) / PAGE_SIZE);
        if (!mappings_in_use(pages, at, count, in_use))
            return 0;
        for (size_t i = 0, run; i < count; i += run ?: 1) {
            uint64_t address = at + i * PAGE_SIZE;
            bool wanted = samples->pages.count < MOST_PAGES || page_at(samples, address);
            for (run = 0; wanted && run < PAGES_AT_ONCE && i + run < count && in_use[i + run];)
                run++;
            if (run && task_read(exact, task, address, words, run * PAGE_SIZE))
                for (size_t j = 0; j < run; j++)
                    TRY(note_page(samples, address + j * PAGE_SIZE, words[j]));
        }
    }
    return 0;
}

static void sample_vectors(struct samples *samples, const struct task *task)
{
    struct user_fpregs_struct state = {0};
    uint64_t vectors[MARK_VECTOR_WORDS];
    ptrace(PTRACE_GETFPREGS, task->pid, NULL, &state);
    memcpy(vectors, state.xmm_space, sizeof(vectors));
    for (size_t i = 0; samples->count && i < MARK_VECTOR_WORDS; i++)
        samples->changed_vectors |= (uint64_t)(vectors[i] != samples->vectors[i]) << i;
    memcpy(samples->vectors, vectors, sizeof(vectors));
}

static bool is_sampled(const struct mapping *mapping)
{
    return mapping->readable && mapping->writable &&
           mapping->end - mapping->start <= LARGEST_MAPPING &&
           mapping->start - TAPE_ADDRESS >= TAPE_SIZE;
}

/* Where not all fits, the stack and small mappings come first. */
int samples_take(struct samples *samples, struct exact *exact, struct task *task)
{
    AUTO_CLOSE int pages = mappings_open_pages(task);
    TRY(mappings_read(task, &samples->mappings));
    for (int pass = 0; pass < 2; pass++) {
        ARRAY_EACH (mapping, &samples->mappings.list) {
            bool first = mapping->end - mapping->start <= SMALL_MAPPING ||
                         mapping_holds(mapping, task->tracee->regs.rsp);
            if (is_sampled(mapping) && first == (pass == 0))
                TRY(sample_mapping(samples, exact, task, pages, mapping));
        }
    }
    sample_vectors(samples, task);
    samples->count++;
    return 0;
}

/* Return addresses tell two calls of a function apart, even if every sample fell in the same. */
static void add_callers(struct samples *samples, uint64_t top)
{
    for (uint64_t at = top & ~UINT64_C(7), i = 0; i < CALLER_WORDS; i++, at += 8) {
        struct sampled_page *page = page_at(samples, at);
        size_t word = at % PAGE_SIZE / 8;
        const struct mapping *target =
            page ? mappings_find(&samples->mappings, page->words[word]) : NULL;
        if (target && target->executable)
            page->changed[word / BLOCK_WORDS] |= UINT64_C(1) << word % BLOCK_WORDS;
    }
}

/* A stack is the first thread's, or has a guard below it. A goroutine's lies among other data. */
static void drop_dead_stack(struct samples *samples, uint64_t top)
{
    const struct mapping *stack = mappings_find(&samples->mappings, top),
                         *guard =
                             stack ? mappings_find(&samples->mappings, stack->start - 1) : NULL;
    if (!stack || top - stack->start >= LARGEST_STACK ||
        !(stack->is_first_stack ||
          (guard && guard->reserved && guard->end - guard->start < SMALL_MAPPING)))
        return;
    ARRAY_EACH (item, &samples->pages) {
        struct sampled_page *page = *item;
        for (size_t word = 0; page->address >= stack->start && word < PAGE_WORDS &&
                              page->address + word * 8 < top - RED_ZONE;
             word++)
            page->changed[word / BLOCK_WORDS] &= ~(UINT64_C(1) << word % BLOCK_WORDS);
    }
}

unsigned long long *mark_register(struct user_regs_struct *regs, size_t index)
{
    return (unsigned long long *[]){&regs->rax, &regs->rcx, &regs->rdx, &regs->rbx,
                                    &regs->rsp, &regs->rbp, &regs->rsi, &regs->rdi,
                                    &regs->r8,  &regs->r9,  &regs->r10, &regs->r11,
                                    &regs->r12, &regs->r13, &regs->r14, &regs->r15}[index];
}

/* If more blocks changed than a mark holds, it takes them at even steps. */
static void add_blocks(const struct samples *samples, struct mark *mark)
{
    size_t total = 0, seen = 0;
    ARRAY_EACH (page, &samples->pages)
        for (size_t i = 0; i < PAGE_BLOCKS; i++)
            total += (*page)->changed[i] != 0;
    ARRAY_EACH (item, &samples->pages) {
        const struct sampled_page *page = *item;
        for (size_t i = 0; i < PAGE_BLOCKS; i++) {
            if (!page->changed[i] || seen++ * MARK_BLOCKS < mark->block_count * total)
                continue;
            const uint64_t *words = page->words + i * BLOCK_WORDS;
            mark->blocks[mark->block_count++] =
                (struct mark_block){page->address + i * BLOCK_WORDS * 8, page->changed[i],
                                    mark_check(words, page->changed[i])};
            mark->hash = mark_hash(mark->hash, words, page->changed[i]);
        }
    }
}

void samples_make_mark(struct samples *samples, struct task *task, struct mark *out)
{
    struct user_regs_struct *regs = &task->tracee->regs;
    uint64_t registers[MARK_REGISTERS];
    for (size_t i = 0; i < MARK_REGISTERS; i++)
        registers[i] = *mark_register(regs, i);
    out->sum = mark_sum(registers);
    out->address = regs->rip;
    out->vector_words = samples->changed_vectors;
    out->hash = mark_hash_registers(out, registers, samples->vectors);
    out->block_count = 0;
    add_callers(samples, regs->rsp);
    drop_dead_stack(samples, regs->rsp);
    add_blocks(samples, out);
}

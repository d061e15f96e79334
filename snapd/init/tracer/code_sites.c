/*
 * A site gets a breakpoint, so it must be a true instruction. A quick search for its bytes picks
 * the functions, and those are decoded from their start.
 */
#include "snapd/init/tracer/code_sites.h"

#include "fs/base/bytes.h"
#include "fs/base/io.h"
#include "snapd/init/tracer/functions.h"
#include "snapd/init/tracer/instruction.h"
#include "snapd/init/tracer/internal.h"

#include <emmintrin.h>
#include <fcntl.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>

#define SELF_CHECK "FIPS integrity test failed" /* BoringSSL's and AWS-LC's */

enum {
    LOCK_PREFIX = 0xf0,
    JUMP_IF_BELOW_OR_EQUAL = 0x76,
    GO_PROLOGUE_BYTES = 32,
};

/* A switch within Go's runtime, or in the locks of files and pools, shows no bug of the program's.
 */
static const char *const go_plumbing[] = {"runtime",  "internal/poll.", "os.",        "syscall.",
                                          "testing.", "sync.(*Pool)",   "sync.(*pool"};
static const char *const go_operations[] = {"runtime.chansend", "runtime.chanrecv",
                                            "runtime.closechan", "runtime.selectgo",
                                            "runtime.newproc"};

struct search {
    const uint8_t *file;
    struct code_sites *sites;
};

/* Whether an escape and that opcode may be among the bytes. It reads up to 16 more. */
static bool has_opcode(const uint8_t *code, size_t size, uint8_t opcode)
{
    __m128i found = _mm_setzero_si128();
    for (size_t at = 0; at < size; at += sizeof(found))
        found |= _mm_cmpeq_epi8(_mm_loadu_si128((const void *)(code + at)),
                                _mm_set1_epi8(OPCODE_ESCAPE)) &
                 _mm_cmpeq_epi8(_mm_loadu_si128((const void *)(code + at + 1)),
                                _mm_set1_epi8((char)opcode));
    return _mm_movemask_epi8(found);
}

static const uint8_t *skip_rex(const uint8_t *code)
{
    return code + ((*code & 0xf0) == 0x40);
}

static bool is_random(const uint8_t *code, const struct instruction *instruction)
{
    (void)instruction;
    code = skip_rex(code + (*code == 0x66));
    return code[0] == OPCODE_ESCAPE && code[1] == 0xc7 && code[2] >= 0xf0;
}

static bool is_atomic(const uint8_t *code, const struct instruction *instruction)
{
    (void)instruction;
    return *code == LOCK_PREFIX && *skip_rex(code + 1) == OPCODE_ESCAPE;
}

static bool is_stack_check(const uint8_t *code, const struct instruction *instruction)
{
    (void)code;
    return instruction->jump == JUMP_IF_BELOW_OR_EQUAL;
}

static void add_sites(struct search *search, uint64_t offset, uint64_t size,
                      bool (*is_site)(const uint8_t *, const struct instruction *))
{
    struct instruction instruction = {0};
    for (uint64_t at = offset;
         at < offset + size && instruction_decode(search->file + at, &instruction);
         at += instruction.length) {
        if (!is_site(search->file + at, &instruction))
            continue;
        struct code_site site = {.offset = at, .length = instruction.length};
        memcpy(site.code, search->file + at, sizeof(site.code));
        if (ARRAY_PUSH(&search->sites->list, site) < 0)
            return;
    }
}

static void find_random(void *context, const struct function *function)
{
    struct search *search = context;
    if (has_opcode(search->file + function->offset, function->size, 0xc7))
        add_sites(search, function->offset, function->size, is_random);
}

static void find_switches(void *context, const struct function *function)
{
    struct search *search = context;
    const uint8_t *code = search->file + function->offset;
    search->sites->lacks_plumbing |= function->go_name != NULL;
    for (size_t i = 0; function->go_name && i < COUNT_OF(go_operations); i++)
        if (strcmp(function->go_name, go_operations[i]) == 0)
            add_sites(search, function->offset, min_u64(function->size, GO_PROLOGUE_BYTES),
                      is_stack_check);
    for (size_t i = 0; function->go_name && i < COUNT_OF(go_plumbing); i++)
        if (starts_with(function->go_name, go_plumbing[i]))
            return;
    if (has_opcode(code, function->size, 0xb1) || has_opcode(code, function->size, 0xc1))
        add_sites(search, function->offset, function->size, is_atomic);
}

static int compare_sites(const void *one, const void *other)
{
    return compare_u64(((const struct code_site *)one)->offset,
                       ((const struct code_site *)other)->offset);
}

struct code_site *code_sites_find(const struct code_sites *sites, uint64_t offset)
{
    return ARRAY_FIND(&sites->list, &(struct code_site){.offset = offset}, compare_sites);
}

static void search_file(const char *path, enum site_purpose purpose, struct code_sites *out)
{
    AUTO_CLOSE int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    struct stat status;
    if (fstat(fd, &status) < 0)
        return;
    size_t size = (size_t)status.st_size;
    uint8_t *file = mmap(NULL, size, PROT_READ, MAP_PRIVATE, fd, 0);
    if (file == MAP_FAILED)
        return;
    functions_visit(file, size, purpose == SITES_RANDOM ? find_random : find_switches,
                    &(struct search){file, out});
    ARRAY_SORT(&out->list, compare_sites);
    out->checks_itself = out->list.count && memmem(file, size, SELF_CHECK, strlen(SELF_CHECK));
    munmap(file, size);
}

struct code_sites *code_sites_of(const char *path, enum site_purpose purpose)
{
    static struct map searched;
    struct stat status;
    if (stat(path, &status) < 0 || !S_ISREG(status.st_mode))
        return NULL;
    uint64_t key = mix(mix(mix(purpose, status.st_dev), status.st_ino), (uint64_t)status.st_size);
    key = mix(mix(key, (uint64_t)status.st_ctim.tv_sec), (uint64_t)status.st_ctim.tv_nsec) | 1;
    /* NOLINTNEXTLINE(performance-no-int-to-ptr) */
    struct code_sites *sites = (struct code_sites *)map_get(&searched, key);
    if (!sites) {
        if (!(sites = calloc(1, sizeof(*sites))) || map_set(&searched, key, (uintptr_t)sites) < 0)
            _exit(1);
        search_file(path, purpose, sites);
    }
    return sites->list.count ? sites : NULL;
}

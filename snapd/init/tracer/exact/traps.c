/*
 * Breakpoints in the programs' own code, which a replay sets and clears at the same moments.
 *
 * - rdrand and rdseed are answered from the seed.
 * - Under chaos, a process that starts a thread gets one at each atomic operation, so that a task
 *   can lose its turn at a lock that nobody holds. The breakpoint takes the place of the `lock`
 *   prefix, which a run on one CPU does not need, so the task just goes on behind it.
 *
 * Each costs a stop, so a site that is hit often is given its byte back.
 */
#include "snapd/init/tracer/code_sites.h"
#include "snapd/init/tracer/exact/mappings.h"
#include "snapd/init/tracer/exact/samples.h"
#include "snapd/init/tracer/instruction.h"

#include <string.h>
#include <sys/mman.h>

enum {
    MOST_SWITCH_SITES = 2048, /* in a file; of more, the seed picks some */
    MOST_HITS = 4096,         /* in a file, for each process */
    MOST_MIXED_HITS = 768,    /* where most are its allocator's or its runtime's */
    FEWEST_SITE_HITS = 32,
    SITE_HIT_SCALES = 8,
    CARRY_FLAG = 0x1,
    ZERO_FLAG = 0x40,
    STATUS_FLAGS = 0x8d5,
};

/* A mapping whose sites have breakpoints. The processes that fork from its own have them too. */
struct trapped {
    uint32_t image;
    pid_t group;
    uint64_t start, end, offset;
    enum site_purpose purpose;
    struct code_sites *sites;
    unsigned hits;
};

static ARRAY(struct trapped) all_trapped;

static bool is_trapped(const struct trapped *wanted)
{
    ARRAY_EACH (trapped, &all_trapped)
        if (trapped->image == wanted->image && trapped->group == wanted->group &&
            trapped->start == wanted->start && trapped->sites == wanted->sites)
            return true;
    return false;
}

static void insert_breakpoints(struct exact *exact, struct task *task,
                               const struct trapped *trapped)
{
    size_t count = trapped->sites->list.count,
           stride = trapped->purpose == SITES_SWITCH ? count / MOST_SWITCH_SITES + 1 : 1;
    for (size_t i = exact->tracer->header->seed % stride; i < count; i += stride) {
        struct code_site *site = trapped->sites->list.items + i;
        uint64_t address = trapped->start + site->offset - trapped->offset;
        uint8_t code[sizeof(site->code)];
        site->hits = 0;
        if (address >= trapped->start && address < trapped->end &&
            task_read(exact, task, address, code, sizeof(code)) &&
            memcmp(code, site->code, sizeof(code)) == 0)
            tracee_patch(task->tracee, address, &(uint8_t){BREAKPOINT}, 1);
    }
}

/* In the mapping that holds `address`, or with 0 in all. */
static void set_traps(struct exact *exact, struct task *task, enum site_purpose purpose,
                      uint64_t address)
{
    AUTO(mappings_free) struct mappings mappings = {0};
    mappings_read(task, &mappings);
    ARRAY_EACH (mapping, &mappings.list) {
        if (!mapping->executable || !mapping->private_file ||
            (address && !mapping_holds(mapping, address)))
            continue;
        struct trapped trapped = {task->image,
                                  task->group,
                                  mapping->start,
                                  mapping->end,
                                  mapping->offset,
                                  purpose,
                                  code_sites_of(mapping->private_file, purpose),
                                  0};
        if (!trapped.sites || (!address && is_trapped(&trapped)))
            continue;
        if (!trapped.sites->checks_itself && ARRAY_PUSH(&all_trapped, trapped) == 0)
            insert_breakpoints(exact, task, &trapped);
        else if (purpose == SITES_RANDOM)
            tape_note_gap(exact->tracer->tape, GAP_RDRAND);
    }
}

void traps_note_exec(struct exact *exact, struct task *task)
{
    task->image = ++exact->images_made;
    if (code_sites_of(task_proc_path(task, "exe").text, SITES_RANDOM))
        set_traps(exact, task, SITES_RANDOM, 0);
}

void traps_note_thread(struct exact *exact, struct task *parent)
{
    if (exact->lock_odds)
        set_traps(exact, parent, SITES_SWITCH, 0);
}

static void finish_map(struct exact *exact, struct task *task)
{
    if ((int64_t)task->tracee->regs.rax > 0)
        set_traps(exact, task, SITES_RANDOM, task->tracee->regs.rax);
}

void traps_map(struct exact *exact, struct task *task)
{
    (void)exact;
    if (task_argument(task, 2) & PROT_EXEC && !(task_argument(task, 3) & MAP_ANONYMOUS) &&
        code_sites_of(task_file_path(task, task_argument(task, 4)).text, SITES_RANDOM))
        task->on_return = finish_map;
}

/* Returns the site whose breakpoint the task is just behind. */
static struct code_site *find_site(const struct task *task, struct trapped **out)
{
    uint64_t address = task->tracee->regs.rip - 1;
    for (size_t i = all_trapped.count; i-- > 0;) {
        struct trapped *trapped = *out = all_trapped.items + i;
        if (trapped->image != task->image || address < trapped->start || address >= trapped->end)
            continue;
        struct code_site *site =
            code_sites_find(trapped->sites, address - trapped->start + trapped->offset);
        if (site)
            return site;
    }
    return NULL;
}

bool traps_is_behind(const struct task *task)
{
    return find_site(task, &(struct trapped *){NULL});
}

static void give_random(struct exact *exact, struct task *task, const struct code_site *site)
{
    struct user_regs_struct *regs = &task->tracee->regs;
    unsigned last = site->length - 1U, rex = last > 2 ? site->code[last - 3] : 0;
    rex = (rex & 0xf0) == 0x40 ? rex : 0;
    unsigned long long *target = mark_register(regs, (site->code[last] & 7) | (rex & 1) << 3),
                       value = mix(mix(exact->tracer->header->seed, 3), exact->draws++);
    *target = rex & 8               ? value
              : *site->code == 0x66 ? (*target & ~0xffffULL) | (uint16_t)value
                                    : (uint32_t)value;
    regs->eflags = (regs->eflags & ~(uint64_t)STATUS_FLAGS) | CARRY_FLAG;
    regs->rip += last;
    tracee_store(task->tracee);
}

static void pass_switch(struct exact *exact, struct task *task, struct trapped *trapped,
                        struct code_site *site)
{
    struct user_regs_struct *regs = &task->tracee->regs;
    unsigned most = FEWEST_SITE_HITS << mix(exact->tracer->header->seed, 2) % SITE_HIT_SCALES;
    if (++site->hits >= most ||
        ++trapped->hits >= (trapped->sites->lacks_plumbing ? MOST_HITS : MOST_MIXED_HITS))
        tracee_patch(task->tracee, regs->rip - 1, site->code, 1);
    uint8_t code[INSTRUCTION_ROOM] = {0};
    struct instruction instruction = {0};
    memcpy(code, site->code, sizeof(site->code));
    if (instruction_decode(code, &instruction) && instruction.jump) {
        int32_t distance = regs->eflags & (CARRY_FLAG | ZERO_FLAG) ? instruction.distance : 0;
        regs->rip += (uint64_t)(int64_t)(site->length - 1 + distance);
        tracee_store(task->tracee);
    }
    task->at_lock = task->preempted = journal_value(exact, policy_at_lock(exact, task, site->hits));
}

bool traps_serve(struct exact *exact, struct task *task)
{
    struct trapped *trapped;
    struct code_site *site = find_site(task, &trapped);
    if (site && trapped->purpose == SITES_RANDOM)
        give_random(exact, task, site);
    else if (site)
        pass_switch(exact, task, trapped, site);
    return site;
}

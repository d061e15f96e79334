/*
 * A check lists the keeper's processes once, for all the watches that are due. It first adds up a
 * watch's use roughly, and measures it exactly only if that sum is over the limit.
 *
 * Checks come sooner as the room shrinks, so a run gets little past its limit. A watch that is
 * halfway to its next check joins another's, so many watches cause no more listings than a few.
 */
#include "snapd/init/memory_watch.h"

#include "fs/base/bytes.h"
#include "fs/base/clock.h"
#include "snapd/init/memory_use.h"

#include <sys/statvfs.h>
#include <sys/sysinfo.h>

#define LONGEST_PAUSE (250 * MILLISECOND)
#define SHORTEST_PAUSE (10 * MILLISECOND)

enum {
    BYTES_PER_NANOSECOND = 4, /* faster than a process fills new pages */
    REST_FACTOR = 10,         /* a check is followed by a pause of this many times its CPU time */
};

struct process {
    struct watched_run *run;
    pid_t pid;
};

struct check {
    struct watched_runs *runs;
    ARRAY(struct process) processes;
    int64_t listing_cost;
};

static uint64_t machine_shared(void)
{
    struct sysinfo machine;
    return sysinfo(&machine) < 0 ? 0 : (uint64_t)machine.sharedram * machine.mem_unit;
}

/* The keeper works in the filesystem that holds /run and /dev/shm. */
static uint64_t workspace_shared(void)
{
    struct statvfs space;
    return statvfs(".", &space) < 0 ? 0 : (space.f_blocks - space.f_bfree) * space.f_frsize;
}

/* What has been added since `*base`, which never stays above the present. */
static uint64_t growth(uint64_t now, uint64_t *base)
{
    *base = min_u64(*base, now);
    return now - *base;
}

static void schedule(struct memory_watch *watch, uint64_t used, int64_t cost)
{
    uint64_t pause = (watch->limit - min_u64(used, watch->limit)) / BYTES_PER_NANOSECOND;
    pause = max_u64(min_u64(pause, LONGEST_PAUSE), SHORTEST_PAUSE);
    pause = max_u64(pause, min_u64((uint64_t)cost * REST_FACTOR, SECOND));
    watch->earliest = clock_steady() + (int64_t)pause / 2;
    watch->due = watch->earliest + (int64_t)pause / 2;
}

void memory_watch_begin(struct memory_watch *watch, uint64_t limit)
{
    *watch = (struct memory_watch){limit, .machine_had = machine_shared(),
                                   .others_have = workspace_shared()};
    schedule(watch, 0, 0);
}

static int64_t own_cpu_time(void)
{
    struct timespec time = {0};
    clock_gettime(CLOCK_PROCESS_CPUTIME_ID, &time);
    return time.tv_sec * SECOND + time.tv_nsec;
}

static void add_process(void *context, size_t run, pid_t pid)
{
    struct check *check = context;
    ARRAY_PUSH(&check->processes, (struct process){&check->runs->items[run], pid});
}

static int list_processes(struct check *check)
{
    AUTO_ARRAY ARRAY(uint64_t) namespaces = {0};
    ARRAY_EACH (run, check->runs)
        TRY(ARRAY_PUSH(&namespaces, members_namespace(run->members)));
    members_list(namespaces.items, namespaces.count, add_process, check);
    return 0;
}

/* The measures of shared memory overlap, so the largest counts. */
static uint64_t total(const struct memory_use *use, uint64_t other_measure)
{
    return use->private + max_u64(max_u64(use->mapped, use->written), other_measure);
}

static uint64_t measure_roughly(const struct check *check, const struct memory_watch *watch,
                                uint64_t shared)
{
    AUTO(memory_use_release) struct memory_use use = {0};
    ARRAY_EACH (process, &check->processes)
        if (process->run->watch == watch)
            memory_use_add_roughly(&use, process->pid);
    return total(&use, shared);
}

/* Also gives each run its part. */
static uint64_t measure_exactly(const struct check *check, const struct memory_watch *watch,
                                uint64_t shared)
{
    AUTO(memory_use_release) struct memory_use use = {0};
    ARRAY_EACH (process, &check->processes) {
        if (process->run->watch != watch)
            continue;
        uint64_t before = total(&use, 0);
        memory_use_add_exactly(&use, process->pid);
        process->run->used += total(&use, 0) - before;
    }
    return total(&use, shared);
}

/* Nothing says who wrote a file that has been closed, so those count only if the watch is alone. */
static void check_watch(const struct check *check, struct watched_run *first)
{
    struct memory_watch *watch = first->watch;
    int64_t began = own_cpu_time();
    if (!first->is_alone)
        memory_watch_note_company(watch);
    uint64_t left = first->is_alone ? growth(workspace_shared(), &watch->others_have) : 0;
    uint64_t possible = max_u64(growth(machine_shared(), &watch->machine_had), left);
    uint64_t used = measure_roughly(check, watch, possible);
    if (used > watch->limit)
        used = measure_exactly(check, watch, left);
    schedule(watch, used, check->listing_cost + own_cpu_time() - began);
    if (used <= watch->limit)
        return;
    struct watched_run *largest = first;
    ARRAY_EACH (run, check->runs)
        largest = run->watch == watch && run->used > largest->used ? run : largest;
    largest->must_end = true;
    largest->used = used;
}

static bool is_any_due(const struct watched_runs *runs, int64_t now)
{
    ARRAY_EACH (run, runs)
        if (run->watch->due <= now)
            return true;
    return false;
}

void memory_watch_check(struct watched_runs *runs)
{
    int64_t now = clock_steady();
    if (!is_any_due(runs, now))
        return;
    int64_t began = own_cpu_time();
    struct check check = {.runs = runs};
    list_processes(&check);
    check.listing_cost = own_cpu_time() - began;
    ARRAY_EACH (run, runs)
        if (run->watch->earliest <= now)
            check_watch(&check, run);
    ARRAY_FREE(&check.processes);
}

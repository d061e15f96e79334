#include "snapd/sandbox/cgroup.h"

#include "fs/base/clock.h"
#include "fs/base/io.h"
#include "fs/base/lock.h"
#include "fs/base/phrase.h"
#include "fs/base/proc_text.h"
#include "snapd/sandbox/cgroup_place.h"
#include "snapd/sandbox/cgroup_scope.h"

#include <fcntl.h>
#include <inttypes.h>
#include <stdatomic.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>

#define RETRY_AFTER SECOND /* a process that shared the daemon's cgroup may have left */

#define DELEGATE                                                                              \
    "give the daemon a cgroup of its own: snapfs daemon stop; systemd-run --user --scope -p " \
    "Delegate=yes -p TasksMax=infinity snapfs daemon start"

enum {
    CPU_PERIOD_US = 100000
};

struct cgroups {
    struct mutex lock;
    int64_t last_try; /* lock */
    size_t count;     /* lock; once it is above 0, neither it nor the places change */
    struct cgroup_place places[MAX_CGROUPS];
};

struct cgroup {
    atomic_uint references; /* each child has one */
    struct cgroup *parent;  /* or NULL, if it is directly in the daemon's places */
    const struct cgroup_place *places;
    size_t count;
    int fds[MAX_CGROUPS];
    char name[32];
};

bool limits_equal(const struct limits *a, const struct limits *b)
{
    return memcmp(a->of, b->of, sizeof(a->of)) == 0 && a->are_shared == b->are_shared;
}

struct cgroups *cgroups_new(void)
{
    return calloc(1, sizeof(struct cgroups));
}

void cgroups_free(struct cgroups *cgroups)
{
    while (cgroups && cgroups->count)
        cgroup_place_leave(&cgroups->places[--cgroups->count]);
    free(cgroups);
}

static size_t count_places(struct cgroups *cgroups)
{
    GUARD(&cgroups->lock);
    if (!cgroups->count &&
        (!cgroups->last_try || clock_steady() - cgroups->last_try > RETRY_AFTER)) {
        cgroups->count = cgroup_places_claim(cgroups->places);
        if (!cgroups->count && !cgroups->last_try && cgroup_scope_enter() == 0)
            cgroups->count = cgroup_places_claim(cgroups->places);
        cgroups->last_try = clock_steady();
    }
    return cgroups->count;
}

int cgroups_version(struct cgroups *cgroups, enum controller controller)
{
    for (size_t i = count_places(cgroups); i-- > 0;)
        if (cgroups->places[i].controllers & 1U << controller)
            return cgroups->places[i].unified ? 2 : 1;
    return 0;
}

/* A daemon that is alone in a unit without Delegate= has a place too, but seldom the CPU's. */
const char *cgroups_hint(struct cgroups *cgroups)
{
    if (count_places(cgroups) && cgroups->places[0].unified)
        return DELEGATE "; if that was done, as root add the controller to Delegate= in: systemctl "
                        "edit user@.service";
    return access("/sys/fs/cgroup/cgroup.controllers", F_OK) == 0
               ? DELEGATE
               : "start the daemon in a cgroup that you may write to";
}

/* Swap counts too where the kernel can do that, or a hog would only slow the machine down. */
static int limit_memory(int fd, bool unified, uint64_t bytes)
{
    TRY(write_setting(fd, unified ? "memory.max" : "memory.limit_in_bytes", "%" PRIu64, bytes));
    write_setting(fd, unified ? "memory.swap.max" : "memory.memsw.limit_in_bytes", "%" PRIu64,
                  unified ? 0 : bytes);
    return 0;
}

static int limit_cpu(int fd, bool unified, uint64_t thousandths)
{
    uint64_t quota = thousandths * (CPU_PERIOD_US / 1000);
    if (unified)
        return write_setting(fd, "cpu.max", "%" PRIu64 " %d", quota, CPU_PERIOD_US);
    /* Version 1 refuses more than a cgroup above allows, which then is the limit that holds. */
    int r = write_setting(fd, "cpu.cfs_quota_us", "%" PRIu64, quota);
    return r == -EINVAL ? 0 : r;
}

static int set_limits(int fd, const struct cgroup_place *place, const struct limits *limits)
{
    for (unsigned i = 0; i < CONTROLLERS; i++)
        if (limits->of[i] && place->controllers & 1U << i)
            TRY(i == CONTROL_MEMORY ? limit_memory(fd, place->unified, limits->of[i])
                : i == CONTROL_CPU  ? limit_cpu(fd, place->unified, limits->of[i])
                                    : write_setting(fd, "pids.max", "%" PRIu64, limits->of[i]));
    return 0;
}

DEFINE_CLEANUP(struct cgroup, cgroup_remove)

static int directory_above(const struct cgroup *cgroup, size_t place)
{
    return cgroup->parent ? cgroup->parent->fds[place] : cgroup->places[place].fd;
}

static int make_below(struct cgroups *cgroups, struct cgroup *parent, const char *name,
                      const struct limits *limits, struct cgroup **out)
{
    AUTO(cgroup_removep) struct cgroup *cgroup = malloc(sizeof(*cgroup));
    if (!cgroup)
        return -ENOMEM;
    *cgroup = (struct cgroup){.references = 1, .parent = parent, .places = cgroups->places};
    if (parent)
        parent->references++;
    snprintf(cgroup->name, sizeof(cgroup->name), "%s", name);
    for (size_t count = parent ? parent->count : count_places(cgroups); cgroup->count < count;) {
        const struct cgroup_place *place = &cgroup->places[cgroup->count];
        int above = directory_above(cgroup, cgroup->count);
        int fd = mkdirat(above, name, 0755) < 0
                     ? -1
                     : openat(above, name, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
        cgroup->fds[cgroup->count++] = fd;
        TRY(fd < 0 ? last_error() : set_limits(fd, place, limits));
    }
    *out = STEAL(cgroup);
    return 0;
}

/* A run that shares its limits still has a cgroup, which counts its own use and its OOM kills. */
int cgroup_make(struct cgroups *cgroups, const char *name, const struct limits *limits,
                const struct cgroup *sibling, struct cgroup **out)
{
    if (!limits->are_shared)
        return make_below(cgroups, NULL, name, limits, out);
    AUTO(cgroup_removep) struct cgroup *made = NULL;
    if (!sibling) {
        TRY(make_below(cgroups, NULL, phrase("shared-%s", name).text, limits, &made));
        if (made->count && made->places[0].unified)
            cgroup_enable_controllers(made->fds[0]);
    }
    return make_below(cgroups, sibling ? sibling->parent : made, name, &(struct limits){0}, out);
}

/* A cgroup that is still busy is removed later, with the daemon's place. */
void cgroup_remove(struct cgroup *cgroup)
{
    if (!cgroup || --cgroup->references)
        return;
    for (size_t i = 0; i < cgroup->count; i++) {
        close_fd(&cgroup->fds[i]);
        unlinkat(directory_above(cgroup, i), cgroup->name, AT_REMOVEDIR);
    }
    cgroup_remove(cgroup->parent);
    free(cgroup);
}

int cgroup_open_join_fds(const struct cgroup *cgroup, int fds[MAX_CGROUPS], bool *unified)
{
    *unified = cgroup->count && cgroup->places[0].unified;
    for (size_t i = 0; i < cgroup->count; i++)
        if ((fds[i] = openat(cgroup->fds[i], *unified ? "." : "tasks",
                             (*unified ? O_RDONLY : O_WRONLY) | O_CLOEXEC)) < 0)
            return last_error();
    return (int)cgroup->count;
}

/* Reads the number that follows `key` in a controller's file, which has a name in each version. */
static uint64_t read_number(const struct cgroup *cgroup, enum controller controller,
                            const char *first, const char *second, const char *key)
{
    for (size_t i = 0; i < cgroup->count; i++) {
        AUTO_BUF struct buf text = {0};
        if (!(cgroup->places[i].controllers & 1U << controller))
            continue;
        read_file(cgroup->fds[i], cgroup->places[i].unified ? second : first, &text);
        return number_after(&text, key);
    }
    return 0;
}

bool cgroup_ran_out_of_memory(const struct cgroup *cgroup)
{
    return read_number(cgroup, CONTROL_MEMORY, "memory.oom_control", "memory.events",
                       "\noom_kill ");
}

bool cgroup_refused_a_fork(const struct cgroup *cgroup)
{
    return read_number(cgroup, CONTROL_PIDS, "pids.events", "pids.events", "max ");
}

uint64_t cgroup_peak_memory(const struct cgroup *cgroup)
{
    return read_number(cgroup, CONTROL_MEMORY, "memory.max_usage_in_bytes", "memory.peak", "");
}

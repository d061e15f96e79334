#include "snapd/runs/mount_pool.h"

#include "fs/base/clock.h"
#include "fs/base/io.h"
#include "fs/base/proc_text.h"
#include "fs/fuse/handover.h"
#include "snapd/runs/standby.h"

#include <fcntl.h>

#define MOUNT_LASTS (600 * SECOND) /* an agent may think for minutes between two runs */
#define SURPLUS_LASTS (2 * SECOND)
#define STANDBY_LASTS (30 * SECOND)
enum {
    MOUNTS_KEPT = 16,           /* each mount slows the start of every sandbox */
    CACHED_FILES_KEPT = 400000, /* each takes about 70 bytes of the daemon's memory */
    MOUNTS_COMPARED = 8,        /* besides the workspace's own */
    SCARCE_SHARE = 16, /* memory is short when less than one part in so many is available */
};

struct idle_mount {
    struct idle_mount *next;
    struct mount *mount;
    struct standbys standbys;
    struct id family;
    struct id owner; /* the workspace that used it last, unless that has no more use for it */
    int64_t since;
    bool is_unwanted;
};

struct mount_pool {
    struct mutex closing_lock; /* so that a mount is gone when a call that closes it returns */
    struct mutex lock;
    struct idle_mount *first; /* the latest to have been used */
};

struct mount_pool *mount_pool_new(void)
{
    return calloc(1, sizeof(struct mount_pool));
}

void mount_pool_free(struct mount_pool *pool)
{
    if (pool)
        mount_pool_close_all(pool);
    free(pool);
}

static void close_mount(struct idle_mount *idle)
{
    AUTO_FREE char *path = strdup(mount_path(idle->mount));
    standby_free(idle->standbys.first);
    mount_stop(idle->mount, true, &(struct error){0});
    if (path)
        rmdir(path);
    free(idle);
}

static struct idle_mount *unlink_at(struct idle_mount **at)
{
    struct idle_mount *idle = *at;
    *at = idle->next;
    return idle;
}

/*
 * Returns what the workspace would gain by a mount, if that exceeds `least`. What another would
 * lose counts against it, or two that have grown apart would keep emptying each other's caches.
 */
static int64_t worth(struct idle_mount *idle, struct id workspace, const struct tree *tree,
                     int64_t least)
{
    struct mount_fit fit;
    bool is_anothers = id_is_set(idle->owner) && !id_equal(idle->owner, workspace);
    if (mount_measure_fit(idle->mount, tree, least, &fit) == 0)
        return fit.gain - (is_anothers ? fit.loss : 0);
    idle->is_unwanted |= least == 0 && !is_anothers;
    return 0;
}

static struct idle_mount *take_closest(const struct workspace *workspace,
                                       const struct area_paths *paths)
{
    struct mount_pool *pool = workspace->daemon->mount_pool;
    AUTO_TREE struct tree tree;
    volume_view(workspace->volume, &tree);
    GUARD(&pool->lock);
    struct idle_mount **closest = NULL;
    int64_t most = 0;
    unsigned compared = 0;
    for (struct idle_mount **at = &pool->first, *idle; (idle = *at); at = &idle->next) {
        if (idle->is_unwanted || !id_equal(idle->family, workspace->record.root) ||
            !mount_shows(idle->mount, paths) ||
            (compared++ >= MOUNTS_COMPARED && !id_equal(idle->owner, workspace->id)))
            continue;
        int64_t gain = worth(idle, workspace->id, &tree, most);
        if (gain > most) {
            most = gain;
            closest = at;
        }
    }
    return closest ? unlink_at(closest) : NULL;
}

void mount_pool_lend(struct workspace *workspace, const struct area_paths *paths)
{
    ASSERT(holds_mutex(&workspace->lock) && !workspace->mount && !workspace->standbys.first);
    struct idle_mount *idle = take_closest(workspace, paths);
    if (!idle)
        return;
    if (mount_resume(idle->mount, workspace->volume) < 0) {
        close_mount(idle);
        return;
    }
    workspace->mount = idle->mount;
    workspace->standbys = idle->standbys;
    free(idle);
}

void mount_pool_take_back(struct workspace *workspace)
{
    ASSERT(holds_mutex(&workspace->lock));
    struct mount_pool *pool = workspace->daemon->mount_pool;
    if (!workspace->mount || workspace->runs || workspace->pinned)
        return;
    AUTO_FREE struct idle_mount *idle = malloc(sizeof(*idle));
    if (!idle || mount_park(workspace->mount, workspace->daemon->engine) < 0)
        return;
    GUARD(&pool->lock);
    *idle = (struct idle_mount){.next = pool->first,
                                .mount = STEAL(workspace->mount),
                                .standbys = workspace->standbys,
                                .family = workspace->record.root,
                                .owner = workspace->id,
                                .since = clock_steady()};
    workspace->standbys = (struct standbys){0};
    pool->first = STEAL(idle);
}

static struct idle_mount *take_unwanted(struct mount_pool *pool)
{
    GUARD(&pool->lock);
    struct idle_mount **at = &pool->first;
    while (*at && !(*at)->is_unwanted)
        at = &(*at)->next;
    return *at ? unlink_at(at) : NULL;
}

static void close_unwanted(struct mount_pool *pool)
{
    GUARD(&pool->closing_lock);
    for (struct idle_mount *idle; (idle = take_unwanted(pool));)
        close_mount(idle);
}

/* With the import itself go the mounts that its removed forks have left. */
void mount_pool_disown(const struct workspace *workspace)
{
    struct mount_pool *pool = workspace->daemon->mount_pool;
    bool is_import = id_equal(workspace->id, workspace->record.root);
    mutex_lock(&pool->lock);
    for (struct idle_mount *idle = pool->first; idle; idle = idle->next) {
        if (id_equal(idle->owner, workspace->id))
            idle->owner = (struct id){""};
        idle->is_unwanted |= id_equal(idle->family, workspace->id) && !id_is_set(idle->owner);
    }
    mutex_unlock(&pool->lock);
    if (is_import)
        close_unwanted(pool);
}

/* With no owner, it closes all. */
static void close_those_of(struct mount_pool *pool, const struct id *owner)
{
    mutex_lock(&pool->lock);
    for (struct idle_mount *idle = pool->first; idle; idle = idle->next)
        idle->is_unwanted |= !owner || id_equal(idle->owner, *owner);
    mutex_unlock(&pool->lock);
    close_unwanted(pool);
}

void mount_pool_close_own(const struct workspace *workspace)
{
    close_those_of(workspace->daemon->mount_pool, &workspace->id);
}

void mount_pool_close_all(struct mount_pool *pool)
{
    close_those_of(pool, NULL);
}

/* The kernel reclaims a mount's caches by itself, but not its thread or its standby. */
static bool is_memory_short(void)
{
    AUTO_BUF struct buf text = {0};
    read_file(AT_FDCWD, "/proc/meminfo", &text);
    return number_after(&text, "MemAvailable:") < number_after(&text, "MemTotal:") / SCARCE_SHARE;
}

/* Returns the standbys of one mount that have waited too long, or NULL. */
static struct standby *mark_expired(struct mount_pool *pool)
{
    GUARD(&pool->lock);
    bool is_short = pool->first && is_memory_short();
    size_t mounts = 0, files = 0;
    struct standby *expired = NULL;
    for (struct idle_mount *idle = pool->first; idle; idle = idle->next) {
        int64_t age = clock_steady() - idle->since;
        files += mount_count_cached(idle->mount);
        bool is_surplus = is_short || ++mounts > MOUNTS_KEPT;
        bool is_too_large = files > CACHED_FILES_KEPT;
        idle->is_unwanted |= age > (is_surplus ? SURPLUS_LASTS : MOUNT_LASTS) ||
                             (is_too_large && (idle != pool->first || age > STANDBY_LASTS));
        if (!expired && age > STANDBY_LASTS)
            expired = STEAL(idle->standbys.first);
    }
    return expired;
}

void mount_pool_trim(struct mount_pool *pool)
{
    standby_free(mark_expired(pool));
    close_unwanted(pool);
}

size_t mount_pool_count(struct mount_pool *pool)
{
    GUARD(&pool->lock);
    size_t count = 0;
    for (const struct idle_mount *idle = pool->first; idle; idle = idle->next)
        count++;
    return count;
}

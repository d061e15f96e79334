#include "fs/fuse/handover.h"

#include "fs/base/phrase.h"
#include "fs/fuse/internal.h"

/* Roughly, in microseconds. */
enum {
    COST_OF_MOUNT = 8000,   /* with a sandbox on it */
    COST_OF_COLD_FILE = 32, /* its lookup and its first read */
    COST_OF_DIFFERENCE = 1, /* finding one item that differs, and telling the kernel */
};

void mount_keep(struct mount *mount)
{
    mount->kept = true;
}

/* A sandbox is put together in a user namespace other than the daemon's. */
static bool is_from_host(fuse_req_t request)
{
    struct stat ours, theirs;
    return stat("/proc/self/ns/user", &ours) < 0 ||
           stat(phrase("/proc/%d/ns/user", fuse_req_ctx(request)->pid).text, &theirs) < 0 ||
           ours.st_ino == theirs.st_ino;
}

int handover_admit(fuse_req_t request, fuse_ino_t directory, const char *name)
{
    struct mount *mount = fuse_req_userdata(request);
    if (directory != FUSE_ROOT_ID || !mount_is_framed(mount) || mount->kept ||
        !frame_find_unlisted(&mount->frame, name))
        return 0;
    if (!is_self_access(request) && fuse_req_ctx(request)->pid != mount->prefetch.walker &&
        is_from_host(request)) {
        if (mount->parking)
            return -EACCES;
        mount_keep(mount);
    }
    return 1;
}

/* What belongs to the mount leaves the tree: the frame, and the files that have no name. */
static void take_mount_areas(struct volume *volume, struct tree *out)
{
    LOCKED_TREE(tree, volume);
    btree_release(&tree->areas[AREA_LIMBO]);
    tree_clone(tree, out);
    btree_release(&tree->areas[AREA_FRAME]);
}

void handover_switch(struct mount *mount, struct volume *volume, struct tree *old)
{
    ASSERT(holds_exclusively(&mount->serving));
    take_mount_areas(mount->volume, old);
    LOCKED_TREE(tree, volume);
    btree_release(&tree->areas[AREA_FRAME]);
    btree_clone(&old->areas[AREA_FRAME], &tree->areas[AREA_FRAME]);
    /* The handles of files that are gone must lead to nothing until the kernel forgets them. */
    tree->next_orphan = max_u64(tree->next_orphan, old->next_orphan);
    mount->volume = volume;
    mount->writers = (struct writers){0};
    map_free(&mount->held_files);
    map_free(&mount->older_held_files);
}

static bool is_stored(const struct tree *tree)
{
    for (enum area area = 0; area < AREA_COUNT; area++)
        if (tree->areas[area].root.part)
            return false;
    return true;
}

static int park(struct mount *mount, struct engine *engine)
{
    GUARD_EXCLUSIVE(&mount->serving);
    if (mount->kept || !mount_is_framed(mount) || !mount_is_in_order(mount))
        return -EBUSY;
    AUTO_TREE struct tree view, old = {0};
    volume_view(mount->volume, &view);
    btree_release(&view.areas[AREA_LIMBO]);
    TRY(is_stored(&view) ? volume_open_anchor(engine, &view, &mount->parking) : -EBUSY);
    handover_switch(mount, mount->parking, &old);
    return 0;
}

int mount_park(struct mount *mount, struct engine *engine)
{
    prefetch_pause(mount);
    int r = park(mount, engine);
    if (r < 0)
        prefetch_resume(mount);
    return r;
}

size_t mount_count_cached(const struct mount *mount)
{
    LOCKED_TREE(tree, mount->volume);
    return mount->handles.by_id.count;
}

struct measurement {
    const struct handles *handles;
    int64_t least;
    struct mount_fit fit;
};

static int count_difference(void *context, const struct item_change *change)
{
    struct measurement *measurement = context;
    struct mount_fit *fit = &measurement->fit;
    bool is_lost = change->what == CHANGED_INODE && handle_find(measurement->handles, change->id);
    fit->loss += is_lost ? COST_OF_COLD_FILE : 0;
    fit->gain -= COST_OF_DIFFERENCE + (is_lost ? COST_OF_COLD_FILE : 0);
    return fit->gain < measurement->least ? -ERANGE : 0;
}

int mount_measure_fit(const struct mount *mount, const struct tree *tree, int64_t least,
                      struct mount_fit *out)
{
    LOCKED_TREE(old, mount->volume);
    struct measurement measurement = {
        &mount->handles, least,
        .fit.gain = COST_OF_MOUNT + COST_OF_COLD_FILE * (int64_t)mount->handles.by_id.count};
    TRY(measurement.fit.gain < least ? -ERANGE : 0);
    for (enum area area = 0; area < AREA_COUNT; area++)
        TRY(tree_compare(old, tree, area, count_difference, &measurement));
    *out = measurement.fit;
    return 0;
}

int mount_resume(struct mount *mount, struct volume *volume)
{
    ASSERT(mount->parking);
    TRY(mount->kept || !mount_is_alive(mount) ? -ESTALE : invalidation_switch(mount, volume));
    prefetch_resume(mount);
    GUARD_EXCLUSIVE(&mount->serving);
    volume_close(STEAL(mount->parking));
    return 0;
}

/*
 * Keeping the kernel right across an edit that did not come through it, at the cost of what
 * changed.
 *
 * With the volume still locked:
 * 1. The old and new trees are compared. Only what the kernel has a handle for matters.
 * 2. A handle keeps its file if that is still the same file, in any area. A directory that is gone
 * passes its handle to the one now at its path, so that working directories, bind mounts and
 * watches survive. Any other file becomes an orphan, which those who have it open go on reading.
 * Then, with no lock held, because the kernel may wait for requests in progress:
 * 3. Each changed name is expired, missing ones too, and each changed inode is invalidated.
 * 4. Watchers are told (inotify_events.c).
 *
 * A handover (handover.h) is the same, but nobody has a file open or watched. So a file that is
 * gone leaves no orphan: its handle leads to nothing, and goes with the name above it.
 */
#include "fs/base/clock.h"
#include "fs/base/io.h"
#include "fs/fuse/inotify_events.h"
#include "fs/fuse/watchdog.h"
#include "fs/tree/path.h"

#include <linux/fuse.h>

#define EXPIRE_ONLY 1 /* Linux 6.2; older kernels ignore it */
enum {
    UNCACHED_INODE_TRIES = 20
};

struct stale_name {
    fuse_ino_t node;
    file_id directory; /* before the edit */
    bool gone;         /* what it led to is now an orphan */
    char *name;
};

DEFINE_ARRAY(stale_names, struct stale_name);

struct stale_inode {
    fuse_ino_t node;
    file_id id; /* before the edit */
};

/* A file that survives with changes. */
struct modified {
    file_id id;
    bool data;
};

struct move {
    file_id from, to;
    struct handle *handle;
};

struct invalidation {
    struct mount *mount;
    int channel; /* for notifications */
    volume_editor *edit;
    void *context;
    bool is_handover;
    const struct tree *old;
    struct tree *new;
    struct stale_names names;
    ARRAY(struct stale_inode) inodes;
    ARRAY(struct move) moves; /* by `from` */
    ARRAY(struct modified) modified;
    struct events events;
    struct stale_names renamed; /* the volume's lock */
};

static void invalidation_free(struct invalidation *invalidation)
{
    ARRAY_FREE_OWNING(&invalidation->names, name);
    ARRAY_FREE_OWNING(&invalidation->renamed, name);
    ARRAY_FREE_OWNING(&invalidation->events, name);
    ARRAY_FREE(&invalidation->inodes);
    ARRAY_FREE(&invalidation->moves);
    ARRAY_FREE(&invalidation->modified);
}

static int add_name(struct stale_names *names, fuse_ino_t node, file_id directory, const char *name)
{
    struct stale_name stale = {.node = node, .directory = directory, .name = strdup(name)};
    return ARRAY_PUSH_OWNING(names, name, stale);
}

/* Returns 1 if both trees hold the same file under this id, else 0. */
static int survives(const struct invalidation *invalidation, file_id id)
{
    struct inode old = {0}, new = {0};
    int r = inode_get(invalidation->old, id, &old) ?: inode_get(invalidation->new, id, &new);
    return r < 0 ? ok_if_missing(r) : inode_is_same(&old, &new);
}

static int note_change(void *context, const struct item_change *change)
{
    struct invalidation *invalidation = context;
    struct handles *handles = &invalidation->mount->handles;
    struct handle *handle = handle_find(handles, change->id);
    if (change->what == CHANGED_INODE) {
        if (TRY(survives(invalidation, change->id)))
            TRY(ARRAY_PUSH(&invalidation->modified, (struct modified){change->id, false}));
        else if (handle)
            TRY(ARRAY_PUSH(&invalidation->moves, (struct move){change->id, 0, handle}));
    }
    struct modified *latest = ARRAY_LAST(&invalidation->modified);
    if (change->what == CHANGED_DATA && latest && latest->id == change->id)
        latest->data = true;
    if (!handle)
        return 0;
    struct stale_inode stale = {handle_node_id(handles, handle), change->id};
    const struct stale_inode *last = ARRAY_LAST(&invalidation->inodes);
    if (!last || last->id != stale.id)
        TRY(ARRAY_PUSH(&invalidation->inodes, stale));
    return change->name ? add_name(&invalidation->names, stale.node, change->id, change->name) : 0;
}

/* In a handover, an empty file may be a standby's mount point, and so is like a directory. */
static bool can_pass_on(const struct invalidation *invalidation, const struct tree *tree,
                        const struct inode *inode)
{
    struct birth birth;
    return S_ISDIR(inode->mode) ||
           (invalidation->is_handover && S_ISREG(inode->mode) && inode->size == 0 &&
            inode->links == 1 && birth_get(tree, inode->id, &birth) == 0 && !birth.crossed);
}

/* Returns 1 with the directory that now has the path of one that is gone, if it has no handle. */
static int find_successor(const struct invalidation *invalidation, file_id gone, file_id *out)
{
    struct inode old, new;
    TRY(inode_get(invalidation->old, gone, &old));
    AUTO_BUF struct buf path = {0};
    if (!can_pass_on(invalidation, invalidation->old, &old) ||
        path_of(invalidation->old, gone, &path) < 0 ||
        path_lookup(invalidation->new, (struct tree_path){area_of(gone), path.data}, &new) < 0 ||
        (old.mode & S_IFMT) != (new.mode &S_IFMT) ||
        !can_pass_on(invalidation, invalidation->new, &new))
        return 0;
    if (handle_find(&invalidation->mount->handles, new.id) && survives(invalidation, new.id) != 0)
        return 0;
    *out = new.id;
    return 1;
}

/* Returns 1 with the inode that a file which is gone from its area has in another. */
static int find_elsewhere(const struct invalidation *invalidation, file_id gone, file_id *out)
{
    struct inode old, new;
    TRY(inode_get(invalidation->old, gone, &old));
    for (enum area area = 0; area < AREA_COUNT && !S_ISDIR(old.mode); area++) {
        file_id id = id_in_area(gone, area);
        if (inode_get(invalidation->new, id, &new) == 0 && new.generation == old.generation &&
            serial_of(invalidation->new, id) == serial_of(invalidation->old, gone) &&
            !handle_find(&invalidation->mount->handles, id)) {
            *out = id;
            return 1;
        }
    }
    return 0;
}

static int make_orphan(struct invalidation *invalidation, struct move *move)
{
    if (!invalidation->is_handover)
        return inode_orphan(invalidation->new, invalidation->old, move->from, &move->to);
    move->to = file_id_of(AREA_LIMBO, invalidation->new->next_orphan++);
    return 0;
}

static int plan_move(struct invalidation *invalidation, struct move *move)
{
    if (TRY(find_elsewhere(invalidation, move->from, &move->to)))
        return 0;
    if ((invalidation->is_handover && move->handle->told_birth) ||
        !TRY(find_successor(invalidation, move->from, &move->to)))
        return make_orphan(invalidation, move);
    AUTO_STRINGS struct strings names = {0};
    TRY(entry_names(invalidation->old, move->from, &names));
    TRY(entry_names(invalidation->new, move->to, &names));
    ARRAY_EACH (name, &names)
        TRY(add_name(&invalidation->names,
                     handle_node_id(&invalidation->mount->handles, move->handle), move->from,
                     *name));
    return 0;
}

static int compare_moves(const void *a, const void *b)
{
    return compare_u64(((const struct move *)a)->from, ((const struct move *)b)->from);
}

/* Where the handle of an old file went, or 0 if it did not move. */
static file_id moved_to(const struct invalidation *invalidation, file_id id)
{
    const struct move *move =
        ARRAY_FIND(&invalidation->moves, &(struct move){.from = id}, compare_moves);
    return move ? move->to : 0;
}

static void add_event(struct invalidation *invalidation, struct event event)
{
    if (invalidation->is_handover)
        return;
    event.name = strdup(event.name);
    ARRAY_PUSH_OWNING(&invalidation->events, name, event);
}

static void describe_name(struct invalidation *invalidation, struct stale_name *stale)
{
    file_id directory = moved_to(invalidation, stale->directory) ?: stale->directory;
    struct inode old, new;
    bool existed = entry_lookup(invalidation->old, stale->directory, stale->name, &old) == 0;
    bool exists = entry_lookup(invalidation->new, directory, stale->name, &new) == 0;
    file_id became = existed ? moved_to(invalidation, old.id) : 0;
    bool is_joint = existed && frame_cross(&invalidation->mount->frame, old.id) != old.id;
    if (existed && exists && (inode_is_same(&old, &new) || became == new.id || is_joint))
        return;
    stale->gone = area_of(became) == AREA_LIMBO;
    if (existed)
        add_event(invalidation, (struct event){directory, EVENT_DELETE, old.mode & S_IFMT,
                                               stale->gone ? became : 0, stale->name});
    if (exists)
        add_event(invalidation,
                  (struct event){directory, EVENT_CREATE, new.mode &S_IFMT, 0, stale->name});
}

struct modification {
    struct invalidation *invalidation;
    enum event_kind kind;
    mode_t type;
};

static int describe_link(void *context, const struct entry *entry)
{
    const struct modification *modification = context;
    const struct handles *handles = &modification->invalidation->mount->handles;
    if (handle_find(handles, entry->directory) || handle_find(handles, entry->id))
        add_event(modification->invalidation,
                  (struct event){entry->directory, modification->kind, modification->type, 0,
                                 (char *)entry->name});
    return 0;
}

static void describe_modified(struct invalidation *invalidation, const struct modified *modified)
{
    struct inode old, new;
    if (inode_get(invalidation->old, modified->id, &old) < 0 ||
        inode_get(invalidation->new, modified->id, &new) < 0)
        return;
    bool written = S_ISREG(new.mode) &&
                   (modified->data || old.size != new.size || !same_time(old.mtime, new.mtime));
    bool reowned = old.mode != new.mode || old.uid != new.uid || old.gid != new.gid;
    mode_t type = new.mode &S_IFMT;
    if (written)
        entry_list_links(invalidation->new, new.id, describe_link,
                         &(struct modification){invalidation, EVENT_MODIFY, type});
    if (reowned || (!written && !S_ISDIR(type)))
        entry_list_links(invalidation->new, new.id, describe_link,
                         &(struct modification){invalidation, EVENT_ATTRIBUTES, type});
}

static int compare_names(const void *left, const void *right)
{
    const struct stale_name *a = left, *b = right;
    return compare_u64(a->directory, b->directory) ?: strcmp(a->name, b->name);
}

static int plan(struct invalidation *invalidation, const struct tree *old, struct tree *new)
{
    invalidation->old = old;
    invalidation->new = new;
    for (enum area area = 0; area < AREA_LIMIT; area++)
        TRY(area == AREA_LIMBO ? 0 : tree_compare(old, new, area, note_change, invalidation));
    ARRAY_EACH (move, &invalidation->moves)
        TRY(plan_move(invalidation, move));
    return 0;
}

static void move_handles(struct invalidation *invalidation)
{
    ARRAY_SORT(&invalidation->moves, compare_moves);
    ARRAY_EACH (move, &invalidation->moves)
        handle_move(&invalidation->mount->handles, move->handle, move->to);
}

static void describe_names(struct invalidation *invalidation)
{
    ARRAY_SORT(&invalidation->names, compare_names);
    ARRAY_EACH (stale, &invalidation->names)
        if (stale == invalidation->names.items || compare_names(stale - 1, stale) != 0)
            describe_name(invalidation, stale);
}

static int edit_and_plan(void *context, struct tree *tree, const struct tree_state *before)
{
    struct invalidation *invalidation = context;
    AUTO_TREE struct tree old;
    tree_clone(tree, &old);
    TRY(invalidation->edit(invalidation->context, tree, before));
    TRY(frame_mend(invalidation->mount, tree));
    TRY(plan(invalidation, &old, tree));
    TRY(volume_commit_edit(invalidation->mount->volume));

    /* Nothing fails from here on. */
    invalidation->mount->invalidation = invalidation;
    move_handles(invalidation);
    describe_names(invalidation);
    ARRAY_EACH (modified, &invalidation->modified)
        describe_modified(invalidation, modified);
    frame_find_joints(invalidation->mount, tree);
    return 0;
}

static bool leads_nowhere(const struct invalidation *invalidation, file_id id)
{
    return area_of(moved_to(invalidation, id)) == AREA_LIMBO;
}

/* Dropping the topmost name of what is gone drops all below it, as nothing there is in use. */
static void skip_unreachable(struct invalidation *invalidation)
{
    size_t names = 0, inodes = 0;
    ARRAY_EACH (stale, &invalidation->names) {
        if (leads_nowhere(invalidation, stale->directory))
            free(stale->name);
        else
            invalidation->names.items[names++] = *stale;
    }
    ARRAY_EACH (stale, &invalidation->inodes)
        if (!leads_nowhere(invalidation, stale->id))
            invalidation->inodes.items[inodes++] = *stale;
    invalidation->names.count = names;
    invalidation->inodes.count = inodes;
}

/* The name of a directory that becomes a joint, or stops being one, leads elsewhere. */
static int note_joint(struct invalidation *invalidation, file_id covered)
{
    struct entry entry;
    if (!covered || entry_first_link(invalidation->new, covered, &entry) < 0)
        return 0;
    return note_change(invalidation,
                       &(struct item_change){entry.directory, CHANGED_ENTRY, entry.name});
}

/* In the new tree a run may have moved what was a joint, so each is found by its path again. */
static int rejoin(struct invalidation *invalidation)
{
    struct frame *frame = &invalidation->mount->frame;
    file_id before[COUNT_OF(frame->joints)] = {0};
    for (size_t i = 1; i < frame->count; i++) {
        before[i] = frame->joints[i].covered;
        frame->joints[i].covered = 0;
    }
    frame_find_joints(invalidation->mount, invalidation->new);
    for (size_t i = 1; i < frame->count; i++)
        if (before[i] != frame->joints[i].covered)
            TRY(note_joint(invalidation, before[i])
                    ?: note_joint(invalidation, frame->joints[i].covered));
    return 0;
}

/* A mapping can leave bytes past a file's end, which are in its last page and in no tree. */
static int note_mapped(struct invalidation *invalidation)
{
    struct mount *mount = invalidation->mount;
    if (!mount->writebacks)
        return 0;
    mount->writebacks = 0;
    TABLE_EACH (link, &mount->handles.by_id) {
        struct handle *handle = (struct handle *)link;
        if (handle->was_mapped)
            TRY(note_change(invalidation, &(struct item_change){handle->id, CHANGED_OTHER, NULL}));
        handle->was_mapped = false;
    }
    return 0;
}

static int switch_and_plan(struct invalidation *invalidation, struct volume *volume)
{
    GUARD_EXCLUSIVE(&invalidation->mount->serving);
    AUTO_TREE struct tree old;
    handover_switch(invalidation->mount, volume, &old);
    LOCKED_TREE(tree, volume);
    TRY(plan(invalidation, &old, tree) ?: note_mapped(invalidation));
    move_handles(invalidation);
    skip_unreachable(invalidation);
    describe_names(invalidation);
    return rejoin(invalidation);
}

/*
 * Dropping a name also detaches every mount on or below it, in any sandbox, so a name is only
 * expired unless its file is gone. Written by hand, as libfuse's call differs between versions.
 */
static void expire_names(int channel, const struct stale_names *names)
{
    ARRAY_EACH (stale, names) {
        size_t length = strlen(stale->name);
        struct {
            struct fuse_out_header header;
            uint64_t parent;
            uint32_t length, flags;
        } notice = {{(uint32_t)(sizeof(notice) + length + 1), FUSE_NOTIFY_INVAL_ENTRY, 0},
                    stale->node,
                    (uint32_t)length,
                    stale->gone ? 0 : EXPIRE_ONLY};
        struct iovec parts[] = {{&notice, sizeof(notice)}, {stale->name, length + 1}};
        if (writev(channel, parts, 2) < 0 && errno == ENODEV)
            return;
    }
}

static bool still_has_handle(struct mount *mount, const struct stale_inode *stale)
{
    LOCKED_TREE(tree, mount->volume);
    const struct handle *handle = handle_find(&mount->handles, stale->id);
    return handle && handle_node_id(&mount->handles, handle) == stale->node;
}

/* Drops an inode's attributes and pages. */
static int invalidate_inode(int channel, fuse_ino_t node)
{
    struct {
        struct fuse_out_header header;
        struct fuse_notify_inval_inode_out body;
    } notice = {{sizeof(notice), FUSE_NOTIFY_INVAL_INODE, 0}, {.ino = node}};
    return write_all(channel, &notice, sizeof(notice));
}

/*
 * If the kernel lacks an inode that has a handle, either its FORGET is on the way, or the process
 * that looked it up just before the edit has not yet woken to cache the old attributes.
 */
static void invalidate_inodes(const struct invalidation *invalidation)
{
    int tries = UNCACHED_INODE_TRIES;
    ARRAY_EACH (stale, &invalidation->inodes)
        while (invalidate_inode(invalidation->channel, stale->node) == -ENOENT &&
               still_has_handle(invalidation->mount, stale) && tries-- > 0)
            clock_sleep(MILLISECOND);
}

/* A rename before the kernel has been told of the edit can move a stale entry to another name. */
void invalidation_note_rename(struct mount *mount, fuse_ino_t directory, const char *name)
{
    if (mount->invalidation)
        add_name(&mount->invalidation->renamed, directory, 0, name);
}

static int notify(void *context)
{
    struct invalidation *invalidation = context;
    expire_names(invalidation->channel, &invalidation->names);
    invalidate_inodes(invalidation);
    {
        LOCKED_TREE(tree, invalidation->mount->volume);
        invalidation->mount->invalidation = NULL;
    }
    expire_names(invalidation->channel, &invalidation->renamed);
    return 0;
}

/* The kernel must be told, so this goes on even if a precaution fails. */
static void tell_kernel(struct invalidation *invalidation)
{
    int guarded = watchdog_guard(invalidation->mount->fd);
    invalidation->channel = guarded < 0 ? invalidation->mount->fd : guarded;
    if (isolate(invalidation->channel, notify, invalidation) < 0)
        notify(invalidation);
    if (guarded >= 0)
        watchdog_done(guarded);
}

int invalidation_switch(struct mount *mount, struct volume *volume)
{
    AUTO(invalidation_free)
    struct invalidation invalidation = {.mount = mount, .is_handover = true};
    TRY(switch_and_plan(&invalidation, volume));
    if (invalidation.inodes.count)
        tell_kernel(&invalidation);
    return 0;
}

int mount_edit(struct mount *mount, enum if_full if_full, volume_editor *edit, void *context,
               struct tree_state *after)
{
    TRY(mount_flush(mount)); /* or old pages would later be written over the new data */
    AUTO(invalidation_free)
    struct invalidation invalidation = {.mount = mount, .edit = edit, .context = context};
    TRY(volume_edit_if(mount->volume, if_full, edit_and_plan, &invalidation, after));
    tell_kernel(&invalidation);
    inotify_send_events(mount, &invalidation.events);
    return 0;
}

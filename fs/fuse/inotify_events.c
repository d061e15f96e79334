/*
 * No FUSE notification causes an inotify event; only system calls do. So after an edit the
 * self-access thread repeats each change through the mount, and the handlers pretend to carry it
 * out.
 *
 * To unlink a name that is gone, or create one that exists, that thread first needs a fake answer
 * to its lookup of the name. The answer expires at once, so no other process sees it.
 */
#include "fs/fuse/inotify_events.h"

struct fake_call {
    const struct event *event;
    bool faked_lookup; /* the kernel is acting on our fake answer, not on a real cached entry */
};

struct event_batch {
    struct mount *mount;
    const struct event *events, *end;
};

/* Uses the orphan itself if the kernel still has it, so that its own watchers get the event. */
static int make_fake_inode(struct mount *mount, struct tree *tree, const struct event *event,
                           struct inode *out)
{
    TRY(handles_reserve(&mount->handles));
    if (event->orphan && handle_find(&mount->handles, event->orphan))
        return inode_get(tree, event->orphan, out);
    struct new_file file = own_file(tree, event->type | 0700);
    *out = (struct inode){.id = file_id_of(AREA_LIMBO, tree->next_orphan++),
                          .mode = file.mode,
                          .uid = file.uid,
                          .gid = file.gid};
    return inode_put(tree, out);
}

bool inotify_answer_lookup(fuse_req_t request, struct tree *tree, const char *name)
{
    ASSERT(holds_rank(LOCK_VOLUME));
    struct mount *mount = fuse_req_userdata(request);
    struct fake_call *fake_call = mount->fake_call;
    if (!fake_call || !is_self_access(request) || strcmp(name, fake_call->event->name) != 0)
        return false;
    struct inode fake;
    int r = fake_call->event->kind == EVENT_DELETE
                ? make_fake_inode(mount, tree, fake_call->event, &fake)
                : -ENOENT;
    if (r < 0) {
        reply_result(request, r);
        return true;
    }
    struct fuse_entry_param entry;
    describe_entry(mount, tree, &fake, &entry);
    entry.attr.st_nlink = 1;
    entry.entry_timeout = entry.attr_timeout = 0;
    fake_call->faked_lookup = true;
    fuse_reply_entry(request, &entry);
    return true;
}

int inotify_pretend_create(const struct tree *tree, struct place place, mode_t mode,
                           struct inode *out)
{
    TRY(entry_lookup(tree, place.directory, place.name, out));
    return (out->mode & S_IFMT) == (mode & S_IFMT) ? 0 : -EEXIST;
}

int inotify_pretend_remove(const struct mount *mount)
{
    return mount->fake_call && mount->fake_call->faked_lookup ? 0 : -EBUSY;
}

static void set_fake_call(struct mount *mount, struct fake_call *fake_call)
{
    LOCKED_TREE(tree, mount->volume);
    mount->fake_call = fake_call;
}

static bool is_known(struct mount *mount, file_id id)
{
    LOCKED_TREE(tree, mount->volume);
    return id && handle_find(&mount->handles, id);
}

/* The events of a directory start here, if it has any. */
static const struct event *first_event(const struct event_batch *batch, file_id directory)
{
    const struct event *low = batch->events, *high = batch->end;
    while (low < high) {
        const struct event *middle = low + (high - low) / 2;
        if (middle->directory < directory)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

static bool is_in(const struct event_batch *batch, const struct event *event, file_id directory)
{
    return event < batch->end && event->directory == directory;
}

/* A watch keeps its inode in the kernel, so what the kernel has forgotten has no watcher. */
static bool may_be_watched(const struct event_batch *batch, file_id orphan, unsigned depth)
{
    if (!orphan || depth > DEPTH_LIMIT)
        return false;
    if (is_known(batch->mount, orphan))
        return true;
    for (const struct event *event = first_event(batch, orphan); is_in(batch, event, orphan);
         event++)
        if (may_be_watched(batch, event->orphan, depth + 1))
            return true;
    return false;
}

static void emit_directory(const struct event_batch *batch, int fd, file_id directory,
                           unsigned depth);

static void emit_delete(const struct event_batch *batch, int directory, const struct event *event,
                        unsigned depth)
{
    if (S_ISDIR(event->type) && may_be_watched(batch, event->orphan, depth)) {
        set_fake_call(batch->mount, &(struct fake_call){.event = event});
        AUTO_CLOSE int fd = self_open_name(directory, event->name, O_PATH | O_DIRECTORY);
        set_fake_call(batch->mount, NULL);
        if (fd >= 0)
            emit_directory(batch, fd, event->orphan, depth + 1);
    }
    set_fake_call(batch->mount, &(struct fake_call){.event = event});
    unlinkat(directory, event->name, S_ISDIR(event->type) ? AT_REMOVEDIR : 0);
    set_fake_call(batch->mount, NULL);
}

static void emit_create(const struct event_batch *batch, int directory, const struct event *event)
{
    set_fake_call(batch->mount, &(struct fake_call){.event = event});
    if (S_ISDIR(event->type))
        mkdirat(directory, event->name, 0);
    else if (!S_ISLNK(event->type))
        mknodat(directory, event->name, event->type, 0);
    else if (symlinkat("?", directory, event->name) < 0)
        errno = 0; /* like the other events, it may be out of date by now */
    set_fake_call(batch->mount, NULL);
}

/* Setting mtime alone reads as a write. The answer also gives the kernel the file's new size. */
static void emit_touch(int directory, const struct event *event)
{
    bool written = event->kind != EVENT_ATTRIBUTES;
    struct timespec times[] = {{.tv_nsec = written ? UTIME_OMIT : UTIME_NOW},
                               {.tv_nsec = UTIME_NOW}};
    AUTO_CLOSE int fd = self_open_name(directory, event->name, O_PATH);
    if (fd < 0 || utimensat(fd, "", times, AT_EMPTY_PATH) < 0 || !written || !S_ISREG(event->type))
        return;
    close_fd(&fd);
    fd = self_open_name(directory, event->name, O_WRONLY | O_NONBLOCK); /* for IN_CLOSE_WRITE */
}

static void emit_directory(const struct event_batch *batch, int fd, file_id directory,
                           unsigned depth)
{
    bool watched = is_known(batch->mount, directory);
    for (const struct event *event = first_event(batch, directory); is_in(batch, event, directory);
         event++) {
        if (event->kind == EVENT_DELETE) {
            if (watched || may_be_watched(batch, event->orphan, depth))
                emit_delete(batch, fd, event, depth);
            continue;
        }
        if (event->kind == EVENT_CREATE)
            emit_create(batch, fd, event);
        if (event->kind != EVENT_CREATE || S_ISREG(event->type))
            emit_touch(fd, event);
    }
}

/* Directories that were removed are reached through their parents. */
static int emit_all(struct mount *mount, int root, void *context)
{
    const struct event_batch *batch = context;
    for (const struct event *event = batch->events; event < batch->end;
         event = first_event(batch, event->directory + 1)) {
        AUTO_CLOSE int fd = self_open(mount, root, event->directory, O_PATH | O_DIRECTORY);
        if (fd >= 0)
            emit_directory(batch, fd, event->directory, 0);
    }
    return 0;
}

static int compare_events(const void *left, const void *right)
{
    const struct event *a = left, *b = right;
    int order = compare_u64(a->directory, b->directory) ?: compare_u64(a->kind, b->kind);
    return order ?: strcmp(a->name, b->name);
}

void inotify_send_events(struct mount *mount, struct events *events)
{
    if (events->count == 0)
        return;
    ARRAY_SORT(events, compare_events);
    const struct event *first = events->items;
    self_access_run(mount, emit_all, &(struct event_batch){mount, first, first + events->count});
}

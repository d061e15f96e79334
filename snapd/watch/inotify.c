/*
 * Turning inotify's events into paths. A new directory is noted with all that is below it, and is
 * watched before it is scanned, so nothing that happens in it meanwhile is lost.
 */
#include "snapd/watch/inotify.h"

#include "fs/base/clock.h"
#include "fs/base/directory.h"
#include "fs/transfer/host.h"
#include "fs/transfer/survey.h"

#include <fcntl.h>
#include <linux/magic.h>
#include <poll.h>
#include <sys/eventfd.h>
#include <sys/inotify.h>
#include <sys/vfs.h>

#define EVENTS                                                                                 \
    (IN_CREATE | IN_DELETE | IN_MODIFY | IN_ATTRIB | IN_CLOSE_WRITE | IN_MOVE | IN_MOVE_SELF | \
     IN_EXCL_UNLINK | IN_ONLYDIR)
#define BATCH_TIME (10 * MILLISECOND) /* so that a busy writer does not wake us for each event */

enum {
    CHANGED_LIMIT = 10000 /* paths; for more, a whole scan is no slower */
};

struct directory {
    struct table_link link;
    struct watch *watch;
    char path[]; /* relative */
};

static void note_all(struct watch *watch)
{
    watch->needs_whole_scan = watch->has_news = true;
    strings_free(&watch->changed_paths);
    string_map_free(&watch->changed_set);
    pthread_cond_signal(&watch->changed);
}

static void note_path(struct watch *watch, const char *path)
{
    int is_new = watch->needs_whole_scan ? 0 : string_map_add(&watch->changed_set, path);
    if (is_new < 0 || (is_new && (watch->changed_paths.count >= CHANGED_LIMIT ||
                                  strings_add(&watch->changed_paths, path) < 0)))
        note_all(watch);
    watch->has_news = true;
    pthread_cond_signal(&watch->changed);
}

static void drop_directory(struct watcher *watcher, struct directory *directory)
{
    table_remove(&watcher->directories, &directory->link);
    if (!table_find(&watcher->directories, directory->link.hash, NULL))
        inotify_rm_watch(watcher->inotify, (int)directory->link.hash);
    free(directory);
}

static void drop_below(struct watch *watch, const char *path)
{
    TABLE_EACH (link, &watch->watcher->directories) {
        struct directory *directory = (struct directory *)link;
        if (directory->watch == watch && path_is_within(directory->path, path))
            drop_directory(watch->watcher, directory);
    }
}

void inotify_disarm(struct watch *watch)
{
    drop_below(watch, "");
    strings_free(&watch->unwatched);
    watch->is_armed = false;
    note_all(watch);
}

static void handle_event(const struct directory *directory, const struct inotify_event *event)
{
    struct watch *watch = directory->watch;
    AUTO_BUF struct buf path = {0};
    if (!event->len) { /* about the directory itself, for which its parent gets an event too */
        if (event->mask & IN_UNMOUNT || (!*directory->path && event->mask & ~IN_ATTRIB))
            inotify_disarm(watch);
        else if (!*directory->path)
            note_all(watch);
        return;
    }
    if (buf_printf(&path, "%s", directory->path) < 0 || path_join(&path, event->name) < 0) {
        inotify_disarm(watch);
        return;
    }
    bool is_directory = event->mask & IN_ISDIR;
    struct import scope = {watch->path.data, strings_array(&watch->excludes), (char *[]){NULL},
                           NULL};
    if (import_leaves_out(&scope, "", path.data, is_directory))
        return;
    note_path(watch, path.data);
    if (is_directory && event->mask & IN_MOVED_FROM)
        drop_below(watch, path.data);
    else if (is_directory && !(event->mask & IN_DELETE) &&
             strings_add(&watch->unwatched, path.data) < 0)
        inotify_disarm(watch);
}

static struct directory *find_directory(const struct watch *watch, int descriptor)
{
    TABLE_MATCHES (link, &watch->watcher->directories, (uint64_t)descriptor)
        if (((struct directory *)link)->watch == watch)
            return (struct directory *)link;
    return NULL;
}

static void deliver(struct watcher *watcher, const struct inotify_event *event)
{
    TABLE_EACH (link, &watcher->watches) {
        struct watch *watch = (struct watch *)link;
        if (event->mask & IN_Q_OVERFLOW && watch->is_armed)
            inotify_disarm(watch);
        struct directory *directory = find_directory(watch, event->wd);
        if (directory && event->mask & IN_IGNORED && *directory->path)
            drop_directory(watcher, directory);
        else if (directory)
            handle_event(directory, event);
    }
}

void inotify_drain(struct watcher *watcher)
{
    ASSERT(holds_mutex(&watcher->lock));
    _Alignas(struct inotify_event) char events[16 * KIB];
    for (ssize_t size; (size = read(watcher->inotify, events, sizeof(events))) > 0;)
        for (const char *at = events; at < events + size;) {
            const struct inotify_event *event = (const struct inotify_event *)at;
            deliver(watcher, event);
            at += sizeof(*event) + event->len;
        }
}

static void *listen_for_events(void *argument)
{
    struct watcher *watcher = argument;
    struct pollfd fds[] = {{watcher->inotify, POLLIN, 0}, {watcher->stop, POLLIN, 0}};
    while (poll(fds, COUNT_OF(fds), -1) <= 0 || !fds[1].revents) {
        clock_sleep(BATCH_TIME);
        GUARD(&watcher->lock);
        inotify_drain(watcher);
    }
    return NULL;
}

static int ensure_instance(struct watcher *watcher)
{
    if (watcher->inotify >= 0)
        return 0;
    watcher->inotify = inotify_init1(IN_NONBLOCK | IN_CLOEXEC);
    int r = watcher->inotify < 0 || (watcher->stop = eventfd(0, EFD_CLOEXEC)) < 0
                ? last_error()
                : -pthread_create(&watcher->listener, NULL, listen_for_events, watcher);
    if (r < 0) {
        close_fd(&watcher->inotify);
        close_fd(&watcher->stop);
    }
    return r;
}

void inotify_close(struct watcher *watcher)
{
    if (watcher->inotify >= 0 && eventfd_write(watcher->stop, 1) == 0)
        pthread_join(watcher->listener, NULL);
    close_fd(&watcher->inotify);
    close_fd(&watcher->stop);
    table_clear(&watcher->directories, free);
}

/* On any other filesystem, such as NFS or sshfs, a change may come from another machine. */
static bool reports_all_changes(int fd)
{
    static const uint32_t local[] = {
        EXT4_SUPER_MAGIC,     XFS_SUPER_MAGIC,      BTRFS_SUPER_MAGIC,
        F2FS_SUPER_MAGIC,     TMPFS_MAGIC,          OVERLAYFS_SUPER_MAGIC,
        ECRYPTFS_SUPER_MAGIC, 0x2fc12fc1 /* ZFS */, 0xca451a4e /* bcachefs */};
    struct statfs status;
    if (fstatfs(fd, &status) == 0)
        for (size_t i = 0; i < COUNT_OF(local); i++)
            if ((uint32_t)status.f_type == local[i])
                return true;
    return false;
}

/* By descriptor, so that no symlink is followed and a path may have any length. */
static int add_directory(struct watch *watch, int fd, const char *path)
{
    struct watcher *watcher = watch->watcher;
    if (!reports_all_changes(fd))
        return -EREMOTE;
    GUARD(&watcher->lock);
    TRY(watch->is_armed ? ensure_instance(watcher) : -ESTALE);
    AUTO_FREE struct directory *directory = malloc(sizeof(*directory) + strlen(path) + 1);
    if (!directory)
        return -ENOMEM;
    int descriptor =
        inotify_add_watch(watcher->inotify, phrase("/proc/self/fd/%d", fd).text, EVENTS);
    if (descriptor < 0)
        return last_error();
    struct directory *known = find_directory(watch, descriptor);
    directory->watch = watch;
    memcpy(directory->path, path, strlen(path) + 1);
    table_insert(&watcher->directories, &STEAL(directory)->link, (uint64_t)descriptor);
    if (known)
        drop_directory(watcher, known);
    return 0;
}

struct walk {
    struct watch *watch;
    const struct import *import;
    struct buf path; /* absolute */
    size_t relative; /* where the part below the top begins */
};

/* What cannot be opened is gone, or unreadable. Its parent gets an event if that changes. */
static int arm_directory(struct walk *walk, int parent, const char *name, unsigned depth)
{
    const char *relative =
        walk->path.length > walk->relative ? walk->path.data + walk->relative : "";
    if (*relative && import_leaves_out(walk->import, walk->path.data, relative, true))
        return 0;
    AUTO_CLOSE int fd = host_open_directory(parent, name);
    if (fd < 0)
        return fd == -ENOENT || fd == -ENOTDIR || fd == -EACCES ? 0 : fd;
    TRY(depth > DEPTH_LIMIT ? -ETOODEEP : add_directory(walk->watch, fd, relative));
    AUTO(closedirp) DIR *stream = fdopendir(fd);
    if (!stream)
        return last_error();
    int directory = steal_fd(&fd);
    size_t length = walk->path.length;
    for (struct dirent *entry; (entry = readdir(stream)); buf_resize(&walk->path, length))
        if ((entry->d_type == DT_DIR || entry->d_type == DT_UNKNOWN) &&
            strcmp(entry->d_name, ".") != 0 && strcmp(entry->d_name, "..") != 0)
            TRY(path_join(&walk->path, entry->d_name)
                    ?: arm_directory(walk, directory, entry->d_name, depth + 1));
    return 0;
}

int inotify_arm(struct watch *watch, const struct import *import, const char *path)
{
    ASSERT(holds_mutex(&watch->walk_lock));
    AUTO_CLOSE int top = open(import->source, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (top < 0)
        return -ESTALE;
    struct walk walk = {watch, import, .relative = strlen(import->source) + 1};
    int r = buf_printf(&walk.path, "%s%s%s", import->source, *path ? "/" : "", path)
                ?: arm_directory(&walk, top, path, 0);
    buf_free(&walk.path);
    return r;
}

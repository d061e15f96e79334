/* Reporting what inotify tells of a directory, or of a tree. */
#include "snapd/init/files.h"

#include "fs/base/directory.h"

#include <fcntl.h>
#include <sys/inotify.h>

#define EVENTS (IN_CREATE | IN_MODIFY | IN_DELETE | IN_MOVE | IN_ATTRIB | IN_ONLYDIR)

struct watched {
    int descriptor;
    char *name; /* below the top, with a final slash; "" for the top */
};

struct watcher {
    int inotify;
    const char *top;
    bool recursive;
    ARRAY(struct watched) directories;
};

static void watcher_release(struct watcher *watcher)
{
    close_fd(&watcher->inotify);
    ARRAY_FREE_OWNING(&watcher->directories, name);
}

static int path_of(const struct watcher *watcher, const char *name, struct buf *out)
{
    return buf_printf(out, "%s/%s", watcher->top[1] ? watcher->top : "", name);
}

static int report(const struct watcher *watcher, const char *event, const char *name, bool exists)
{
    AUTO_BUF struct buf record = {0}, path = {0};
    TRY(record_add(&record, "event", "%s", event) ?: record_add(&record, "name", "%s", name));
    TRY(path_of(watcher, name, &path));
    if (exists)
        record_describe(&record, path.data); /* it may be gone again */
    return record_print(&record);
}

static struct watched *find(const struct watcher *watcher, int descriptor)
{
    ARRAY_EACH (watched, &watcher->directories)
        if (watched->descriptor == descriptor)
            return watched;
    return NULL;
}

static void forget_below(struct watcher *watcher, const char *name)
{
    for (size_t i = watcher->directories.count; i-- > 0;) {
        struct watched *watched = &watcher->directories.items[i];
        if (!path_is_within(watched->name, name))
            continue;
        inotify_rm_watch(watcher->inotify, watched->descriptor);
        free(watched->name);
        ARRAY_REMOVE(&watcher->directories, i, 1);
    }
}

static int add_below(struct watcher *watcher, const char *name, bool is_new);

/* What a new directory holds already was made before its watch, and so is reported here. */
static int add(struct watcher *watcher, const char *name, bool is_new)
{
    AUTO_BUF struct buf path = {0};
    AUTO_STRINGS struct strings children = {0};
    TRY(path_of(watcher, name, &path));
    if (*name)
        buf_resize(&path, path.length - 1); /* the slash would follow a symlink */
    int descriptor =
        inotify_add_watch(watcher->inotify, path.data, EVENTS | (*name ? IN_DONT_FOLLOW : 0));
    if (descriptor < 0 || find(watcher, descriptor))
        return descriptor < 0 ? last_error() : 0;
    TRY(ARRAY_PUSH_OWNING(&watcher->directories, name, (struct watched){descriptor, strdup(name)}));
    if (!watcher->recursive)
        return 0;
    AUTO_CLOSE int directory = open(path.data, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    TRY(directory < 0 ? last_error() : list_directory(directory, &children));
    close_fd(&directory);
    ARRAY_EACH (child, &children) {
        AUTO_BUF struct buf below = {0};
        TRY(buf_printf(&below, "%s%s", name, *child));
        TRY(is_new ? report(watcher, "create", below.data, true) : 0);
        TRY(add_below(watcher, below.data, is_new));
    }
    return 0;
}

static int add_below(struct watcher *watcher, const char *name, bool is_new)
{
    AUTO_BUF struct buf directory = {0};
    int r = buf_printf(&directory, "%s/", name) ?: add(watcher, directory.data, is_new);
    return r == -ENOTDIR || r == -EACCES ? 0 : ok_if_missing(r);
}

static int take_event(struct watcher *watcher, const struct inotify_event *event)
{
    const struct watched *watched = find(watcher, event->wd);
    if (event->mask & IN_Q_OVERFLOW)
        return -ENOBUFS;
    if (!watched || !event->len)
        return watched && !*watched->name && (event->mask & IN_IGNORED) ? -ENOENT : 0;
    bool comes = event->mask & (IN_CREATE | IN_MOVED_TO),
         goes = event->mask & (IN_DELETE | IN_MOVED_FROM);
    const char *kind = comes                         ? "create"
                       : event->mask & IN_DELETE     ? "remove"
                       : event->mask & IN_MOVED_FROM ? "rename"
                       : event->mask & IN_MODIFY     ? "write"
                                                     : "chmod";
    AUTO_BUF struct buf name = {0};
    TRY(buf_printf(&name, "%s%s", watched->name, event->name));
    TRY(report(watcher, kind, name.data, !goes));
    if (!watcher->recursive || !(event->mask & IN_ISDIR))
        return 0;
    if (goes)
        forget_below(watcher, name.data);
    return comes ? add_below(watcher, name.data, true) : 0;
}

int files_watch(const char *path, bool recursive)
{
    AUTO(watcher_release)
    struct watcher watcher = {
        .inotify = inotify_init1(IN_CLOEXEC), .top = path, .recursive = recursive};
    TRY(watcher.inotify < 0 ? last_error() : add(&watcher, "", false));
    TRY(report(&watcher, "start", "", false));
    for (;;) {
        _Alignas(struct inotify_event) char events[64 * 1024];
        ssize_t length = read(watcher.inotify, events, sizeof(events));
        if (length < 0)
            return last_error();
        for (const char *at = events; at < events + length;) {
            const struct inotify_event *event = (const void *)at;
            TRY(take_event(&watcher, event));
            at += sizeof(*event) + event->len;
        }
    }
}

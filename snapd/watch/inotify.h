/* The state of the watches, as watch.c and inotify.c share it. */
#pragma once

#include "snapd/core/string_map.h"
#include "snapd/watch/held_files.h"
#include "snapd/watch/watch.h"

/* One inotify instance serves all, since a user has few of them. */
struct watcher {
    struct daemon *daemon;
    struct held_memo held;
    struct mutex lock;
    struct table watches;     /* lock; by root */
    struct table directories; /* lock; by watch descriptor, which watches may share */
    int inotify, stop;        /* lock; -1 until the first is needed */
    pthread_t listener;
};

struct watch {
    struct table_link link;
    struct watcher *watcher;
    pthread_cond_t changed;

    /* Held while directories are added, and taken before the watcher's. Both guard the scope. */
    struct mutex walk_lock;
    struct buf path;
    struct strings excludes;
    dev_t device;
    ino_t inode;
    struct buf mounts; /* below it, at the last scan; no event tells of a new one */

    bool is_on;

    /* The watcher's lock. */
    bool is_armed; /* every directory that is not in `unwatched` has a watch */
    const char *poll_reason;
    struct strings unwatched;
    bool needs_whole_scan, is_scanning;
    struct strings changed_paths;
    struct string_map changed_set;
    struct suspects unsettled;
    struct ids followers;
    bool has_news, woken;
};

/* These need the watcher's lock. */
void inotify_drain(struct watcher *watcher);
void inotify_disarm(struct watch *watch);

/* Watches a directory and all below it. Needs the walk_lock alone. */
int inotify_arm(struct watch *watch, const struct import *import, const char *path);

void inotify_close(struct watcher *watcher);

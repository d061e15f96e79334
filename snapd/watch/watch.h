/*
 * Which paths in a directory of the host have changed since its last scan. A watch only makes scans
 * cheaper and says when one is due: whenever it may have missed something, the scan is a whole one.
 */
#pragma once

#include "fs/transfer/transfer.h"
#include "snapd/catalog/catalog.h"
#include "snapd/core/daemon.h"

struct watch;

int watcher_open(struct daemon *daemon);
void watcher_close(struct daemon *daemon);

/* The watch of the origin that `root` was imported from. It lasts as long as the daemon. */
int watch_find(struct daemon *daemon, struct id root, struct watch **out);

/* A watch listens from the first scan after it is switched on. */
void watch_switch(struct watch *watch, bool on);

enum scan_depth {
    SCAN_THOROUGH, /* what events have named, and what can change without one */
    SCAN_EVENTS,   /* only the former */
    SCAN_WHOLE,
};

/*
 * A scan lies between these two, under the origin's lock. The first returns 1 if the suspects are
 * all that it needs to look at. The second gets NULL if the scan was not stored.
 */
int watch_take(struct watch *watch, const struct import *import, enum scan_depth depth,
               struct suspects *out);
void watch_settle(struct watch *watch, enum scan_depth depth, const struct rescan_result *result);

/*
 * How many paths a SCAN_EVENTS would look at, or SIZE_MAX for all. It is 0 if inotify cannot be
 * used, and during a scan, for which another would have to wait.
 */
size_t watch_backlog(struct watch *watch);

/* While a workspace follows the directory, it is to get each change at once. Calls are counted. */
int watch_follow(struct watch *watch, struct id workspace);
void watch_unfollow(struct watch *watch, struct id workspace);
int watch_list_followers(struct watch *watch, struct ids *out);

struct watch_news {
    bool changed;            /* since the last call */
    const char *poll_reason; /* why inotify cannot be used, so that only scanning finds changes */
};

/* For one thread: waits until there is news or watch_wake() is called, but not past `deadline`. */
struct watch_news watch_wait(struct watch *watch, int64_t deadline);
void watch_wake(struct watch *watch);

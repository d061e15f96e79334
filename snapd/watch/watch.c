#include "snapd/watch/inotify.h"

#include "fs/base/clock.h"
#include "fs/base/mount_table.h"
#include "snapd/core/hostpath.h"

#include <sys/stat.h>

enum {
    UNSETTLED_LIMIT = 4096 /* paths; beyond it, the directories at the top stand for them */
};

int watcher_open(struct daemon *daemon)
{
    if (!(daemon->watcher = malloc(sizeof(*daemon->watcher))))
        return -ENOMEM;
    *daemon->watcher = (struct watcher){.daemon = daemon, .inotify = -1, .stop = -1};
    return 0;
}

static void watch_free(void *link)
{
    struct watch *watch = link;
    buf_free(&watch->path);
    buf_free(&watch->mounts);
    strings_free(&watch->excludes);
    strings_free(&watch->unwatched);
    strings_free(&watch->changed_paths);
    string_map_free(&watch->changed_set);
    suspects_release(&watch->unsettled);
    ARRAY_FREE(&watch->followers);
    free(watch);
}

void watcher_close(struct daemon *daemon)
{
    AUTO_FREE struct watcher *watcher = STEAL(daemon->watcher);
    if (!watcher)
        return;
    inotify_close(watcher);
    table_clear(&watcher->watches, watch_free);
    held_memo_release(&watcher->held);
}

int watch_find(struct daemon *daemon, struct id root, struct watch **out)
{
    struct watcher *watcher = daemon->watcher;
    GUARD(&watcher->lock);
    if ((*out = (struct watch *)table_find(&watcher->watches, id_number(root), NULL)))
        return 0;
    if (!(*out = calloc(1, sizeof(**out))))
        return -ENOMEM;
    (*out)->watcher = watcher;
    pthread_cond_init(&(*out)->changed, NULL);
    table_insert(&watcher->watches, &(*out)->link, id_number(root));
    return 0;
}

void watch_switch(struct watch *watch, bool on)
{
    GUARD(&watch->walk_lock);
    GUARD(&watch->watcher->lock);
    watch->is_on = on;
    watch->poll_reason = NULL;
    inotify_disarm(watch);
}

static const char *explain_polling(int result)
{
    return result == -ENOSPC ? "there are too few inotify watches (fs.inotify.max_user_watches)"
           : result == -EMFILE
               ? "there are too few inotify instances (fs.inotify.max_user_instances)"
           : result == -EREMOTE ? "its filesystem may not report every change"
                                : "inotify cannot watch it";
}

/* After a failure all watches are given back, since the user's editor needs some too. */
static void arm(struct watch *watch, const struct import *import, const struct strings *paths)
{
    int r = 0;
    ARRAY_EACH (path, paths)
        r = r ?: inotify_arm(watch, import, *path);
    if (r == 0)
        return;
    GUARD(&watch->watcher->lock);
    inotify_disarm(watch);
    watch->poll_reason = r == -ESTALE ? NULL : explain_polling(r);
}

static struct strings take_strings(struct strings *list)
{
    struct strings taken = *list;
    *list = (struct strings){0};
    return taken;
}

/* No event comes when a directory above the top is renamed. Needs both locks. */
static void check_identity(struct watch *watch, const char *path, const struct stat *status)
{
    if (watch->is_armed && (strcmp(path, watch->path.data) != 0 ||
                            status->st_dev != watch->device || status->st_ino != watch->inode))
        inotify_disarm(watch);
}

/* May take over `mounts`. Needs both locks. */
static void check_mounts(struct watch *watch, struct buf *mounts)
{
    if (buf_equal(mounts, &watch->mounts))
        return;
    buf_free(&watch->mounts);
    watch->mounts = *mounts;
    *mounts = (struct buf){0};
    watch->poll_reason = NULL;
    inotify_disarm(watch);
}

static int set_scope(struct watch *watch, const struct import *import, const struct stat *status)
{
    buf_resize(&watch->path, 0);
    strings_free(&watch->excludes);
    TRY(buf_printf(&watch->path, "%s", import->source));
    TRY(strings_add_array(&watch->excludes, (const char *const *)import->excludes));
    watch->device = status->st_dev;
    watch->inode = status->st_ino;
    TRY(strings_add(&watch->unwatched, ""));
    watch->is_armed = watch->needs_whole_scan = true;
    return 0;
}

/* Returns 1 if the suspects are enough. */
static int take_changed(struct watch *watch, const struct import *import, enum scan_depth depth,
                        struct strings *unwatched, struct suspects *out)
{
    struct stat status = {0};
    AUTO_BUF struct buf mounts = {0};
    stat(import->source, &status);
    TRY(watch->is_on ? mount_table_describe_below(import->source, &mounts) : 0);
    GUARD(&watch->watcher->lock);
    watch->is_scanning = true;
    check_mounts(watch, &mounts);
    if (!watch->is_on || watch->poll_reason)
        return 0;
    inotify_drain(watch->watcher);
    check_identity(watch, import->source, &status);
    TRY(watch->is_armed ? 0 : set_scope(watch, import, &status));
    if (depth != SCAN_EVENTS)
        TRY(strings_add_all(&out->paths, &watch->unsettled.paths)
                ?: strings_add_all(&out->repositories, &watch->unsettled.repositories));
    TRY(strings_add_all(&out->paths, &watch->changed_paths));
    bool enough = !watch->needs_whole_scan && depth != SCAN_WHOLE;
    watch->needs_whole_scan = false;
    strings_free(&watch->changed_paths);
    string_map_free(&watch->changed_set);
    *unwatched = take_strings(&watch->unwatched);
    return enough;
}

static bool is_armed(struct watch *watch)
{
    GUARD(&watch->watcher->lock);
    return watch->is_armed;
}

/* The held files come first: one that is closed meanwhile has its event by then. */
int watch_take(struct watch *watch, const struct import *import, enum scan_depth depth,
               struct suspects *out)
{
    AUTO_STRINGS struct strings unwatched = {0};
    GUARD(&watch->walk_lock);
    if (depth == SCAN_THOROUGH && is_armed(watch))
        TRY(held_files_list(&watch->watcher->held, import->source, &out->paths));
    int enough = take_changed(watch, import, depth, &unwatched, out);
    arm(watch, import, &unwatched);
    return enough;
}

static int add_distinct(struct strings *list, const struct strings *more, bool tops)
{
    AUTO_STRING_MAP struct string_map seen = {0};
    ARRAY_EACH (path, list)
        TRY(string_map_add(&seen, *path));
    ARRAY_EACH (path, more) {
        AUTO_FREE char *kept = strndup(*path, tops ? strcspn(*path, "/") : strlen(*path));
        if (TRY(kept ? string_map_add(&seen, kept) : -ENOMEM))
            TRY(strings_adopt(list, STEAL(kept)));
    }
    return 0;
}

static int keep_unsettled(struct suspects *kept, const struct suspects *found)
{
    bool tops = kept->paths.count + found->paths.count > UNSETTLED_LIMIT;
    TRY(add_distinct(&kept->repositories, &found->repositories, false));
    TRY(found->paths.count ? add_distinct(&kept->paths, &found->paths, tops) : 0);
    return strings_contain(&kept->paths, "") ? -EINVAL : 0; /* the top is a busy database */
}

void watch_settle(struct watch *watch, enum scan_depth depth, const struct rescan_result *result)
{
    GUARD(&watch->watcher->lock);
    watch->is_scanning = false;
    if (result && (depth != SCAN_EVENTS || result->was_whole))
        suspects_release(&watch->unsettled);
    if (!result || (watch->is_armed && keep_unsettled(&watch->unsettled, &result->unsettled) < 0))
        watch->needs_whole_scan = true;
}

size_t watch_backlog(struct watch *watch)
{
    GUARD(&watch->watcher->lock);
    if (watch->poll_reason || watch->is_scanning)
        return 0;
    if (watch->is_armed)
        inotify_drain(watch->watcher);
    return !watch->is_armed || watch->needs_whole_scan ? SIZE_MAX : watch->changed_paths.count;
}

int watch_follow(struct watch *watch, struct id workspace)
{
    GUARD(&watch->watcher->lock);
    watch->has_news = true; /* a file may have been saved while the follower started */
    pthread_cond_signal(&watch->changed);
    return ARRAY_PUSH(&watch->followers, workspace);
}

void watch_unfollow(struct watch *watch, struct id workspace)
{
    GUARD(&watch->watcher->lock);
    ARRAY_EACH (follower, &watch->followers)
        if (id_equal(*follower, workspace)) {
            ARRAY_REMOVE(&watch->followers, (size_t)(follower - watch->followers.items), 1);
            break;
        }
}

int watch_list_followers(struct watch *watch, struct ids *out)
{
    GUARD(&watch->watcher->lock);
    ARRAY_EACH (follower, &watch->followers)
        TRY(ids_contain(out, *follower) ? 0 : ARRAY_PUSH(out, *follower));
    return 0;
}

/* Without this, a program that is busy in a new directory would seem to have settled. */
static void arm_new_directories(struct watch *watch)
{
    AUTO_STRINGS struct strings unwatched = {0}, skipped = {0};
    struct stat status = {0};
    GUARD(&watch->walk_lock);
    if (!is_armed(watch))
        return;
    stat(watch->path.data, &status);
    mutex_lock(&watch->watcher->lock);
    check_identity(watch, watch->path.data, &status);
    bool waits = watch->unwatched.count;
    mutex_unlock(&watch->watcher->lock);
    if (!waits || host_paths_forbidden(watch->watcher->daemon, &skipped) < 0)
        return;
    mutex_lock(&watch->watcher->lock);
    unwatched = take_strings(&watch->unwatched);
    mutex_unlock(&watch->watcher->lock);
    arm(watch,
        &(struct import){watch->path.data, strings_array(&watch->excludes), strings_array(&skipped),
                         NULL},
        &unwatched);
}

struct watch_news watch_wait(struct watch *watch, int64_t deadline)
{
    struct timespec until = clock_timespec(deadline);
    arm_new_directories(watch);
    GUARD(&watch->watcher->lock);
    while (!watch->has_news && !watch->woken &&
           pthread_cond_clockwait(&watch->changed, &watch->watcher->lock.native, CLOCK_MONOTONIC,
                                  &until) == 0)
        continue;
    struct watch_news news = {watch->has_news, watch->poll_reason};
    watch->has_news = watch->woken = false;
    return news;
}

void watch_wake(struct watch *watch)
{
    GUARD(&watch->watcher->lock);
    watch->woken = true;
    pthread_cond_signal(&watch->changed);
}

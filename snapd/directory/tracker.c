/*
 * Each directory has a thread of its own, so a long import of one delays no other. It sleeps until
 * its watch has news or a deadline comes. Where inotify cannot be used, or the last scan has
 * failed, the deadlines alone drive it, and are spaced so that scanning takes a small share of a
 * CPU. Once its workspace has been collected, the thread frees its tracker and ends.
 */
#include "snapd/directory/tracker.h"

#include "fs/base/clock.h"
#include "fs/base/log.h"
#include "snapd/directory/directory.h"
#include "snapd/directory/tracked_list.h"
#include "snapd/landing/landing.h"

#define SETTLE_TIME (2 * SECOND)     /* without a change, before a checkpoint */
#define LONGEST_WAIT (45 * SECOND)   /* for that */
#define REVIEW_INTERVAL (2 * SECOND) /* at which it sees whether its workspace still exists */
#define IDLE_REVIEW_INTERVAL (3600 * SECOND) /* the same, while it has nothing to do */
#define WHOLE_INTERVAL (3600 * SECOND)       /* of scans that trust no event */
#define SYNC_POLL_INTERVAL (40 * MILLISECOND)
#define NEVER INT64_MAX
#define SMALL_SCAN (8 * MIB)      /* of files read, which any free space may be spent on */
#define SPARED_SPACE (1024 * MIB) /* or a tenth of the disk, if that is less */
#define UNWRITTEN (32 * MIB)      /* of what was read, which a volume may still hold in memory */

enum {
    POLL_PAUSE = 10, /* times as long as a scan took */
    SYNC_POLL_PAUSE = 3,
};

struct trackers {
    struct mutex lock; /* also held by any other thread than its own that uses a tracker */
    ARRAY(struct tracker *) all; /* lock */
};

struct tracker {
    struct daemon *daemon;
    struct id root;
    struct watch *watch;
    pthread_t thread;
    atomic_bool tracked, restarts;

    struct mutex lock;
    struct strings environment; /* lock; of the last caller, for their ignore rules */
    json_t *failure;            /* lock; [message, hint] of the last checkpoint, or NULL */
    json_t *sync_failure;       /* lock; the same */
    const char *poll_reason;    /* lock */
    bool is_removed;            /* lock; its workspace */
};

/* The thread's own. Times are by clock_steady(). */
struct schedule {
    bool listens, polls, syncs;
    bool is_collected;    /* its workspace, which now cannot come back */
    int64_t first_change; /* since the last checkpoint, or 0 */
    int64_t checkpoint, sync, review, whole_scan;
};

static int64_t earlier_of(int64_t a, int64_t b)
{
    return a < b ? a : b;
}

/* When to repeat work that began at `started`, and has just ended. */
static int64_t after_pause(int64_t started, int factor, int64_t least)
{
    int64_t now = clock_steady(), pause = factor * (now - started);
    return now + (pause > least ? pause : least);
}

struct allowance {
    struct daemon *daemon;
    uint64_t next_check; /* in bytes read */
    bool is_spent;
};

/* Nobody asked for this scan, so it must not fill the disk with a copy of some huge file. */
static int check_allowance(void *context, const struct progress *progress)
{
    struct allowance *allowance = context;
    struct statvfs disk;
    if (allowance->daemon->closing)
        return -ECANCELED;
    if (progress->bytes < allowance->next_check)
        return 0;
    allowance->next_check = progress->bytes + MIB;
    TRY(store_statvfs(allowance->daemon->store, &disk));
    uint64_t spared = min_u64(disk.f_blocks * disk.f_frsize / 10, SPARED_SPACE);
    allowance->is_spent =
        disk.f_bavail * disk.f_frsize < spared + min_u64(progress->bytes, UNWRITTEN);
    return allowance->is_spent ? -ECANCELED : 0;
}

static void note_outcome(struct tracker *tracker, json_t **failure, int result,
                         const struct error *error)
{
    GUARD(&tracker->lock);
    const char *message = *error->message ? error->message : error_text(result);
    if (result < 0 && result != -ECANCELED && !*failure)
        log_line("cannot follow a directory: %s", message);
    json_decref(*failure);
    *failure = result < 0 ? json_pack("[o, o]", json_bytes(message),
                                      json_bytes(*error->hint ? error->hint : NULL))
                          : NULL;
}

/* A follower that fails does not hold up the others. */
static int scan(struct tracker *tracker, enum scan_depth depth, const struct ids *followers,
                struct error *error)
{
    AUTO_STRINGS struct strings environment = {0};
    mutex_lock(&tracker->lock);
    int r = strings_add_all(&environment, &tracker->environment);
    mutex_unlock(&tracker->lock);
    struct caller caller = {.daemon = tracker->daemon,
                            .environment =
                                environment.count ? strings_array(&environment) : environ,
                            .error = error};
    struct allowance allowance = {tracker->daemon, SMALL_SCAN, false};
    struct progress progress = {.report = check_allowance, .context = &allowance};
    AUTO_ORIGIN struct origin origin = NO_ORIGIN;
    origin.depth = depth;
    r = r ?: directory_scan(&caller, tracker->root, &progress, &origin);
    if (allowance.is_spent)
        return FAIL_HINT(error, -ENOSPC,
                         "free some space, or move large files out of the directory",
                         "a checkpoint would fill the disk of the store");
    TRY(r);
    ARRAY_EACH (follower, followers) {
        int synced = landing_sync(&origin, *follower, true);
        r = r ?: ok_if_missing(synced);
    }
    return r;
}

static void sync_followers(struct tracker *tracker, struct schedule *schedule,
                           const struct ids *followers)
{
    struct error error = {0};
    int64_t started = clock_steady();
    note_outcome(tracker, &tracker->sync_failure, scan(tracker, SCAN_EVENTS, followers, &error),
                 &error);
    schedule->syncs = schedule->polls;
    schedule->sync = schedule->polls ? after_pause(started, SYNC_POLL_PAUSE, SYNC_POLL_INTERVAL)
                                     : after_pause(started, 1, 0);
}

static void checkpoint(struct tracker *tracker, struct schedule *schedule)
{
    struct error error = {0};
    int64_t started = clock_steady();
    bool whole = started >= schedule->whole_scan;
    int r = scan(tracker, whole ? SCAN_WHOLE : SCAN_THOROUGH, &(struct ids){0}, &error);
    note_outcome(tracker, &tracker->failure, r, &error);
    if (whole)
        schedule->whole_scan = started + WHOLE_INTERVAL;
    schedule->first_change = 0;
    schedule->checkpoint =
        r < 0 || schedule->polls ? after_pause(started, POLL_PAUSE, SETTLE_TIME) : NEVER;
}

static void take_news(struct tracker *tracker, struct schedule *schedule, struct watch_news news)
{
    int64_t now = clock_steady();
    schedule->polls = news.poll_reason;
    if (news.changed) {
        schedule->first_change = schedule->first_change ?: now;
        schedule->checkpoint = earlier_of(now + SETTLE_TIME, schedule->first_change + LONGEST_WAIT);
        schedule->syncs = true;
    }
    GUARD(&tracker->lock);
    tracker->poll_reason = news.poll_reason;
}

/* Returns whether the directory is to have checkpoints. A removed workspace may come back. */
static bool review(struct tracker *tracker, struct schedule *schedule)
{
    AUTO_RECORD struct workspace_record record = {0};
    if (clock_steady() >= schedule->review) {
        int r = record_load(tracker->daemon->store, tracker->root, &record);
        schedule->is_collected = r == -ENOENT;
        if (schedule->is_collected)
            tracker->tracked = false;
        if (schedule->is_collected || tracker->is_removed != (record.removed != 0))
            tracked_list_update(tracker->daemon, tracker->root, tracker->tracked);
        schedule->review = clock_steady() + REVIEW_INTERVAL;
        GUARD(&tracker->lock);
        tracker->is_removed = record.removed;
    }
    return tracker->tracked && !tracker->is_removed;
}

/* Does what is due, and returns the next deadline. */
static int64_t take_turn(struct tracker *tracker, struct schedule *schedule)
{
    AUTO_ARRAY struct ids followers = {0};
    watch_list_followers(tracker->watch, &followers);
    bool tracks = review(tracker, schedule), listens = tracks || followers.count;
    if (atomic_exchange(&tracker->restarts, false) || listens != schedule->listens) {
        watch_switch(tracker->watch, schedule->listens = listens);
        return 0; /* which gives news */
    }
    if (!followers.count)
        note_outcome(tracker, &tracker->sync_failure, 0, &(struct error){0});
    else if (schedule->syncs && clock_steady() >= schedule->sync)
        sync_followers(tracker, schedule, &followers);
    if (tracks && clock_steady() >= schedule->checkpoint)
        checkpoint(tracker, schedule);
    int64_t deadline = schedule->review + (tracker->tracked || listens ? 0 : IDLE_REVIEW_INTERVAL);
    deadline = earlier_of(deadline, tracks ? schedule->checkpoint : NEVER);
    return earlier_of(deadline, followers.count && schedule->syncs ? schedule->sync : NEVER);
}

static void tracker_free(struct tracker *tracker)
{
    strings_free(&tracker->environment);
    json_decref(tracker->failure);
    json_decref(tracker->sync_failure);
    free(tracker);
}

/* Returns false if the daemon is closing: trackers_close() then joins the thread, and frees it. */
static bool unlist(struct tracker *tracker)
{
    struct trackers *trackers = tracker->daemon->trackers;
    GUARD(&trackers->lock);
    if (tracker->daemon->closing)
        return false;
    size_t index = 0;
    while (trackers->all.items[index] != tracker)
        index++;
    ARRAY_REMOVE(&trackers->all, index, 1);
    return true;
}

static void *track(void *argument)
{
    struct tracker *tracker = argument;
    struct schedule schedule = {.checkpoint = NEVER};
    parallel_leave_one_cpu(true);
    while (!tracker->daemon->closing) {
        int64_t deadline = take_turn(tracker, &schedule);
        if (schedule.is_collected && !schedule.listens && unlist(tracker)) {
            pthread_detach(pthread_self());
            tracker_free(tracker);
            break;
        }
        take_news(tracker, &schedule, watch_wait(tracker->watch, deadline));
    }
    return NULL;
}

static struct tracker *find(const struct trackers *trackers, struct id root)
{
    ARRAY_EACH (tracker, &trackers->all)
        if (id_equal((*tracker)->root, root))
            return *tracker;
    return NULL;
}

static int ensure(struct daemon *daemon, struct id root, struct tracker **out)
{
    struct trackers *trackers = daemon->trackers;
    ASSERT(holds_mutex(&trackers->lock));
    if ((*out = find(trackers, root)))
        return 0;
    AUTO_FREE struct tracker *tracker = calloc(1, sizeof(*tracker));
    TRY(tracker ? ARRAY_RESERVE(&trackers->all, 1) : -ENOMEM);
    tracker->daemon = daemon;
    tracker->root = root;
    TRY(watch_find(daemon, root, &tracker->watch));
    TRY(-pthread_create(&tracker->thread, NULL, track, tracker));
    *out = STEAL(tracker);
    return ARRAY_PUSH(&trackers->all, *out);
}

static int ensure_for(const struct caller *caller, struct id root, struct tracker **out)
{
    TRY(ensure(caller->daemon, root, out));
    GUARD(&(*out)->lock);
    strings_free(&(*out)->environment);
    return caller->environment
               ? strings_add_array(&(*out)->environment, (const char *const *)caller->environment)
               : 0;
}

int tracker_expect_follower(const struct caller *caller, struct id root)
{
    GUARD(&caller->daemon->trackers->lock);
    return ensure_for(caller, root, &(struct tracker *){NULL});
}

int tracker_set(const struct caller *caller, struct id root, bool tracked)
{
    struct tracker *tracker;
    GUARD(&caller->daemon->trackers->lock);
    TRY(ensure_for(caller, root, &tracker));
    note_outcome(tracker, &tracker->failure, 0, &(struct error){0});
    tracker->tracked = tracked;
    tracker->restarts = true;
    tracked_list_update(caller->daemon, root, tracked);
    watch_wake(tracker->watch);
    return 0;
}

int tracker_describe(struct daemon *daemon, struct id root, json_t **out)
{
    GUARD(&daemon->trackers->lock);
    struct tracker *tracker = find(daemon->trackers, root) ?: &(struct tracker){0};
    GUARD(&tracker->lock);
    bool on = tracker->tracked && !tracker->is_removed;
    const json_t *failure = on ? tracker->failure : NULL;
    const char *polling = on ? tracker->poll_reason : NULL;
    *out = json_pack("{s:s, s:o, s:O?, s:O?}", "state",
                     !on       ? "off"
                     : failure ? "stopped"
                     : polling ? "scanning"
                               : "watching",
                     "reason", json_incref(json_array_get(failure, 0)) ?: json_bytes(polling),
                     "hint", json_array_get(failure, 1), "sync_error",
                     json_array_get(tracker->sync_failure, 0));
    return *out ? 0 : -ENOMEM;
}

static int resume(void *daemon, const char *root, void *origin)
{
    return ((const struct origin_record *)origin)->tracked
               ? tracker_set(&(struct caller){.daemon = daemon}, id_parse(root), true)
               : 0;
}

/* A damaged record must not keep the store from opening, since a repair needs the daemon. */
int trackers_open(struct daemon *daemon)
{
    if (!(daemon->trackers = calloc(1, sizeof(*daemon->trackers))))
        return -ENOMEM;
    int r = catalog_scan(daemon->store, KEY_ALL_ORIGINS, &origin_record_schema, resume, daemon);
    if (r < 0)
        log_line("cannot resume tracking: %s", error_text(r));
    return 0;
}

void trackers_close(struct daemon *daemon)
{
    ASSERT(daemon->closing);
    struct trackers *trackers = daemon->trackers;
    if (!trackers)
        return;
    mutex_unlock(mutex_lock(&trackers->lock)); /* after this, no thread changes the list */
    ARRAY_EACH (tracker, &trackers->all) {
        watch_wake((*tracker)->watch);
        pthread_join((*tracker)->thread, NULL);
        tracker_free(*tracker);
    }
    ARRAY_FREE(&trackers->all);
    free(STEAL(daemon->trackers));
}

/*
 * Finding a merge base takes milliseconds, and a tracked directory has a new state every few
 * seconds. But mostly the two sides have changed different paths since the workspace's last update,
 * and then one side's changes are the answer. Otherwise the full answer is worked out, and
 * remembered for as long as the directory is the same at the paths that matter.
 */
#include "snapd/status/counts.h"

#include "fs/transfer/host.h"
#include "snapd/core/memo.h"

#include <xxhash.h>

enum {
    STEPS_BACK = 8 /* to a snapshot for which it is known how far behind it is */
};

/*
 * In a list of paths that each end with a NUL. Gives the first for NULL, and NULL after the last.
 */
static const char *next_path(const struct buf *list, const char *path)
{
    size_t at = path ? (size_t)(path - list->data) + strlen(path) + 1 : 0;
    return at < list->length ? list->data + at : NULL;
}

static unsigned long long project_hash(const struct tree_state *state)
{
    return XXH3_64bits(&state->roots[AREA_PROJECT], sizeof(struct hash));
}

struct counting {
    const struct workspace_record *record;
    struct origin *origin;
    struct pool *pool;
    struct snapshot synced; /* the directory at the last update; `removed` if that is gone */
    struct buf paths;       /* that one side has changed since */
    json_int_t changed;     /* their count, in which a rename is one */
};

#define AUTO_COUNTING AUTO(counting_release)

static void counting_release(struct counting *counting)
{
    buf_free(&counting->paths);
}

/* Appends a count, and then the paths. */
static int work_out_changes(struct counting *counting, const struct tree_state *before,
                            const struct tree_state *after, struct buf *out)
{
    AUTO_REPORT struct report report = {0};
    AUTO_BUF struct buf paths = {0};
    TRY(standing_compare(counting->record, counting->origin,
                         (struct standing_sides){before, after, &paths}, &report));
    return buf_add(out, &report.changed, sizeof(report.changed))
               ?: buf_add(out, buf_text(&paths), paths.length);
}

/* Adds the paths that differ between two states, other than ignored ones, and gives their count. */
static int add_changes(struct counting *counting, const struct tree_state *before,
                       const struct tree_state *after, json_int_t *count)
{
    struct phrase question = phrase("paths %s %llx %llx", counting->origin->root.text,
                                    project_hash(before), project_hash(after));
    AUTO_BUF struct buf answer = {0};
    *count = 0;
    if (project_hash(before) == project_hash(after))
        return 0;
    if (!TRY(memo_get_bytes(question.text, &answer))) {
        TRY(work_out_changes(counting, before, after, &answer));
        memo_set_bytes(question.text, answer.data, answer.length);
    }
    memcpy(count, buf_text(&answer), sizeof(*count));
    return buf_add(&counting->paths, answer.data + sizeof(*count), answer.length - sizeof(*count));
}

static int begin(struct counting *counting, struct id synced, const struct tree_state *side)
{
    struct daemon *daemon = counting->origin->caller->daemon;
    counting->pool = engine_pool(daemon->engine);
    if (!TRY(was_found(snapshot_load(daemon->store, synced, &counting->synced))))
        counting->synced.removed = true;
    return counting->synced.removed
               ? 0
               : add_changes(counting, &counting->synced.state, side, &counting->changed);
}

/*
 * Returns 1 if the other side has left all of the paths as they were at the last update. In the
 * directory, a file that was put back does not count: a related workspace may have been applied.
 */
static int has_left_alone(const struct counting *counting, const struct tree_state *other)
{
    STORED_TREE(then, counting->pool, &counting->synced.state);
    STORED_TREE(now, counting->pool, other);
    for (const char *path = NULL; (path = next_path(&counting->paths, path));) {
        struct inode old, new;
        TRY(content_find(&then, path, &old));
        TRY(content_find(&now, path, &new));
        if (S_ISDIR(old.mode) || S_ISDIR(new.mode) || !TRY(content_alike(&then, &old, &now, &new)))
            return 0;
        if (other == &counting->origin->tip.state && !same_time(old.ctime, new.ctime))
            return 0;
    }
    return !counting->synced.removed;
}

static bool was_applied(const struct counting *counting)
{
    ARRAY_EACH (apply, &counting->origin->record.applies)
        if (id_equal(apply->workspace, counting->record->id))
            return true;
    return false;
}

/* What its applies wrote can be thrown away in the directory, and is then unapplied again. */
static int add_applied_paths(struct counting *counting, struct buf *facts)
{
    struct store *store = counting->origin->caller->daemon->store;
    ARRAY_EACH (apply, &counting->origin->record.applies) {
        struct snapshot before, planned;
        if (!id_equal(apply->workspace, counting->record->id))
            continue;
        TRY(snapshot_load(store, apply->before, &before));
        TRY(snapshot_load(store, apply->planned, &planned));
        if (!before.removed && !planned.removed)
            TRY(add_changes(counting, &before.state, &planned.state, &(json_int_t){0}));
        TRY(buf_add_string(facts, apply->planned.text));
    }
    return 0;
}

/* Of all that the unapplied changes depend on in the directory. */
static int fingerprint(struct counting *counting, unsigned long long *out)
{
    const struct snapshot *tip = &counting->origin->tip;
    STORED_TREE(directory, counting->pool, &tip->state);
    AUTO_BUF struct buf facts = {0};
    TRY(buf_add_string(&facts, counting->synced.removed ? tip->id.text : tip->place.text));
    TRY(add_applied_paths(counting, &facts));
    for (const char *path = NULL; (path = next_path(&counting->paths, path));) {
        struct inode inode;
        TRY(content_find(&directory, path, &inode));
        TRY(buf_printf(&facts, "%o %llu %lld.%ld ", inode.mode, (unsigned long long)inode.size,
                       (long long)inode.ctime.tv_sec, inode.ctime.tv_nsec));
    }
    *out = XXH3_64bits(facts.data, facts.length);
    return 0;
}

static int work_out_unapplied(struct standing *standing, struct origin *origin, json_int_t *out)
{
    const struct snapshot *now = &standing->now;
    AUTO_COUNTING struct counting counting = {standing->record, .origin = origin};
    bool has_origin = id_is_set(origin->tip.id);
    TRY(begin(&counting, has_origin ? now->synced : standing->record->base, &now->state));
    *out = counting.changed;
    if (!has_origin)
        return counting.synced.removed ? -ENOENT : 0;
    if (!was_applied(&counting) && TRY(has_left_alone(&counting, &origin->tip.state)))
        return 0;
    unsigned long long directory;
    TRY(fingerprint(&counting, &directory));
    struct phrase question =
        phrase("unapplied %s %llx %llx", now->id.text, project_hash(&now->state), directory);
    AUTO_REPORT struct report report = {0};
    if (memo_get(question.text, out))
        return 0;
    TRY(standing_unapplied(standing, origin, &report));
    memo_set(question.text, *out = report.changed);
    return 0;
}

/* The paths of a large change are too many to remember, but their count is not. */
int count_unapplied(struct standing *standing, struct origin *origin, json_int_t *out)
{
    struct phrase question = phrase("unapplied of %s %s %llx at %s %zu", standing->record->id.text,
                                    standing->now.id.text, project_hash(&standing->now.state),
                                    origin->tip.id.text, origin->record.applies.count);
    if (memo_get(question.text, out))
        return 0;
    TRY(work_out_unapplied(standing, origin, out));
    memo_set(question.text, *out);
    return 0;
}

static struct phrase behind_question(const struct origin *origin, struct id snapshot)
{
    return phrase("behind %s %s", origin->tip.id.text, snapshot.text);
}

/*
 * Returns 1 if the count is known. A snapshot is as far behind as its parent, unless it merges or
 * cancels something, or may have been applied.
 */
static int recall_behind(const struct origin *origin, struct snapshot snapshot, json_int_t *out)
{
    for (int i = 0; i < STEPS_BACK; i++) {
        if (memo_get(behind_question(origin, snapshot.id).text, out))
            return 1;
        if (id_is_set(snapshot.parents[1]) || id_is_set(snapshot.cancels) ||
            snapshot.time <= origin->tip.time ||
            !TRY(was_found(
                snapshot_load(origin->caller->daemon->store, snapshot.parents[0], &snapshot))))
            return 0;
    }
    return 0;
}

static int work_out_behind(const struct workspace_record *record, struct origin *origin,
                           const struct snapshot *current, json_int_t *out)
{
    AUTO_COUNTING struct counting theirs = {record, .origin = origin};
    AUTO_COUNTING struct counting ours = {record, .origin = origin};
    AUTO_REPORT struct report report = {0};
    TRY(begin(&theirs, current->synced, &origin->tip.state));
    TRY(begin(&ours, current->synced, &current->state));
    *out = theirs.changed;
    if ((!theirs.changed || !was_applied(&theirs)) &&
        TRY(has_left_alone(&theirs, &current->state)) &&
        TRY(has_left_alone(&ours, &origin->tip.state)))
        return 0;
    TRY(standing_behind(record, origin, &report));
    *out = report.changed;
    return 0;
}

int count_behind(const struct workspace_record *record, struct origin *origin, json_int_t *out)
{
    struct snapshot current;
    TRY(snapshot_load(origin->caller->daemon->store, record->current, &current));
    *out = 0;
    if (id_equal(current.synced, origin->tip.id))
        return 0;
    if (!TRY(recall_behind(origin, current, out)))
        TRY(work_out_behind(record, origin, &current, out));
    memo_set(behind_question(origin, current.id).text, *out);
    return 0;
}

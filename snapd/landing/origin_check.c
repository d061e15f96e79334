/*
 * Deleting most of a project is an ordinary change while its repository goes on. Without that
 * evidence, it counts as replaced if it is another directory or repository in which most files
 * differ, or the same directory with none of its files as it was and most of them gone.
 */
#include "snapd/landing/origin_check.h"

#include "fs/merge/repository.h"
#include "snapd/workspace/history.h"

static int load_earlier(const struct origin *origin, struct id id, struct snapshot *out)
{
    int r = id_is_set(id) ? snapshot_load(origin->caller->daemon->store, id, out) : -ENOENT;
    return r == -ENOENT ? 0 : r < 0 ? r : !out->removed;
}

static int name_branch(struct buf *ref)
{
    if (starts_with(buf_text(ref), BRANCH_PREFIX))
        buf_remove(ref, 0, strlen(BRANCH_PREFIX));
    return ref->length ? 0 : buf_printf(ref, "a detached HEAD");
}

int origin_check_branch(const struct origin *origin, struct id then, const char *when,
                        const char *cure)
{
    struct daemon *daemon = origin->caller->daemon;
    struct snapshot earlier;
    int known = load_earlier(origin, then, &earlier);
    if (known <= 0)
        return known;
    STORED_TREE(old, engine_pool(daemon->engine), &earlier.state);
    STORED_TREE(new, engine_pool(daemon->engine), &origin->tip.state);
    AUTO_BUF struct buf was = {0}, is = {0};
    known = origin_branch(daemon->store, &earlier, &old, &was);
    if (known > 0)
        known = origin_branch(daemon->store, &origin->tip, &new, &is);
    if (known <= 0 || buf_equal(&was, &is))
        return known < 0 ? known : 0;
    TRY(name_branch(&was) ?: name_branch(&is));
    error_format(origin->caller->error, 0, "%s is on %s, but was on %s %s", origin->path.data,
                 is.data, was.data, when);
    error_hint(origin->caller->error, "switch back, %s", cure);
    return -ENOTEMPTY;
}

enum repository_fate {
    NEVER_WAS,
    GONE,
    GOES_ON,
    ANOTHER
};

static int follow_repository(const struct tree *old, const struct tree *new)
{
    AUTO_BUF struct buf then = {0}, now = {0}, commit = {0}, head = {0}, reflog = {0};
    int had = repository_find(old, "", &then), has = repository_find(new, "", &now);
    TRY(had);
    TRY(has);
    if (!had || !has)
        return had ? GONE : NEVER_WAS;
    int known = repository_head(old, then.data, &commit);
    if (known <= 0)
        return known < 0 ? known : GOES_ON;
    TRY(repository_head(new, now.data, &head));
    if (buf_equal(&commit, &head))
        return GOES_ON;
    TRY(content_read_at(new, now.data, "logs/HEAD", &reflog));
    return strstr(buf_text(&reflog), commit.data) ? GOES_ON : ANOTHER;
}

struct file_count {
    struct selection *selection;
    uint64_t files, enough;
};

static int count_file(void *context, const struct difference *difference)
{
    struct file_count *count = context;
    bool directory = S_ISDIR(difference->new->mode);
    int verdict = selection_judge(count->selection, difference->where.path, directory);
    if (verdict != SELECTED)
        return verdict < 0 ? verdict : DIFF_PRUNE;
    count->files += !directory;
    return count->files > count->enough;
}

static int has_lost_its_files(const struct origin *origin, const struct tree *base,
                              const struct tree *now, bool is_another)
{
    AUTO_SELECTION struct selection selection = {
        .ignore = {.rules = base, .outer = &origin->outer}};
    AUTO_CHANGES struct changes changes = {.old = base, .new = now};
    TRY(changes_collect(&changes, &selection));
    TRY(changes_find_renames(&changes));
    uint64_t changed = 0, deleted = 0;
    ARRAY_EACH (change, &changes.files) {
        bool counts = is_present(&change->old) && !change->partner;
        changed += counts;
        deleted += counts && !is_present(&change->new);
    }
    if (!(is_another ? changed : deleted))
        return 0;
    AUTO_TREE struct tree empty;
    struct file_count count = {&selection, 0, 2 * changed};
    tree_open(base->pool, NULL, &empty);
    TRY(diff_trees(&empty, base, (struct tree_path){AREA_PROJECT, ""}, DIFF_CONTENT, count_file,
                   &count));
    return is_another ? 2 * changed > count.files
                      : changed == count.files && 2 * deleted > count.files;
}

static int find_fault(const struct origin *origin, const struct snapshot *earlier,
                      const struct tree *base, const char **out)
{
    STORED_TREE(old, base->pool, &earlier->state);
    STORED_TREE(now, base->pool, &origin->tip.state);
    int had = project_has_visible_entry(base), has = project_has_visible_entry(&now),
        fate = follow_repository(&old, &now);
    TRY(had);
    TRY(has);
    TRY(fate);
    *out = had && !has ? "has been emptied" : fate == GONE ? "has lost its .git" : NULL;
    if (*out || fate == GOES_ON)
        return 0;
    int moved = TRY(origin_place_differs(origin->caller->daemon->store, earlier, &origin->tip));
    int lost = has_lost_its_files(origin, base, &now, moved || fate == ANOTHER);
    *out = lost > 0 ? "has been replaced: most of its files are gone or different" : NULL;
    return lost < 0 ? lost : 0;
}

int origin_check_present(const struct origin *origin, struct id then, const struct tree_state *base)
{
    struct snapshot earlier;
    const char *fault = NULL;
    if (!TRY(load_earlier(origin, then, &earlier)))
        return 0;
    STORED_TREE(files, engine_pool(origin->caller->daemon->engine), base);
    TRY(find_fault(origin, &earlier, &files, &fault));
    return fault
               ? FAIL_HINT(origin->caller->error, -ENOTEMPTY,
                           "nothing was changed; is its disk mounted? If you meant it, add --force",
                           "%s %s", origin->path.data, fault)
               : 0;
}

/* A database is weighed once, and then gets a job for each of its files or for none. */
#include "fs/database/in_tree.h"
#include "fs/merge/edit.h"
#include "fs/merge/merger.h"

struct database_plan {
    struct merger *merger;
    const struct database *database;
    const struct strings *members; /* sorted */
};

static int look_up(const struct tree *tree, const char *path, struct inode *out)
{
    return database_lookup(tree, (struct tree_path){AREA_PROJECT, path}, out);
}

static bool is_transient(const struct database_plan *plan, const char *path)
{
    return database_role(plan->database, path) == DATABASE_TRANSIENT;
}

/*
 * Gives the merged mode of a member, or 0 if a side lacks what decides it. A file's logs go by that
 * file, so that a private database gets no log that others can read.
 */
static int merged_mode(const struct database_plan *plan, const char *path, bool *is_new)
{
    const char *model = plan->database->engine->mark ? path : plan->database->path.data;
    struct job job;
    TRY(look_up(plan->merger->base, model, &job.base));
    TRY(look_up(plan->merger->ours, model, &job.ours));
    TRY(look_up(plan->merger->theirs, model, &job.theirs));
    mode_t mode = S_ISREG(job.ours.mode) && S_ISREG(job.theirs.mode) ? job_merged_mode(&job) : 0;
    *is_new = mode && mode != plain_mode(&job.ours);
    return (int)mode;
}

/* Returns 1 if they have changed the permissions of a member, and we have not. */
static int has_new_mode(const struct database_plan *plan)
{
    bool is_new = false;
    for (char **path = strings_array(plan->members); *path && !is_new; path++)
        TRY(is_transient(plan, *path) ? 0 : merged_mode(plan, *path, &is_new));
    return is_new;
}

static int change_modes(const struct database_plan *plan)
{
    const struct merger *merger = plan->merger;
    ARRAY_EACH (path, plan->members) {
        struct inode ours;
        bool is_new;
        int mode = TRY(merged_mode(plan, *path, &is_new));
        TRY(look_up(merger->ours, *path, &ours));
        if (is_new && S_ISREG(ours.mode) && !is_transient(plan, *path))
            TRY(edit_share(merger->graft, *path, (mode_t)mode, whole_file(merger->ours, &ours)));
    }
    return 0;
}

/* What they have of a member that is carried, or else no file. */
static int find_theirs(const struct database_plan *plan, const char *path, struct inode *out)
{
    TRY(look_up(plan->merger->theirs, path, out));
    if (is_transient(plan, path) || !(is_content(out) || S_ISDIR(out->mode)))
        *out = no_file;
    return 0;
}

static int remove_if_unmatched(const struct database_plan *plan, const char *path)
{
    struct inode ours, theirs;
    TRY(look_up(plan->merger->ours, path, &ours));
    TRY(find_theirs(plan, path, &theirs));
    bool directory = S_ISDIR(ours.mode);
    if (directory ? S_ISDIR(theirs.mode) : !is_content(&ours) || is_content(&theirs))
        return 0;
    if (TRY(selection_judge(plan->merger->selection, path, directory)) != SELECTED)
        return 0;
    return (directory ? edit_prune : edit_remove)(plan->merger->graft, path);
}

/* A server refuses a directory that others can enter. */
static int make_directory(struct graft *graft, const char *path, const struct inode *model)
{
    struct inode made;
    int r = edit_make_directory(graft, path);
    if (r < 0)
        return r == -EEXIST || r == -ENOTDIR ? 0 : r;
    TRY(content_find(graft->tree, path, &made));
    made.mode = plain_mode(model);
    return inode_put(graft->tree, &made);
}

/* Makes `target` what they have at `path`. */
static int plan_member(const struct database_plan *plan, const char *path, const char *target)
{
    struct merger *merger = plan->merger;
    struct job job = {.settled = true};
    bool is_new;
    TRY(find_theirs(plan, path, &job.theirs));
    if (!is_present(&job.theirs) ||
        TRY(selection_judge(merger->selection, path, S_ISDIR(job.theirs.mode))) != SELECTED)
        return 0;
    if (S_ISDIR(job.theirs.mode))
        return make_directory(merger->graft, target, &job.theirs);
    int mode = TRY(merged_mode(plan, path, &is_new));
    if (S_ISREG(job.theirs.mode) && mode)
        job.theirs.mode = (mode_t)mode;
    TRY(look_up(merger->ours, target, &job.ours));
    if (TRY(content_alike(merger->ours, &job.ours, merger->theirs, &job.theirs)))
        return 0;
    TRY(strings_add(&merger->paths, target));
    job.path = strings_array(&merger->paths)[strings_count(&merger->paths) - 1];
    return merger_add_job(merger, job);
}

static int plan_copy(const struct database_plan *plan, const char *to)
{
    const struct buf *from = &plan->database->path;
    struct inode top;
    TRY(look_up(plan->merger->theirs, buf_text(from), &top));
    if (plan->database->engine->mark && S_ISDIR(top.mode) && *to)
        TRY(make_directory(plan->merger->graft, to, &top));
    ARRAY_EACH (path, plan->members) {
        AUTO_BUF struct buf target = {0};
        TRY(buf_printf(&target, "%s%s%s", to, *to && !from->length ? "/" : "",
                       *path + from->length));
        TRY(plan_member(plan, *path, target.data));
    }
    return 0;
}

static int take_theirs(const struct database_plan *plan)
{
    for (size_t i = strings_count(plan->members); i-- > 0;)
        TRY(remove_if_unmatched(plan, strings_array(plan->members)[i]));
    return plan_copy(plan, buf_text(&plan->database->path));
}

/* Returns 1 if a tree has the file by which the database is known. */
static int has_leader(const struct database_plan *plan, const struct tree *tree)
{
    AUTO_BUF struct buf path = {0};
    struct inode leader;
    TRY(database_leader_path(plan->database, &path));
    return look_up(tree, path.data, &leader) ?: is_content(&leader);
}

static int keep_both(const struct database_plan *plan)
{
    const struct buf *path = &plan->database->path;
    AUTO_BUF struct buf beside = {0};
    TRY(merger_conflict(plan->merger, database_name(plan->database), "database"));
    if (!TRY(has_leader(plan, plan->merger->theirs)))
        return 0;
    TRY(merger_name_beside(plan->merger, buf_text(path), path->length, &beside));
    return plan_copy(plan, beside.data);
}

/* Returns 1 if we have a file where their database needs its directory. */
static int is_blocked(const struct database_plan *plan)
{
    struct inode top, theirs;
    TRY(look_up(plan->merger->graft->tree, buf_text(&plan->database->path), &top));
    TRY(look_up(plan->merger->theirs, buf_text(&plan->database->path), &theirs));
    return is_present(&top) && !S_ISDIR(top.mode) && S_ISDIR(theirs.mode);
}

/* Returns a verdict. A new mode is a write too, since an apply replaces the file for it. */
static int decide(const struct database_plan *plan, const struct database_sides *sides)
{
    int verdict = TRY(database_weigh(sides, plan->merger->watch, plan->database));
    if (verdict == DATABASE_TAKE_THEIRS) {
        if (plan->database->engine->mark && TRY(is_blocked(plan)))
            return DATABASE_CLASH;
        bool same = TRY(has_leader(plan, sides->theirs)) &&
                    !TRY(database_differs(sides->ours, sides->theirs, plan->database));
        return same ? DATABASE_KEEP_OURS : verdict;
    }
    bool clash =
        verdict == DATABASE_KEEP_OURS && TRY(has_new_mode(plan)) &&
        TRY(database_is_open(plan->merger->watch, sides->ours, AREA_PROJECT, plan->database));
    return clash ? DATABASE_CLASH : verdict;
}

static int plan_whole(struct merger *merger, const struct database_sides *sides,
                      const struct database *database)
{
    AUTO_STRINGS struct strings members = {0};
    struct database_plan plan = {merger, database, &members};
    TRY(database_members(sides, database, AREA_PROJECT, &members));
    int verdict = TRY(decide(&plan, sides));
    if (verdict == DATABASE_KEEP_OURS)
        return change_modes(&plan);
    return verdict == DATABASE_CLASH ? keep_both(&plan) : take_theirs(&plan);
}

int merger_plan_database(struct merger *merger, const char *path)
{
    struct database_sides sides = {merger->base, merger->ours, merger->theirs, &merger->memo};
    AUTO_DATABASE struct database database = {0};
    if (!TRY(database_find_guarded(&sides, merger->watch, path, &database)))
        return 0;
    uint64_t key = database_key(&database, AREA_PROJECT);
    if (map_get(&merger->databases, key))
        return 1;
    TRY(map_set(&merger->databases, key, 1));
    TRY(plan_whole(merger, &sides, &database));
    return 1;
}

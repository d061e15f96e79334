/* A database of several files is weighed once, and then gets a job for each of them or for none. */
#include "fs/merge/edit.h"
#include "fs/merge/merger.h"

/* What becomes of a database of several files. */
struct database_plan {
    const char *from, *to;
    mode_t mode;  /* of all its files, or 0 if a side lacks it */
    bool removed; /* by them */
};

/* Makes one file of the database at `to` what they have at `from`. */
static int plan_part(struct merger *merger, const struct database_plan *database,
                     enum sqlite_part part)
{
    AUTO_BUF struct buf source = {0}, target = {0};
    struct job job = {.settled = true};
    if (part == SQLITE_SHM && !database->removed)
        return 0;
    TRY(buf_printf(&source, "%s%s", database->from, sqlite_endings[part]));
    TRY(buf_printf(&target, "%s%s", database->to, sqlite_endings[part]));
    if (part != SQLITE_SHM)
        TRY(sqlite_find_part(merger->theirs, database->from, part, &job.theirs));
    TRY(sqlite_find_part(merger->ours, database->to, part, &job.ours));
    if (!is_present(&job.ours) && !is_present(&job.theirs))
        return 0;
    int verdict = selection_judge(merger->selection, source.data, false);
    if (verdict != SELECTED)
        return verdict < 0 ? verdict : 0;
    if (!is_present(&job.theirs))
        return edit_remove(merger->graft, target.data);
    if (S_ISREG(job.theirs.mode) && database->mode)
        job.theirs.mode = database->mode;
    int same = content_alike(merger->ours, &job.ours, merger->theirs, &job.theirs);
    if (same)
        return same < 0 ? same : 0;
    TRY(strings_add(&merger->paths, target.data));
    job.path = strings_array(&merger->paths)[strings_count(&merger->paths) - 1];
    return merger_add_job(merger, job);
}

static int change_part_mode(struct merger *merger, const struct database_plan *database,
                            enum sqlite_part part)
{
    AUTO_BUF struct buf path = {0};
    struct inode ours;
    TRY(buf_printf(&path, "%s%s", database->to, sqlite_endings[part]));
    TRY(sqlite_find_part(merger->ours, database->to, part, &ours));
    return S_ISREG(ours.mode) && part != SQLITE_SHM
               ? edit_share(merger->graft, path.data, database->mode,
                            whole_file(merger->ours, &ours))
               : 0;
}

/* Gives 1 if they have changed its permissions, and we have not. */
static int find_database_mode(const struct merger *merger, struct database_plan *database)
{
    struct job whole;
    TRY(content_find(merger->base, database->from, &whole.base));
    TRY(content_find(merger->ours, database->from, &whole.ours));
    TRY(content_find(merger->theirs, database->from, &whole.theirs));
    database->removed = !is_present(&whole.theirs);
    if (!S_ISREG(whole.ours.mode) || !S_ISREG(whole.theirs.mode))
        return 0;
    database->mode = job_merged_mode(&whole);
    return database->mode != plain_mode(&whole.ours);
}

/* A new mode is a write too, since an apply replaces the file for it. */
static int plan_whole(struct merger *merger, const struct database_sides *sides, const char *path)
{
    struct database_plan database = {.from = path, .to = path};
    AUTO_BUF struct buf beside = {0};
    int verdict = sqlite_weigh(sides, merger->watch, path);
    TRY(verdict);
    int new_mode = find_database_mode(merger, &database);
    TRY(new_mode);
    if (verdict == SQLITE_TAKE_THEIRS && !database.removed) {
        int differs = sqlite_differs(sides->ours, sides->theirs, path);
        TRY(differs);
        verdict = differs ? verdict : SQLITE_KEEP_OURS;
    }
    if (verdict == SQLITE_KEEP_OURS) {
        if (!new_mode)
            return 0;
        int in_use = sqlite_is_open(merger->watch, sides->ours, path);
        TRY(in_use);
        verdict = in_use ? SQLITE_CLASH : verdict;
    }
    if (verdict == SQLITE_CLASH) {
        TRY(merger_conflict(merger, path, "database"));
        TRY(merger_name_beside(merger, path, strlen(path), &beside));
        database.to = beside.data;
    }
    for (enum sqlite_part part = 0; part < SQLITE_PARTS; part++)
        TRY((verdict == SQLITE_KEEP_OURS ? change_part_mode : plan_part)(merger, &database, part));
    return 0;
}

int merger_plan_database(struct merger *merger, const char *path)
{
    struct database_sides sides = {merger->base, merger->ours, merger->theirs};
    AUTO_BUF struct buf database = {0};
    int found = sqlite_find(&sides, path, &database);
    if (found <= 0)
        return found;
    BUF_EACH (char *, planned, &merger->databases)
        if (strcmp(*planned, database.data) == 0)
            return 1;
    TRY(strings_add(&merger->databases, database.data));
    return plan_whole(merger, &sides, database.data) ?: 1;
}

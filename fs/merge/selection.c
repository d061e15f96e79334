#include "fs/merge/selection.h"

#include "fs/base/directory.h"
#include "fs/base/glob.h"
#include "fs/merge/database.h"
#include "fs/merge/repository.h"

void selection_release(struct selection *selection)
{
    ignore_release(&selection->ignore);
    database_memo_release(&selection->memo);
    strings_free(&selection->admitted);
    strings_free(&selection->withheld);
    map_free(&selection->covers);
}

bool selection_bars(const struct selection *selection, const char *path, bool directory)
{
    for (char *const *barred = selection->barred; barred && *barred; barred++)
        if (path_is_within(path, *barred))
            return true;
    for (char *const *glob = selection->excludes; glob && *glob; glob++)
        if (glob_matches_within(*glob, path, directory))
            return true;
    return false;
}

/* The longest of the chosen paths that holds this one; "" if all are chosen; else NULL. */
static const char *chosen_by(const struct selection *selection, const char *path)
{
    const char *best = selection->paths && *selection->paths ? NULL : "";
    for (char *const *chosen = selection->paths; chosen && *chosen; chosen++)
        if (path_is_within(path, *chosen) && (!best || strlen(*chosen) > strlen(best)))
            best = *chosen;
    return best;
}

static bool leads_to_choice(const struct selection *selection, const char *path)
{
    for (char *const *chosen = selection->paths; chosen && *chosen; chosen++)
        if (path_is_within(*chosen, path))
            return true;
    return false;
}

static int has_below(const struct strings *sorted, const char *directory)
{
    AUTO_BUF struct buf prefix = {0};
    TRY(buf_printf(&prefix, "%s/", directory));
    return starts_with(strings_first_from(sorted, prefix.data), prefix.data);
}

static int is_covered(struct selection *selection, const char *chosen)
{
    uint64_t known = map_get(&selection->covers, (uintptr_t)chosen);
    int covered = TRY(known ? (int)known - 1 : ignore_covers(&selection->ignore, chosen));
    return map_set(&selection->covers, (uintptr_t)chosen, (uint64_t)covered + 1) ?: covered;
}

static int judge_alone(struct selection *selection, const char *path, bool directory)
{
    const char *chosen = chosen_by(selection, path);
    if (!chosen)
        return ELSEWHERE;
    if (repository_prefix(path))
        return repository_prefix(chosen) ? SELECTED : GIT_DATA;
    if (selection_bars(selection, path, directory) ||
        strings_contain_sorted(&selection->withheld, path))
        return PASSED_OVER;
    if (!TRY(ignore_test(&selection->ignore, path, directory)) || strcmp(chosen, path) == 0 ||
        strings_contain_sorted(&selection->admitted, path) || TRY(is_covered(selection, chosen)))
        return SELECTED;
    bool leads =
        directory && selection->admitted.count && TRY(has_below(&selection->admitted, path));
    return leads ? ON_THE_WAY : PASSED_OVER;
}

int selection_judge(struct selection *selection, const char *path, bool directory)
{
    const struct ignore *ignore = &selection->ignore;
    AUTO_BUF struct buf leader = {0};
    int follows = TRY(
        database_leader(&(struct database_sides){ignore->former ?: ignore->rules, ignore->sides[0],
                                                 ignore->sides[1], &selection->memo},
                        path, &leader));
    follows = follows && path_is_within(leader.data, chosen_by(selection, path) ?: "") &&
              (database_may_be_log(path) || !selection_bars(selection, path, directory));
    int verdict = follows ? judge_alone(selection, leader.data, false)
                          : judge_alone(selection, path, directory);
    return verdict > SELECTED && directory && leads_to_choice(selection, path) ? ON_THE_WAY
                                                                               : verdict;
}

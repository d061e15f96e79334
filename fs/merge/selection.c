#include "fs/merge/selection.h"

#include "fs/base/directory.h"
#include "fs/base/glob.h"
#include "fs/merge/database.h"
#include "fs/merge/repository.h"

void selection_release(struct selection *selection)
{
    ignore_release(&selection->ignore);
    database_memo_release(&selection->memo);
}

static bool is_barred(const struct selection *selection, const char *path, bool directory)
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

static int judge_alone(struct selection *selection, const char *path, bool directory)
{
    const char *chosen = chosen_by(selection, path);
    if (!chosen)
        return ELSEWHERE;
    if (repository_prefix(path))
        return repository_prefix(chosen) ? SELECTED : GIT_DATA;
    if (is_barred(selection, path, directory))
        return PASSED_OVER;
    int ignored = ignore_test(&selection->ignore, path, directory);
    if (ignored <= 0 || strcmp(chosen, path) == 0)
        return ignored < 0 ? ignored : SELECTED;
    ignored = ignore_test(&selection->ignore, chosen, true);
    return ignored < 0 ? ignored : ignored ? SELECTED : PASSED_OVER;
}

int selection_judge(struct selection *selection, const char *path, bool directory)
{
    const struct ignore *ignore = &selection->ignore;
    AUTO_BUF struct buf leader = {0};
    int follows = database_leader(&(struct database_sides){ignore->rules, ignore->sides[0],
                                                           ignore->sides[1], &selection->memo},
                                  path, &leader);
    TRY(follows);
    follows = follows && path_is_within(leader.data, chosen_by(selection, path) ?: "") &&
              (database_may_be_log(path) || !is_barred(selection, path, directory));
    int verdict = follows ? judge_alone(selection, leader.data, false)
                          : judge_alone(selection, path, directory);
    return verdict > SELECTED && directory && leads_to_choice(selection, path) ? ON_THE_WAY
                                                                               : verdict;
}

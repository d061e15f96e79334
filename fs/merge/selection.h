/* Which paths of a project a diff, merge or apply is about. */
#pragma once

#include "fs/base/map.h"
#include "fs/database/classify.h"
#include "fs/merge/ignore.h"

/* The lists end with a NULL, and may themselves be NULL. */
struct selection {
    struct ignore ignore;
    char *const *paths;    /* only these and what is below them, if there are any */
    char *const *barred;   /* never these, nor what is below them */
    char *const *excludes; /* the same, as globs */
    struct database_memo memo;
    struct strings admitted; /* sorted: ignored files that are selected all the same */
    struct strings withheld; /* the same, of files that are passed over though no rule names them */
    struct map covers;       /* by the address of a chosen path: one more than ignore_covers() */
};

#define AUTO_SELECTION AUTO(selection_release)

enum selection_verdict {
    SELECTED,
    ON_THE_WAY, /* a directory above a chosen path */
    ELSEWHERE,
    GIT_DATA,
    PASSED_OVER, /* ignored or barred */
};

/*
 * Gives a verdict. A chosen path that the rules cover, or that is git data, is selected with all
 * below it. The files of a database share one verdict, unless they are barred and are not its logs.
 */
int selection_judge(struct selection *selection, const char *path, bool directory);
bool selection_bars(const struct selection *selection, const char *path, bool directory);
void selection_release(struct selection *selection);

#include "snapd/landing/path_filter.h"

#include "fs/base/directory.h"
#include "fs/merge/database.h"
#include "fs/merge/repository.h"

int paths_parse(char *const *given, const char *origin, struct strings *out, struct error *error)
{
    for (; given && *given; given++) {
        AUTO_BUF struct buf storage = {0};
        struct tree_path where;
        TRY(user_path_parse(*given, origin, &storage, &where, error));
        if (where.area != AREA_PROJECT)
            return FAIL_HINT(error, -EINVAL, "diff, cat and restore reach the other areas",
                             "%s is not in the project", *given);
        TRY(strings_add(out, where.path));
    }
    return 0;
}

static int check_whole_database(char *const *paths, const char *path,
                                const struct path_check *check, struct error *error)
{
    AUTO_BUF struct buf database = {0};
    int found = database_find(&(struct database_sides){.base = check->trees[0],
                                                       .ours = check->trees[1],
                                                       .theirs = check->trees[2]},
                              (struct tree_path){AREA_PROJECT, path}, &database);
    for (; found > 0 && *paths; paths++)
        if (path_is_within(buf_text(&database), *paths))
            return 0;
    return found <= 0
               ? found
               : FAIL_HINT(error, -EINVAL, "name the database instead, which includes this file",
                           "%s is a part of the database %s", path,
                           database.length ? database.data : ".");
}

int paths_check(char *const *paths, const struct path_check *check, struct error *error)
{
    for (char *const *path = paths; *path; path++) {
        TRY(check->only_reads ? 0 : check_whole_database(paths, *path, check, error));
        if (!check->only_reads && repository_prefix(*path))
            return FAIL_HINT(error, -EINVAL, "apply --branch brings commits to the origin",
                             "%s is git's own data, which is never merged", *path);
        struct inode inode = {0};
        for (size_t i = 0; i < COUNT_OF(check->trees) && check->trees[i] && !is_present(&inode);
             i++)
            TRY(content_find(check->trees[i], *path, &inode));
        if (!is_present(&inode))
            return FAIL_HINT(error, -ENOENT, "a path is relative to the top of the project",
                             "neither side has %s", *path);
    }
    return 0;
}

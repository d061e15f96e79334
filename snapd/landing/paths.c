#include "snapd/landing/paths.h"

#include "fs/merge/repository.h"

int paths_parse(char *const *given, const char *origin, struct buf *out, struct error *error)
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

int paths_check(char *const *paths, const struct path_check *check, struct error *error)
{
    for (; *paths; paths++) {
        if (!check->allows_git && repository_prefix(*paths))
            return FAIL_HINT(error, -EINVAL, "apply --branch brings commits to the origin",
                             "%s is git's own data, which is never merged", *paths);
        struct inode inode = {0};
        for (size_t i = 0; i < COUNT_OF(check->trees) && check->trees[i] && !is_present(&inode);
             i++)
            TRY(content_find(check->trees[i], *paths, &inode));
        if (!is_present(&inode))
            return FAIL_HINT(error, -ENOENT, "a path is relative to the top of the project",
                             "neither side has %s", *paths);
    }
    return 0;
}

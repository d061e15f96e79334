#include "snapd/core/hostpath.h"

#include "fs/base/directory.h"
#include "fs/base/mount_table.h"
#include "fs/tree/path.h"
#include "snapd/sandbox/environment.h"

#include <sys/stat.h>

static int check_outside(const struct caller *caller, const struct strings *mounts,
                         const char *path)
{
    ARRAY_EACH (mount, mounts)
        if (path_is_within(path, *mount))
            return FAIL_HINT(caller->error, -EINVAL, "name a directory outside it",
                             "%s is in a mounted workspace", path);
    if (path_is_within(path, caller->daemon->path))
        return FAIL_HINT(caller->error, -EINVAL, "name a directory outside it",
                         "%s is in the store", path);
    return 0;
}

static int follow_links(struct buf *path, struct buf *out)
{
    AUTO_FREE char *real = realpath(path->data, NULL);
    if (real || errno != ENOENT)
        return real ? buf_printf(out, "%s", real) : last_error();
    while (path->data[path->length - 1] == '/')
        buf_resize(path, path->length - 1);
    AUTO_BUF struct buf parent = {0};
    const char *name;
    TRY(path_split(path->data, &parent, &name));
    if (parent.length && !(real = realpath(parent.data, NULL)))
        return last_error();
    return buf_printf(out, "%s/%s", real && real[1] ? real : "", name);
}

int host_path_resolve(const struct caller *caller, const char *path, struct buf *out)
{
    if (!*path || (*path != '/' && !caller->directory))
        return FAIL_HINT(caller->error, -EINVAL, "give an absolute path",
                         "\"%s\" names no directory", path);
    AUTO_BUF struct buf absolute = {0}, tidy = {0};
    TRY(*path == '/' ? buf_printf(&absolute, "%s", path)
                     : buf_printf(&absolute, "%s/%s", caller->directory, path));
    AUTO_STRINGS struct strings mounts = {0};
    TRY(mount_table_list(&mounts));
    /* First by its spelling, so as not to look into a mount where that can be helped. */
    if (path_normalise(absolute.data, &tidy) == 0) {
        AUTO_BUF struct buf spelled = {0};
        TRY(buf_printf(&spelled, "/%s", tidy.data));
        TRY(check_outside(caller, &mounts, spelled.data));
    }
    int r = follow_links(&absolute, out);
    if (r < 0)
        return FAIL_ERRNO(caller->error, r, "cannot reach %s", path);
    return check_outside(caller, &mounts, out->data);
}

int host_paths_forbidden(const struct daemon *daemon, struct strings *out)
{
    TRY(mount_table_list(out));
    return strings_add(out, daemon->path);
}

/* Returns 1 with what remains of an absolute path below a directory, or 0 if it is not there. */
static int path_below(const char *path, const char *directory, struct buf *out)
{
    AUTO_BUF struct buf tidy = {0}, top = {0};
    if (!directory || path_normalise(path, &tidy) < 0 || path_normalise(directory, &top) < 0 ||
        !path_is_within(tidy.data, top.data))
        return 0;
    return path_normalise(tidy.data + top.length, out) ?: 1;
}

static bool starts_at_home(const char *path)
{
    return path[0] == '~' && (path[1] == '/' || !path[1]);
}

int host_path_expand(const struct caller *caller, const char *path, struct buf *out)
{
    return starts_at_home(path)
               ? buf_printf(out, "%s%s", environment_identity(caller->environment).home, path + 1)
               : buf_printf(out, "%s", path);
}

int host_path_in_home(const struct caller *caller, const char *path, struct buf *resolved,
                      struct buf *relative)
{
    const char *home = environment_identity(caller->environment).home;
    AUTO_BUF struct buf spelled = {0};
    if (*path && *path != '/' && !starts_at_home(path) && caller->directory)
        TRY(buf_printf(&spelled, "%s/", caller->directory));
    TRY(host_path_expand(caller, path, &spelled));
    TRY(host_path_resolve(caller, spelled.data, resolved));
    if (access(resolved->data, F_OK) < 0)
        return FAIL_ERRNO(caller->error, last_error(), "cannot read %s", path);
    AUTO_FREE char *real_home = realpath(home, NULL);
    int found =
        path_below(spelled.data, home, relative) ?: path_below(spelled.data, real_home, relative);
    if (!found)
        return FAIL_HINT(caller->error, -EINVAL, "a run sees other paths through --ro",
                         "--home %s is not in your home, %s", path, home);
    return found < 0 ? found : 0;
}

int host_path_project(const struct caller *caller, const char *directory, struct buf *out)
{
    TRY(host_path_resolve(caller, directory, out));
    struct stat status;
    int r = stat(out->data, &status) < 0 ? last_error() : S_ISDIR(status.st_mode) ? 0 : -ENOTDIR;
    if (r < 0) {
        error_format(caller->error, r, "cannot import %s", directory);
        error_hint(caller->error, "name the directory of a project");
        return r;
    }
    if (out->length == 1)
        return FAIL_HINT(caller->error, -EINVAL, "name the directory of a project",
                         "the root directory cannot be imported");
    return 0;
}

#include "snapd/git/path.h"

#include "fs/base/directory.h"
#include "fs/fuse/attach.h"
#include "fs/merge/repository.h"

#include <limits.h>
#include <linux/magic.h>
#include <pwd.h>
#include <string.h>
#include <sys/vfs.h>

enum {
    MAX_LINKS = 40
};

static int expand_user(const char *name, const char *rest, struct buf *out)
{
    struct passwd entry, *found = NULL;
    char storage[4096];
    getpwnam_r(name, &entry, storage, sizeof(storage), &found);
    return found ? buf_printf(out, "%s%s", found->pw_dir, rest) ?: 1 : 0;
}

int git_path_expand(const char *value, struct git_path_context context, struct buf *out)
{
    static const char optional[] = ":(optional)", prefix[] = "%(prefix)/";
    if (starts_with(value, optional))
        value += strlen(optional);
    if (starts_with(value, prefix)) {
        AUTO_FREE char *real = context.program ? realpath(context.program, NULL) : NULL;
        return real ? buf_printf(out, "%s/../../%s", real, value + strlen(prefix)) ?: 1 : 0;
    }
    if (*value == '/')
        return buf_printf(out, "%s", value) ?: 1;
    if (*value != '~')
        return *value && context.directory ? buf_printf(out, "%s/%s", context.directory, value) ?: 1
                                           : 0;
    const char *rest = strchrnul(value, '/');
    if (rest == value + 1)
        return context.home && *context.home == '/'
                   ? buf_printf(out, "%s%s", context.home, rest) ?: 1
                   : 0;
    AUTO_FREE char *name = strndup(value + 1, (size_t)(rest - value - 1));
    return name ? expand_user(name, rest, out) : -ENOMEM;
}

static enum git_path_place place_of(const char *path, const char *origin)
{
    return !origin || !path_is_within(path, origin)   ? GIT_PATH_ON_HOST
           : repository_prefix(path + strlen(origin)) ? GIT_PATH_IN_GIT_DATA
                                                      : GIT_PATH_IN_PROJECT;
}

static int is_in_workspace(const char *path)
{
    AUTO_STRINGS struct strings mounts = {0};
    struct statfs status;
    if (statfs(path, &status) < 0 || status.f_type != FUSE_SUPER_MAGIC)
        return 0;
    TRY(attach_list(&mounts));
    ARRAY_EACH (mount, &mounts)
        if (path_is_within(path, *mount))
            return 1;
    return 0;
}

static void drop_last_name(struct buf *path)
{
    if (path->length)
        buf_resize(path, (size_t)(strrchr(path->data, '/') - path->data));
}

/* `out` is resolved so far, and "" for the root. */
static int resolve_from(const char *path, const char *origin, int links, struct buf *out)
{
    while (*(path += strspn(path, "/"))) {
        const char *name = path;
        size_t length = strcspn(name, "/");
        path += length;
        if (length == 2 && strncmp(name, "..", 2) == 0)
            drop_last_name(out);
        if (length <= 2 && strspn(name, ".") == length)
            continue;
        TRY(buf_printf(out, "/%.*s", (int)length, name));
        AUTO_BUF struct buf target = {0};
        TRY(buf_reserve(&target, PATH_MAX));
        ssize_t size = readlink(out->data, target.data, PATH_MAX);
        if (size <= 0)
            continue;
        if (place_of(out->data, origin) == GIT_PATH_IN_PROJECT)
            return buf_printf(out, "%s", path) ?: GIT_PATH_IN_PROJECT;
        drop_last_name(out);
        int in_workspace = TRY(is_in_workspace(out->data));
        if (in_workspace || links == MAX_LINKS)
            return GIT_PATH_NOWHERE;
        buf_resize(&target, (size_t)size);
        if (*target.data == '/')
            buf_resize(out, 0);
        return buf_printf(&target, "%s", path) ?: resolve_from(target.data, origin, links + 1, out);
    }
    TRY(out->length ? 0 : buf_add(out, "/", 1));
    enum git_path_place place = place_of(out->data, origin);
    bool in_workspace = place == GIT_PATH_ON_HOST && TRY(is_in_workspace(out->data));
    return in_workspace ? GIT_PATH_NOWHERE : (int)place;
}

int git_path_resolve(const char *path, const char *origin, struct buf *out)
{
    return resolve_from(path, origin, 0, out);
}

#include "snapd/toolchains/trace.h"

#include "fs/base/absolute_path.h"
#include "fs/base/directory.h"
#include "fs/base/mount_table.h"
#include "fs/merge/repository.h"

#include <limits.h>
#include <linux/magic.h>
#include <sys/vfs.h>

enum {
    MAX_LINKS = 40
};

static enum traced_place place_of(const char *path, const char *origin)
{
    return !origin || !path_is_within(path, origin)   ? TRACED_ON_HOST
           : repository_prefix(path + strlen(origin)) ? TRACED_IN_GIT_DATA
                                                      : TRACED_IN_PROJECT;
}

static int is_in_workspace(const char *path)
{
    AUTO_STRINGS struct strings mounts = {0};
    struct statfs status;
    if (statfs(path, &status) < 0 || status.f_type != FUSE_SUPER_MAGIC)
        return 0;
    TRY(mount_table_list(&mounts));
    ARRAY_EACH (mount, &mounts)
        if (path_is_within(path, *mount))
            return 1;
    return 0;
}

/* `out` is resolved so far, and "" for the root. */
static int resolve_from(const char *path, const char *origin, int links, struct buf *out)
{
    while (*(path += strspn(path, "/"))) {
        const char *name = path;
        size_t length = strcspn(name, "/");
        path += length;
        if (length == 2 && strncmp(name, "..", 2) == 0)
            absolute_path_drop_name(out);
        if (length <= 2 && strspn(name, ".") == length)
            continue;
        TRY(buf_printf(out, "/%.*s", (int)length, name));
        AUTO_BUF struct buf target = {0};
        TRY(buf_reserve(&target, PATH_MAX));
        ssize_t size = readlink(out->data, target.data, PATH_MAX);
        if (size <= 0)
            continue;
        if (place_of(out->data, origin) == TRACED_IN_PROJECT)
            return buf_printf(out, "%s", path) ?: TRACED_IN_PROJECT;
        absolute_path_drop_name(out);
        int in_workspace = TRY(is_in_workspace(out->data));
        if (in_workspace || links == MAX_LINKS)
            return TRACED_NOWHERE;
        buf_resize(&target, (size_t)size);
        if (*target.data == '/')
            buf_resize(out, 0);
        return buf_printf(&target, "%s", path) ?: resolve_from(target.data, origin, links + 1, out);
    }
    TRY(out->length ? 0 : buf_add(out, "/", 1));
    enum traced_place place = place_of(out->data, origin);
    bool in_workspace = place == TRACED_ON_HOST && TRY(is_in_workspace(out->data));
    return in_workspace ? TRACED_NOWHERE : (int)place;
}

int trace_path(const char *path, const char *origin, struct buf *out)
{
    return resolve_from(path, origin, 0, out);
}

#include "snapd/history/layout.h"

#include "fs/base/io.h"
#include "snapd/history/refs.h"

/* An area within the project, or on another's path, is left out: the project is never hidden. */
static int place_area(struct layout *layout, enum area area, const char *path)
{
    AUTO_BUF struct buf tidy = {0}, target = {0};
    TRY(path_normalise(path, &tidy));
    TRY(buf_printf(&target, "/%s", tidy.data));
    for (const struct layout_area *other = layout->areas; other < layout->areas + layout->count;
         other++)
        if (other->area == AREA_PROJECT ? path_is_within(target.data, other->target.data)
                                        : buf_equal(&target, &other->target))
            return 0;
    size_t at = layout->count++;
    for (; at > 0 && layout->areas[at - 1].target.length > target.length; at--)
        layout->areas[at] = layout->areas[at - 1];
    layout->areas[at] = (struct layout_area){area, target};
    target = (struct buf){0};
    return 0;
}

int layout_plan(const char *origin, const char *home, struct layout *out)
{
    TRY(place_area(out, AREA_PROJECT, origin));
    TRY(place_area(out, AREA_TMP, "/tmp"));
    return place_area(out, AREA_HOME, home);
}

void layout_release(struct layout *layout)
{
    while (layout->count)
        buf_free(&layout->areas[--layout->count].target);
}

static bool find_mount_point(const struct layout *layout, size_t index, struct tree_path *out)
{
    const char *target = layout->areas[index].target.data;
    while (index-- > 0) {
        const struct layout_area *outer = &layout->areas[index];
        if (path_is_within(target, outer->target.data)) {
            *out = (struct tree_path){outer->area, target + outer->target.length + 1};
            return true;
        }
    }
    return false;
}

bool layout_is_ready(const struct layout *layout, const struct tree *tree)
{
    for (size_t i = 0; i < layout->count; i++) {
        struct tree_path point;
        struct inode inode;
        if (find_mount_point(layout, i, &point) &&
            (path_lookup(tree, point, &inode) < 0 || !S_ISDIR(inode.mode)))
            return false;
    }
    return true;
}

int layout_prepare(const struct layout *layout, struct tree *tree, struct error *error)
{
    for (size_t i = 0; i < layout->count; i++) {
        struct tree_path point;
        struct inode inode;
        int r =
            find_mount_point(layout, i, &point) ? path_make_directories(tree, point, &inode) : 0;
        if (r < 0) {
            error_format(error, r, "cannot make the mount point %s%s", user_path_prefix(point.area),
                         point.path);
            error_hint(error, "restore that path from the workspace's base");
            return r;
        }
    }
    return 0;
}

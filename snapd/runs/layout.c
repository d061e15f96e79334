#include "snapd/runs/layout.h"

#include "fs/base/directory.h"
#include "fs/tree/generated.h"
#include "snapd/core/paths.h"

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

int layout_plan_image(const char *project, const char *home, struct layout *out)
{
    static const struct layout_mount own[] = {{"/proc", true}, {"/sys", true}, {"/dev", true}};
    TRY(place_area(out, AREA_ROOT, "/"));
    TRY(layout_plan(project, home, out));
    return ARRAY_APPEND(&out->mounts, own, COUNT_OF(own));
}

int layout_alias(struct layout *layout, const char *path)
{
    return place_area(layout, AREA_PROJECT, path);
}

void layout_release(struct layout *layout)
{
    ARRAY_FREE(&layout->mounts);
    strings_free(&layout->scratch);
    strings_free(&layout->private_paths);
    while (layout->count)
        buf_free(&layout->areas[--layout->count].target);
}

typedef int point_visitor(void *context, struct tree_path point, bool directory);

static int visit_point(const struct layout *layout, struct layout_mount mount, point_visitor *visit,
                       void *context)
{
    for (size_t i = layout->count; i-- > 0;) {
        const struct buf *outer = &layout->areas[i].target;
        if (path_is_within(mount.target, outer->data) && mount.target[outer->length])
            return visit(context,
                         (struct tree_path){layout->areas[i].area,
                                            mount.target + outer->length + (outer->length > 1)},
                         mount.directory);
    }
    return 0;
}

static int each_mount_point(const struct layout *layout, point_visitor *visit, void *context)
{
    for (size_t i = 0; i < layout->count; i++)
        TRY(visit_point(layout, (struct layout_mount){layout->areas[i].target.data, true}, visit,
                        context));
    ARRAY_EACH (mount, &layout->mounts)
        TRY(visit_point(layout, *mount, visit, context));
    return 0;
}

static int check_point(void *tree, struct tree_path point, bool directory)
{
    struct inode inode;
    TRY(path_lookup(tree, point, &inode));
    return directory ? S_ISDIR(inode.mode) ? 0 : -ENOTDIR : S_ISREG(inode.mode) ? 0 : -EEXIST;
}

bool layout_is_ready(const struct layout *layout, const struct tree *tree)
{
    return each_mount_point(layout, check_point, (void *)tree) == 0;
}

bool layout_has_room(const struct layout *layout, const struct tree *tree,
                     struct layout_mount mount)
{
    int r = visit_point(layout, mount, check_point, (void *)tree);
    return r == 0 || r == -ENOENT;
}

static int make_point(struct tree *tree, struct tree_path point, mode_t mode)
{
    int r = check_point(tree, point, S_ISDIR(mode));
    return r != -ENOENT
               ? r
               : generated_create(tree, &(struct generated_file){GENERATED_ONCE, point, mode, ""});
}

struct preparation {
    struct tree *tree;
    struct error *error;
};

static int prepare_point(void *context, struct tree_path point, bool directory)
{
    const struct preparation *preparation = context;
    int r = make_point(preparation->tree, point, directory ? S_IFDIR | 0755 : S_IFREG | 0644);
    if (r < 0) {
        error_format(preparation->error, r, "cannot create the mount point %s%s",
                     user_path_prefix(point.area), point.path);
        error_hint(preparation->error, "a symlink or a file is at that path or above it: name the "
                                       "real path, or undo the run that put it there");
        preparation->error->detail = "mount_point";
    }
    return r;
}

/* Like /tmp, a new scratch directory is for every user of an image. */
static int prepare_scratch(void *tree, struct tree_path point, bool directory)
{
    return check_point(tree, point, directory) == -ENOENT
               ? make_point(tree, point, S_IFDIR | S_ISVTX | ACCESSPERMS)
               : 0;
}

int layout_prepare(const struct layout *layout, struct tree *tree, struct error *error)
{
    ARRAY_EACH (path, &layout->scratch)
        TRY(visit_point(layout, (struct layout_mount){*path, true}, prepare_scratch, tree));
    return each_mount_point(layout, prepare_point, &(struct preparation){tree, error});
}

struct pinning {
    struct mount *mount;
    uint64_t owner;
};

static int pin_point(void *context, struct tree_path point, bool directory)
{
    (void)directory;
    const struct pinning *pinning = context;
    return mount_pin(pinning->mount, pinning->owner, point);
}

/* From the top down, so that no directory on the way moves once the next has been found. */
static int pin_way_to(const struct layout *layout, const char *path, struct pinning pinning)
{
    for (const char *end = path; *end;) {
        AUTO_BUF struct buf way = {0};
        end = strchrnul(end + 1, '/');
        TRY(buf_printf(&way, "%.*s", (int)(end - path), path));
        TRY(visit_point(layout, (struct layout_mount){way.data, true}, pin_point, &pinning));
    }
    return 0;
}

int layout_pin(const struct layout *layout, struct mount *mount, uint64_t owner,
               struct error *error)
{
    ARRAY_EACH (path, &layout->private_paths) {
        int r = pin_way_to(layout, *path, (struct pinning){mount, owner});
        if (r < 0)
            return WITH_DETAIL(error, "mount_point",
                               FAIL_ERRNO(error, r, "cannot create the mount point %s", *path));
    }
    return 0;
}

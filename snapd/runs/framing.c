/*
 * A plan starts with an empty root, and binds each area into it. Here the mount takes the place of
 * that root and of those binds. An area that lies below another mount, such as /usr, keeps its
 * bind.
 */
#include "snapd/runs/framing.h"

#include "fs/base/directory.h"

struct plan_step {
    enum mount_plan_step kind;
    const char *path, *argument;
};

struct framer {
    const struct mount *mount;
    const struct area_paths *paths;
    const struct view *view;
    ARRAY(const char *) mounted;
    struct frame_entries entries;
    struct buf steps;
};

static void framer_release(struct framer *framer)
{
    ARRAY_FREE(&framer->mounted);
    ARRAY_FREE(&framer->entries);
    buf_free(&framer->steps);
}

struct area_paths framing_paths(const struct layout *layout, const char *project)
{
    struct area_paths paths = {0};
    size_t projects = 0;
    for (size_t i = 0; i < layout->count; i++)
        projects += layout->areas[i].area == AREA_PROJECT;
    for (size_t i = 0; i < layout->count; i++) {
        struct area_path each = {layout->areas[i].area, layout->areas[i].target.data};
        if (each.area != AREA_ROOT && strcmp(each.path, "/") == 0)
            return (struct area_paths){0};
        if (each.area != AREA_PROJECT || projects == 1 || strcmp(each.path, project) == 0)
            paths.items[paths.count++] = each;
    }
    return paths;
}

static int keep(struct framer *framer, struct plan_step step)
{
    return buf_add(&framer->steps, &(char){(char)step.kind}, 1)
               ?: buf_add_string(&framer->steps, step.path)
               ?: buf_add_string(&framer->steps, step.argument);
}

static bool is_below_a_mount(const struct framer *framer, const char *path)
{
    ARRAY_EACH (mounted, &framer->mounted)
        if (path_is_within(path, *mounted))
            return true;
    return false;
}

/* The innermost area that holds a path, or NULL. */
static const struct area_path *area_at(const struct framer *framer, const char *path)
{
    for (size_t i = framer->paths->count; i-- > 0;)
        if (path_is_within(path, framer->paths->items[i].path))
            return &framer->paths->items[i];
    return NULL;
}

static mode_t mode_of_point(const struct framer *framer, const char *path)
{
    ARRAY_EACH (host_mount, framer->view->host_mounts)
        if (strcmp(host_mount->path, path) == 0)
            return host_mount->directory ? FRAME_DIRECTORY : S_IFREG | 0444;
    return FRAME_DIRECTORY;
}

/* The mode of what a step makes, or 0 for a step that mounts. */
static mode_t mode_made_by(enum mount_plan_step kind)
{
    return kind == MOUNT_PLAN_FILE        ? S_IFREG | 0444
           : kind == MOUNT_PLAN_SCRIPT    ? S_IFREG | 0555
           : kind == MOUNT_PLAN_SYMLINK   ? S_IFLNK | 0777
           : kind == MOUNT_PLAN_DIRECTORY ? FRAME_DIRECTORY
                                          : 0;
}

static int reframe_root(struct framer *framer, struct plan_step step)
{
    AUTO_BUF struct buf frame = {0};
    if (step.kind == MOUNT_PLAN_TMPFS)
        return mount_area_path(framer->mount, AREA_FRAME, &frame)
                   ?: keep(framer, (struct plan_step){MOUNT_PLAN_BIND, "/", frame.data});
    return step.kind == MOUNT_PLAN_SEAL ? 0 : keep(framer, step);
}

static int reframe(struct framer *framer, struct plan_step step)
{
    if (strcmp(step.path, "/") == 0)
        return reframe_root(framer, step);
    if (is_below_a_mount(framer, step.path))
        return keep(framer, step);
    const struct area_path *area = area_at(framer, step.path);
    if (area && step.kind == MOUNT_PLAN_BIND && strcmp(area->path, step.path) == 0)
        return 0;
    struct frame_entry entry = {mode_made_by(step.kind), step.path, step.argument};
    if (entry.mode)
        return area ? keep(framer, step) : ARRAY_PUSH(&framer->entries, entry);
    entry = (struct frame_entry){mode_of_point(framer, step.path), step.path, ""};
    TRY(area ? 0 : ARRAY_PUSH(&framer->entries, entry));
    return ARRAY_PUSH(&framer->mounted, step.path) ?: keep(framer, step);
}

static struct plan_step read_step(const char **at)
{
    struct plan_step step = {**at, *at + 1, *at + 1 + strlen(*at + 1) + 1};
    *at = step.argument + strlen(step.argument) + 1;
    return step;
}

static int reframe_all(struct framer *framer, const struct buf *steps)
{
    for (const char *at = steps->data; at < steps->data + steps->length;)
        TRY(reframe(framer, read_step(&at)));
    return 0;
}

size_t framing_count_binds(const struct mount *mount, const struct buf *mount_plan)
{
    size_t count = 0;
    for (const char *at = mount_plan->data; at < mount_plan->data + mount_plan->length;) {
        struct plan_step step = read_step(&at);
        count += step.kind == MOUNT_PLAN_BIND && path_is_within(step.argument, mount_path(mount));
    }
    return count;
}

int framing_apply(struct mount *mount, const struct area_paths *paths, const struct view *view,
                  bool has_company, struct buf *mount_plan)
{
    AUTO(framer_release) struct framer framer = {.mount = mount, .paths = paths, .view = view};
    int r =
        reframe_all(&framer, mount_plan) ?: mount_fill_frame(mount, &framer.entries, has_company);
    if (r < 0)
        return r == -EEXIST ? 0 : r;
    buf_free(mount_plan);
    *mount_plan = framer.steps;
    framer.steps = (struct buf){0};
    return 0;
}

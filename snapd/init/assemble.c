/*
 * Puts a sandbox's mounts together, for bubblewrap to make the root in one step. Bubblewrap reads
 * the whole table of mounts for each one that it makes itself, which was most of a run's start.
 *
 * This happens in a mount namespace of the launcher's own, where all of the host is read-only. A
 * run of the workspace can meanwhile turn a mount point into a symlink, or rename it, which takes
 * the mount along. So mounts are made on descriptors, and each path is resolved from the mount that
 * it lies in: what covers the store lands on the store, wherever that has gone.
 */
#include "fs/base/directory.h"
#include "fs/base/io.h"
#include "snapd/init/init.h"
#include "snapd/init/protocol/mount_plan.h"

#include <fcntl.h>
#include <linux/openat2.h>
#include <sched.h>
#include <stdio.h>
#include <string.h>
#include <sys/mount.h>
#include <sys/stat.h>

#define SYS_ATTRIBUTES (MOUNT_ATTR_RDONLY | MOUNT_ATTR_NODEV | MOUNT_ATTR_NOEXEC)

enum {
    RESOLVE_TRIES = 64
};

/* A mount that has been made. */
struct anchor {
    const char *path;
    int fd;
    bool shared; /* runs can write to it, so none of its symlinks is followed */
    bool fixed;  /* no mount point may be made in it */
};

DEFINE_ARRAY(anchors, struct anchor);

/* Where a path is resolved from, and how. */
struct base {
    int fd;
    uint64_t resolve;
    bool fixed;
};

static void anchors_free(struct anchors *anchors)
{
    ARRAY_EACH (anchor, anchors)
        close_fd(&anchor->fd);
    ARRAY_FREE(anchors);
}

static int or_errno(long result)
{
    return result < 0 ? last_error() : (int)result;
}

/* The kernel returns EAGAIN if anything anywhere was renamed or mounted during a "..". */
static int open_from(struct base base, const char *path)
{
    int fd = -EAGAIN;
    for (int i = 0; i < RESOLVE_TRIES && fd == -EAGAIN; i++)
        fd = open_resolving(base.fd, path, O_PATH, base.resolve | RESOLVE_NO_MAGICLINKS);
    return fd;
}

static int open_or_make(struct base base, const char *path, bool directory)
{
    int fd = open_from(base, path);
    if (fd != -ENOENT || !*path || base.fixed)
        return fd;
    const char *slash = strrchr(path, '/'), *name = slash ? slash + 1 : path;
    AUTO_FREE char *above = strndup(path, slash ? (size_t)(slash - path) : 0);
    AUTO_CLOSE int parent = above ? open_or_make(base, above, true) : -ENOMEM;
    TRY(parent);
    int r = or_errno(directory ? mkdirat(parent, name, 0755)
                               : mknodat(parent, name, S_IFREG | 0444, 0));
    return r < 0 && r != -EEXIST ? r : open_from(base, path);
}

static const struct anchor *anchor_of(const struct anchors *anchors, const char *path)
{
    const struct anchor *anchor = ARRAY_LAST(anchors);
    while (anchor > anchors->items && !path_is_within(path, anchor->path))
        anchor--;
    return anchor;
}

/* Only a symlink of the host's can lead out of a mount. It is followed as a run would follow it. */
static int open_point(const struct anchors *anchors, const char *path, bool directory)
{
    const struct anchor *anchor = anchor_of(anchors, path);
    const char *rest = path + strlen(anchor->path);
    struct base inner = {anchor->fd, RESOLVE_BENEATH | (anchor->shared ? RESOLVE_NO_SYMLINKS : 0),
                         anchor->fixed};
    int fd = open_or_make(inner, rest + strspn(rest, "/"), directory);
    const struct anchor *root = anchor_of(anchors, "/");
    return fd == -EXDEV ? open_or_make((struct base){root->fd, RESOLVE_IN_ROOT, root->fixed}, path,
                                       directory)
                        : fd;
}

static int add_anchor(struct anchors *anchors, const char *path, int *fd, bool shared)
{
    TRY(ARRAY_RESERVE(anchors, 1));
    return ARRAY_PUSH(anchors, (struct anchor){path, steal_fd(fd), .shared = shared});
}

/* Takes the descriptor of a directory's mount. */
static int attach(struct anchors *anchors, const char *path, int *mount, bool shared)
{
    struct stat status;
    TRY(or_errno(fstat(*mount, &status)));
    AUTO_CLOSE int point = open_point(anchors, path, S_ISDIR(status.st_mode));
    TRY(point);
    TRY(or_errno(
        move_mount(*mount, "", point, "", MOVE_MOUNT_F_EMPTY_PATH | MOVE_MOUNT_T_EMPTY_PATH)));
    return S_ISDIR(status.st_mode) ? add_anchor(anchors, path, mount, shared) : 0;
}

/* Were it not private, what the host mounts below it later would arrive writable. */
static int restrict_mount(int mount, unsigned flags, uint64_t attributes)
{
    struct mount_attr wanted = {.attr_set = attributes, .propagation = MS_PRIVATE};
    return or_errno(mount_setattr(mount, "", AT_EMPTY_PATH | flags, &wanted, sizeof(wanted)));
}

/* The way to an area may lead through another, where a restore can put a symlink. */
static int clone_tree(const char *source, bool is_shared)
{
    const unsigned flags = OPEN_TREE_CLONE | OPEN_TREE_CLOEXEC | AT_RECURSIVE;
    if (!is_shared || *source != '/')
        return or_errno(open_tree(AT_FDCWD, source, flags));
    AUTO_CLOSE int fd = open_from((struct base){AT_FDCWD, .resolve = RESOLVE_NO_SYMLINKS}, source);
    return fd < 0 ? fd : or_errno(open_tree(fd, "", flags | AT_EMPTY_PATH));
}

static int bind_path(struct anchors *anchors, const char *path, const char *source,
                     uint64_t attributes)
{
    bool is_shared = attributes == MOUNT_ATTR_NODEV;
    AUTO_CLOSE int mount = clone_tree(source, is_shared);
    TRY(mount);
    /* Of what runs share, only the mount of an image with several users lacks nosuid. */
    TRY(restrict_mount(mount, AT_RECURSIVE, attributes | (is_shared ? 0 : MOUNT_ATTR_NOSUID)));
    return attach(anchors, path, &mount, !(attributes & MOUNT_ATTR_RDONLY));
}

/* `options` holds names and values in turn, up to a NULL. */
static int mount_new(struct anchors *anchors, const char *path, const char *type,
                     const char *const *options, unsigned attributes)
{
    AUTO_CLOSE int context = or_errno(fsopen(type, FSOPEN_CLOEXEC));
    TRY(context);
    TRY(or_errno(fsconfig(context, FSCONFIG_SET_STRING, "source", type, 0)));
    for (; *options; options += 2)
        TRY(or_errno(fsconfig(context, FSCONFIG_SET_STRING, options[0], options[1], 0)));
    TRY(or_errno(fsconfig(context, FSCONFIG_CMD_CREATE, NULL, NULL, 0)));
    AUTO_CLOSE int mount =
        or_errno(fsmount(context, FSMOUNT_CLOEXEC, attributes | MOUNT_ATTR_NOSUID));
    return mount < 0 ? mount : attach(anchors, path, &mount, false);
}

static int make_file(const struct anchors *anchors, const char *path, const char *content,
                     enum mount_plan_step step)
{
    const char *name = strrchr(path, '/') + 1;
    AUTO_FREE char *above = strndup(path, (size_t)(name - 1 - path));
    AUTO_CLOSE int parent = above ? open_point(anchors, *above ? above : "/", true) : -ENOMEM;
    TRY(parent);
    if (step == MOUNT_PLAN_DIRECTORY)
        return or_errno(mkdirat(parent, name, 0755));
    if (step == MOUNT_PLAN_SYMLINK)
        return or_errno(symlinkat(content, parent, name));
    AUTO_CLOSE int fd = or_errno(openat(parent, name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC,
                                        step == MOUNT_PLAN_SCRIPT ? 0755 : 0644));
    return fd < 0 ? fd : write_all(fd, content, strlen(content));
}

static int mount_tmpfs(struct anchors *anchors, const char *path, const char *argument)
{
    char mode[8] = "0755", uid[16], gid[16];
    bool has_owner = sscanf(argument, "%7s %15s %15s", mode, uid, gid) == 3;
    const char *options[] = {"mode", mode, has_owner ? "uid" : NULL, uid, "gid", gid, NULL};
    return mount_new(anchors, path, "tmpfs", options, MOUNT_ATTR_NODEV);
}

/* A part that this kernel or container lacks is left out. */
static int bind_sys_parts(struct anchors *anchors, const char *path, const char *parts)
{
    TRY(mount_tmpfs(anchors, path, ""));
    size_t top = anchors->count - 1;
    for (size_t length; *parts; parts += length + strspn(parts + length, " ")) {
        AUTO_BUF struct buf part = {0};
        length = strcspn(parts, " ");
        TRY(buf_printf(&part, "%s/%.*s", path, (int)length, parts));
        TRY(ok_if_missing(bind_path(anchors, part.data, part.data, SYS_ATTRIBUTES)));
        while (anchors->count > top + 1) /* its path is about to be freed */
            close_fd(&anchors->items[--anchors->count].fd);
    }
    return restrict_mount(anchors->items[top].fd, 0, MOUNT_ATTR_RDONLY);
}

/* The kernel refuses a new one for the host's network, or where the host's own is partly masked. */
static int mount_sys(struct anchors *anchors, const char *path, const char *parts)
{
    int r = mount_new(anchors, path, "sysfs", (const char *[]){NULL}, SYS_ATTRIBUTES);
    return r == -EPERM ? bind_sys_parts(anchors, path, parts) : r;
}

static int take_step(struct anchors *anchors, enum mount_plan_step step, const char *path,
                     const char *argument)
{
    switch (step) {
    case MOUNT_PLAN_TMPFS:
        return mount_tmpfs(anchors, path, argument);
    case MOUNT_PLAN_SYS_PARTS:
        return bind_sys_parts(anchors, path, argument);
    case MOUNT_PLAN_SYS:
        return mount_sys(anchors, path, argument);
    case MOUNT_PLAN_TERMINALS:
        return mount_new(anchors, path, "devpts",
                         (const char *[]){"ptmxmode", "0666", "mode", "0620", NULL},
                         MOUNT_ATTR_NOEXEC);
    case MOUNT_PLAN_BIND:
        return bind_path(anchors, path, argument, MOUNT_ATTR_NODEV);
    case MOUNT_PLAN_BIND_READ_ONLY:
        return bind_path(anchors, path, argument, MOUNT_ATTR_NODEV | MOUNT_ATTR_RDONLY);
    case MOUNT_PLAN_BIND_DEVICE:
        return bind_path(anchors, path, argument, 0);
    case MOUNT_PLAN_SYMLINK:
    case MOUNT_PLAN_FILE:
    case MOUNT_PLAN_SCRIPT:
    case MOUNT_PLAN_DIRECTORY:
        return make_file(anchors, path, argument, step);
    case MOUNT_PLAN_SEAL:
        return restrict_mount(anchor_of(anchors, path)->fd, 0, MOUNT_ATTR_RDONLY);
    }
    return -EINVAL;
}

typedef int step_taker(struct anchors *anchors, enum mount_plan_step step, const char *path,
                       const char *argument);

static int follow(int mount_plan, const char *top, step_taker *take)
{
    AUTO_BUF struct buf steps = {0};
    TRY(print_failure(read_rest(mount_plan, &steps), "read what the sandbox is to hold"));
    AUTO_CLOSE int root = or_errno(open(top, O_PATH | O_DIRECTORY | O_CLOEXEC));
    AUTO(anchors_free) struct anchors anchors = {0};
    TRY(print_failure(root < 0 ? root : add_anchor(&anchors, "/", &root, false),
                      "open the sandbox's root"));
    for (const char *at = steps.data; at < steps.data + steps.length;) {
        const char *path = at + 1, *argument = path + strlen(path) + 1;
        int r = take(&anchors, *at, path, argument);
        if (r < 0) {
            dprintf(STDERR_FILENO, "cannot set up %s: %s\n", path, error_text(r));
            return r;
        }
        at = argument + strlen(argument) + 1;
    }
    return 0;
}

/* By the time that a standby is built, the workspace's mount may show another workspace. */
static int take_step_ahead(struct anchors *anchors, enum mount_plan_step step, const char *path,
                           const char *argument)
{
    size_t first_new = anchors->count;
    TRY(take_step(anchors, step, path, argument));
    if (step == MOUNT_PLAN_BIND && *argument == '/' && anchors->count > first_new)
        anchors->items[first_new].fixed = true;
    return 0;
}

int assemble(int mount_plan, bool stands_by)
{
    TRY(print_failure(or_errno(unshare(CLONE_NEWNS)), "create a mount namespace"));
    return follow(mount_plan, ASSEMBLED_ROOT, stands_by ? take_step_ahead : take_step);
}

static int check_step(struct anchors *anchors, enum mount_plan_step step, const char *path,
                      const char *argument)
{
    (void)argument;
    struct statx status;
    if (step == MOUNT_PLAN_SYMLINK || step == MOUNT_PLAN_FILE || step == MOUNT_PLAN_SCRIPT ||
        step == MOUNT_PLAN_DIRECTORY)
        return 0;
    TRY(or_errno(statx(anchor_of(anchors, "/")->fd, path, AT_STATX_DONT_SYNC, 0, &status)));
    return status.stx_attributes & STATX_ATTR_MOUNT_ROOT ? 0 : -ESTALE;
}

int assembly_check(int mount_plan)
{
    return follow(mount_plan, "/", check_step);
}

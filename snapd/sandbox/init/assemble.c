/*
 * Puts a sandbox's mounts together, for bubblewrap to make the root in one step. Bubblewrap reads
 * the whole table of mounts for each one that it makes itself, which was most of a run's start.
 *
 * This happens in a mount namespace of the launcher's own, where all of the host is read-only. A
 * run of the workspace can turn any part of a path into a symlink meanwhile, so paths are resolved
 * within the new root, and mounts are made on descriptors.
 */
#include "fs/base/io.h"
#include "snapd/sandbox/blueprint.h"
#include "snapd/sandbox/init/init.h"

#include <fcntl.h>
#include <linux/openat2.h>
#include <sched.h>
#include <stdio.h>
#include <string.h>
#include <sys/mount.h>
#include <sys/stat.h>
#include <sys/syscall.h>

enum {
    RESOLVE_TRIES = 64
};

static int or_errno(long result)
{
    return result < 0 ? last_error() : (int)result;
}

/* The kernel asks for another try if anything on the machine was renamed or mounted during a "..".
 */
static int open_within(int root, const char *path)
{
    struct open_how how = {.flags = O_PATH | O_CLOEXEC,
                           .resolve = RESOLVE_IN_ROOT | RESOLVE_NO_MAGICLINKS};
    int fd = -EAGAIN;
    for (int i = 0; i < RESOLVE_TRIES && fd == -EAGAIN; i++)
        fd = or_errno(syscall(SYS_openat2, root, *path ? path : "/", &how, sizeof(how)));
    return fd;
}

static int open_or_make(int root, const char *path, bool directory);

static int open_parent(int root, const char *path, const char **name)
{
    *name = strrchr(path, '/') + 1;
    AUTO_FREE char *above = strndup(path, (size_t)(*name - 1 - path));
    return above ? open_or_make(root, above, true) : -ENOMEM;
}

static int open_or_make(int root, const char *path, bool directory)
{
    int fd = open_within(root, path);
    if (fd != -ENOENT || !*path)
        return fd;
    const char *name;
    AUTO_CLOSE int parent = open_parent(root, path, &name);
    TRY(parent);
    int r = or_errno(directory ? mkdirat(parent, name, 0755)
                               : mknodat(parent, name, S_IFREG | 0444, 0));
    return r < 0 && r != -EEXIST ? r : open_within(root, path);
}

/* A mount on the root becomes the root. */
static int attach(int *root, const char *path, int mount)
{
    struct stat status;
    TRY(or_errno(fstat(mount, &status)));
    AUTO_CLOSE int point = open_or_make(*root, path, S_ISDIR(status.st_mode));
    TRY(point);
    TRY(or_errno(
        move_mount(mount, "", point, "", MOVE_MOUNT_F_EMPTY_PATH | MOVE_MOUNT_T_EMPTY_PATH)));
    return strcmp(path, "/") == 0 ? or_errno(dup3(mount, *root, O_CLOEXEC)) : 0;
}

/* Were it not private, what the host mounts below it later would arrive writable. */
static int restrict_mount(int mount, unsigned flags, uint64_t attributes)
{
    struct mount_attr wanted = {.attr_set = attributes, .propagation = MS_PRIVATE};
    return or_errno(mount_setattr(mount, "", AT_EMPTY_PATH | flags, &wanted, sizeof(wanted)));
}

static int bind_path(int *root, const char *path, const char *source, uint64_t attributes)
{
    AUTO_CLOSE int mount =
        or_errno(open_tree(AT_FDCWD, source, OPEN_TREE_CLONE | OPEN_TREE_CLOEXEC | AT_RECURSIVE));
    TRY(mount);
    TRY(restrict_mount(mount, AT_RECURSIVE, attributes | MOUNT_ATTR_NOSUID));
    return attach(root, path, mount);
}

/* `options` holds names and values in turn, up to a NULL. */
static int mount_new(int *root, const char *path, const char *type, const char *const *options,
                     unsigned attributes)
{
    AUTO_CLOSE int context = or_errno(fsopen(type, FSOPEN_CLOEXEC));
    TRY(context);
    TRY(or_errno(fsconfig(context, FSCONFIG_SET_STRING, "source", type, 0)));
    for (; *options; options += 2)
        TRY(or_errno(fsconfig(context, FSCONFIG_SET_STRING, options[0], options[1], 0)));
    TRY(or_errno(fsconfig(context, FSCONFIG_CMD_CREATE, NULL, NULL, 0)));
    AUTO_CLOSE int mount =
        or_errno(fsmount(context, FSMOUNT_CLOEXEC, attributes | MOUNT_ATTR_NOSUID));
    return mount < 0 ? mount : attach(root, path, mount);
}

static int make_file(int root, const char *path, const char *content, bool is_link)
{
    const char *name;
    AUTO_CLOSE int parent = open_parent(root, path, &name);
    TRY(parent);
    if (is_link)
        return or_errno(symlinkat(content, parent, name));
    AUTO_CLOSE int fd =
        or_errno(openat(parent, name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0644));
    return fd < 0 ? fd : write_all(fd, content, strlen(content));
}

static int seal(int root, const char *path)
{
    AUTO_CLOSE int mount = open_within(root, path);
    return mount < 0 ? mount : restrict_mount(mount, 0, MOUNT_ATTR_RDONLY);
}

static int take_step(int *root, enum blueprint_step step, const char *path, const char *argument)
{
    switch (step) {
    case BLUEPRINT_TMPFS:
        return mount_new(root, path, "tmpfs", (const char *[]){"mode", "0755", NULL},
                         MOUNT_ATTR_NODEV);
    case BLUEPRINT_TERMINALS:
        return mount_new(root, path, "devpts",
                         (const char *[]){"ptmxmode", "0666", "mode", "0620", NULL},
                         MOUNT_ATTR_NOEXEC);
    case BLUEPRINT_BIND:
        return bind_path(root, path, argument, MOUNT_ATTR_NODEV);
    case BLUEPRINT_BIND_READ_ONLY:
        return bind_path(root, path, argument, MOUNT_ATTR_NODEV | MOUNT_ATTR_RDONLY);
    case BLUEPRINT_BIND_DEVICE:
        return bind_path(root, path, argument, 0);
    case BLUEPRINT_SYMLINK:
    case BLUEPRINT_FILE:
        return make_file(*root, path, argument, step == BLUEPRINT_SYMLINK);
    case BLUEPRINT_SEAL:
        return seal(*root, path);
    }
    return -EINVAL;
}

typedef int step_taker(int *root, enum blueprint_step step, const char *path, const char *argument);

static int follow(int blueprint, const char *top, step_taker *take)
{
    AUTO_BUF struct buf steps = {0};
    TRY(complain(read_rest(blueprint, &steps), "read what the sandbox is to hold"));
    AUTO_CLOSE int root = or_errno(open(top, O_PATH | O_DIRECTORY | O_CLOEXEC));
    TRY(complain(root, "open the sandbox's root"));
    for (const char *at = steps.data; at < steps.data + steps.length;) {
        const char *path = at + 1, *argument = path + strlen(path) + 1;
        int r = take(&root, *at, path, argument);
        if (r < 0) {
            dprintf(STDERR_FILENO, "cannot set up %s: %s\n", path, error_text(r));
            return r;
        }
        at = argument + strlen(argument) + 1;
    }
    return 0;
}

int assemble(int blueprint)
{
    TRY(complain(or_errno(unshare(CLONE_NEWNS)), "make a mount namespace"));
    return follow(blueprint, ASSEMBLED_ROOT, take_step);
}

/* NOLINTNEXTLINE(readability-non-const-parameter): it is a step_taker. */
static int check_step(int *root, enum blueprint_step step, const char *path, const char *argument)
{
    (void)argument;
    struct statx status;
    if (step == BLUEPRINT_SYMLINK || step == BLUEPRINT_FILE)
        return 0;
    TRY(or_errno(statx(*root, path, AT_STATX_DONT_SYNC, 0, &status)));
    return status.stx_attributes & STATX_ATTR_MOUNT_ROOT ? 0 : -ESTALE;
}

int assembly_check(int blueprint)
{
    return follow(blueprint, "/", check_step);
}

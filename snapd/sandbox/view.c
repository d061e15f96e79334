#include "snapd/sandbox/view.h"

#include "fs/base/absolute_path.h"
#include "fs/base/directory.h"
#include "fs/base/io.h"
#include "fs/base/phrase.h"
#include "snapd/init/protocol/identity.h"
#include "snapd/init/protocol/trapped_calls.h"
#include "snapd/sandbox/etc_copy.h"

#include <fcntl.h>
#include <limits.h>
#include <string.h>

const char *const generated_paths[GENERATED_FILES] = {
    "/etc/passwd", "/etc/group", "/etc/hosts", "/etc/nsswitch.conf", "/etc/chromium.d/snapfs"};

#define SYS_PROCESSORS "devices/system kernel/mm/transparent_hugepage kernel/mm/hugepages"
#define SYS_HARDWARE \
    "block bus class dev devices module kernel/mm/transparent_hugepage kernel/mm/hugepages"

/* Files for /etc are made here, and mounted from here. The terminals then cover them. */
#define STAGE "/dev/pts"

#define ADD(options, ...) add_all(options, (const char *const[]){__VA_ARGS__, NULL})

enum tmpfs_owner {
    OWNER_ROOT,
    OWNER_RUNS_USER
};

static int add_all(struct buf *options, const char *const *words)
{
    for (; *words; words++)
        TRY(buf_add_string(options, *words));
    return 0;
}

static int add_numbered(struct buf *options, const char *name, unsigned number)
{
    return ADD(options, name) ?: buf_printf(options, "%u", number) ?: buf_add(options, "", 1);
}

static int add_step(struct buf *steps, enum mount_plan_step step, const char *path,
                    const char *argument)
{
    return buf_add(steps, &(char){(char)step}, 1) ?: ADD(steps, path, argument);
}

/* With one user, everything is that user's. */
static int add_tmpfs_of(const struct view *view, enum tmpfs_owner owner, const char *path,
                        const char *mode, struct buf *steps)
{
    const struct run_users *users = view->users;
    if (!users)
        return add_step(steps, MOUNT_PLAN_TMPFS, path, mode);
    uint32_t uid = id_map_outer(users->uids, owner == OWNER_ROOT ? 0 : users->uid),
             gid = id_map_outer(users->gids, owner == OWNER_ROOT ? 0 : users->gid);
    return add_step(steps, MOUNT_PLAN_TMPFS, path, phrase("%s %u %u", mode, uid, gid).text);
}

int view_files_add(struct view_files *files, enum mount_plan_step kind, const char *path,
                   const char *content)
{
    AUTO_FREE char *own_path = strdup(path), *own_content = strdup(content);
    TRY(own_path && own_content ? ARRAY_RESERVE(files, 1) : -ENOMEM);
    return ARRAY_PUSH(files, (struct view_file){kind, STEAL(own_path), STEAL(own_content)});
}

void view_files_free(struct view_files *files)
{
    ARRAY_EACH (file, files) {
        free(file->path);
        free(file->content);
    }
    ARRAY_FREE(files);
}

static bool is_in_etc_copy(const struct view *view, const char *path)
{
    return !view->image && starts_with(path, "/etc/");
}

/* Where the copy of /etc lacks a directory above the file, the staged directory is mounted. */
static int add_file(const struct view *view, const struct view_file *file, struct buf *steps)
{
    if (!is_in_etc_copy(view, file->path))
        return add_step(steps, file->kind, file->path, file->content);
    AUTO_BUF struct buf staged = {0}, point = {0}, source = {0}, mount = {0};
    int length = TRY(etc_copy_make_point(file->path, file->kind == MOUNT_PLAN_DIRECTORY));
    TRY(buf_printf(&staged, STAGE "%s", file->path));
    TRY(add_step(steps, file->kind, staged.data, file->content));
    TRY(buf_printf(&point, "%.*s", length, file->path));
    TRY(buf_printf(&source, ASSEMBLED_ROOT STAGE "%s", point.data));
    TRY(add_step(&mount, MOUNT_PLAN_BIND_READ_ONLY, point.data, source.data));
    return memmem(steps->data, steps->length, mount.data, mount.length)
               ? 0
               : buf_add(steps, mount.data, mount.length);
}

/* The copy is shared, so it gets no more of a mount point's path than one name. */
static int add_mount_point(const struct view *view, const char *path, bool directory,
                           struct buf *steps)
{
    if (!is_in_etc_copy(view, path) || !path[TRY(etc_copy_make_point(path, directory))])
        return 0;
    struct view_file point = {directory ? MOUNT_PLAN_DIRECTORY : MOUNT_PLAN_FILE, (char *)path, ""};
    return add_file(view, &point, steps);
}

static int add_files(const struct view *view, struct buf *steps)
{
    ARRAY_EACH (file, view->files)
        TRY(add_file(view, file, steps));
    return 0;
}

/* A link into /usr stays a link, which is quicker than a mount and keeps the time zone's name. */
static int add_host_mount(struct buf *steps, const struct host_mount *host_mount)
{
    const char *path = host_mount->path;
    AUTO_BUF struct buf source = {0};
    if (host_mount->stand_in)
        return buf_printf(&source, ASSEMBLED_ROOT "%s", host_mount->stand_in)
                   ?: add_step(steps, MOUNT_PLAN_BIND_READ_ONLY, path, source.data);
    if (host_mount->kind == HOST_MOUNT_HIDDEN)
        return host_mount->directory
                   ? add_step(steps, MOUNT_PLAN_TMPFS, path, "")
                         ?: add_step(steps, MOUNT_PLAN_SEAL, path, "")
                   : add_step(steps, MOUNT_PLAN_BIND_READ_ONLY, path, "/dev/null");
    char target[PATH_MAX] = {0};
    AUTO_BUF struct buf above = {0}, absolute = {0};
    if (host_mount->kind == HOST_MOUNT_SYSTEM && !starts_with(path, "/etc/") &&
        readlink(path, target, sizeof(target) - 1) > 0)
        TRY(absolute_path(path, "..", &above) ?: absolute_path(above.data, target, &absolute));
    return absolute.length && path_is_within(absolute.data, "/usr")
               ? add_step(steps, MOUNT_PLAN_SYMLINK, path, target)
               : add_step(steps, MOUNT_PLAN_BIND_READ_ONLY, path, host_mount_source(host_mount));
}

struct placement {
    const char *target;
    const struct host_mount *host_mount; /* or else a share */
    const struct share *share;
};

/* Parents come first, and at one path the workspace's own mount comes last. */
static int compare_placements(const void *left, const void *right)
{
    const struct placement *a = left, *b = right;
    return strcmp(a->target, b->target) ?: !a->host_mount - !b->host_mount;
}

/* Nothing that belongs to the workspace is hidden. */
static bool is_covered_by_share(const struct view *view, const struct host_mount *hidden)
{
    size_t shown = 0;
    ARRAY_EACH (host_mount, view->host_mounts)
        if (host_mount->kind != HOST_MOUNT_HIDDEN && path_is_within(hidden->path, host_mount->path))
            shown = strlen(host_mount->path);
    for (size_t i = 0; i < view->share_count; i++) {
        const char *target = view->shares[i].target;
        if (path_is_within(hidden->path, target) && strlen(target) >= shown)
            return true;
    }
    return false;
}

static int add_mounts(const struct view *view, struct buf *steps)
{
    AUTO_ARRAY ARRAY(struct placement) all = {0};
    ARRAY_EACH (host_mount, view->host_mounts)
        if (host_mount->kind != HOST_MOUNT_HIDDEN || !is_covered_by_share(view, host_mount))
            TRY(ARRAY_PUSH(&all, (struct placement){host_mount->path, host_mount, NULL}));
    for (const struct share *share = view->shares + view->image;
         share < view->shares + view->share_count; share++)
        TRY(ARRAY_PUSH(&all, (struct placement){share->target, NULL, share}));
    ARRAY_SORT(&all, compare_placements);
    ARRAY_EACH (each, &all)
        TRY(each->host_mount ? add_host_mount(steps, each->host_mount)
                             : add_step(steps, MOUNT_PLAN_BIND, each->target, each->share->source));
    for (size_t i = 0; view->private_paths && i < view->private_paths->count; i++)
        TRY(add_tmpfs_of(view, OWNER_RUNS_USER, view->private_paths->items[i], "0777", steps));
    return 0;
}

/* For Debian's launcher. Chromium's own sandbox needs --nested. */
static int write_chromium_settings(const struct view *view, struct buf *out)
{
    return view->nested || access("/etc/chromium.d", F_OK) < 0
               ? 0
               : buf_printf(out, "export CHROMIUM_FLAGS=\"$CHROMIUM_FLAGS --no-sandbox\"\n");
}

static int write_files(const struct view *view, struct buf *files)
{
    TRY(buf_printf(&files[0], "%s:x:%u:%u::%s:/bin/sh\nnobody:x:65534:65534::/:/bin/false\n",
                   view->user, sandbox_uid(), sandbox_gid(), view->home));
    TRY(buf_printf(&files[1], "%s:x:%u:\nnogroup:x:65534:\n", view->user, sandbox_gid()));
    if (strcmp(view->user, "root") != 0) {
        TRY(buf_printf(&files[0], "root:x:0:0:root:/root:/bin/sh\n"));
        TRY(buf_printf(&files[1], "root:x:0:\n"));
    }
    TRY(buf_printf(&files[2], "127.0.0.1 localhost " HOST_NAME "\n::1 localhost\n"));
    if (view->host_network)
        read_file(AT_FDCWD, "/etc/hosts", &files[2]);
    /*
     * A private network has no name server, but counts the query. The files come last, since a DNS
     * failure is reported as temporary, and programs would wait and try again.
     */
    TRY(buf_printf(&files[3], "hosts: files dns%s\n", view->host_network ? "" : " files"));
    return write_chromium_settings(view, &files[4]);
}

static int generate_files(const struct view *view, struct buf *steps)
{
    struct buf files[GENERATED_FILES] = {0};
    int r = write_files(view, files);
    for (size_t i = 0; i < GENERATED_FILES; i++) {
        if (r == 0 && files[i].length &&
            !host_mounts_contain(view->host_mounts, generated_paths[i]))
            r = add_file(
                view,
                &(struct view_file){MOUNT_PLAN_FILE, (char *)generated_paths[i], files[i].data},
                steps);
        buf_free(&files[i]);
    }
    return r;
}

static int add_etc(const struct view *view, struct buf *steps)
{
    AUTO_BUF struct buf copy = {0};
    TRY(etc_copy_path(&copy) ?: add_step(steps, MOUNT_PLAN_BIND_READ_ONLY, "/etc", copy.data));
    ARRAY_EACH (host_mount, view->host_mounts)
        if (host_mount->kind != HOST_MOUNT_HIDDEN || !is_covered_by_share(view, host_mount))
            TRY(add_mount_point(view, host_mount->path, host_mount->directory, steps));
    for (size_t i = 0; i < view->share_count; i++)
        TRY(add_mount_point(view, view->shares[i].target, true, steps));
    return generate_files(view, steps);
}

/*
 * No mode keeps a run of root's daemon from firmware tables, or from the memory of a PCI device. So
 * it gets the parts that describe processors and memory, and the devices only if it is given one.
 */
static int add_sys(const struct view *view, struct buf *steps)
{
    return geteuid() == 0 ? add_step(steps, MOUNT_PLAN_SYS_PARTS, "/sys",
                                     view->devices->count ? SYS_HARDWARE : SYS_PROCESSORS)
                          : add_step(steps, MOUNT_PLAN_SYS, "/sys", SYS_HARDWARE);
}

/*
 * Root's uid needs no capability to write a sysctl such as core_pattern, or to chmod. But a user
 * namespace is set up through /proc, so with --nested the processes' own directories stay writable.
 */
static int add_proc(const struct view *view, struct buf *steps)
{
    bool root = geteuid() == 0;
    TRY(add_step(steps, root && !view->nested ? MOUNT_PLAN_BIND_READ_ONLY : MOUNT_PLAN_BIND,
                 "/proc", "/proc"));
    if (!root || !view->nested)
        return 0;
    AUTO(closedirp) DIR *proc = opendir("/proc");
    for (struct dirent *entry; proc && (entry = readdir(proc));) {
        struct phrase path = phrase("/proc/%s", entry->d_name);
        if (entry->d_type != DT_LNK && entry->d_name[strspn(entry->d_name, ".0123456789")])
            TRY(add_step(steps, MOUNT_PLAN_BIND_READ_ONLY, path.text, path.text));
    }
    return proc ? 0 : last_error();
}

static int add_devices(const struct view *view, struct buf *steps)
{
    static const char *const nodes[] = {"/dev/null",   "/dev/zero",    "/dev/full",
                                        "/dev/random", "/dev/urandom", "/dev/tty"};
    static const char *const links[][2] = {{"/dev/stdin", "/proc/self/fd/0"},
                                           {"/dev/stdout", "/proc/self/fd/1"},
                                           {"/dev/stderr", "/proc/self/fd/2"},
                                           {"/dev/fd", "/proc/self/fd"},
                                           {"/dev/ptmx", "pts/ptmx"}};
    TRY(add_tmpfs_of(view, OWNER_ROOT, "/dev", "0755", steps));
    for (size_t i = 0; i < COUNT_OF(nodes); i++)
        TRY(add_step(steps, MOUNT_PLAN_BIND_DEVICE, nodes[i], nodes[i]));
    ARRAY_EACH (device, view->devices)
        TRY(add_step(steps, MOUNT_PLAN_BIND_DEVICE, *device, *device));
    for (size_t i = 0; i < COUNT_OF(links); i++)
        TRY(add_step(steps, MOUNT_PLAN_SYMLINK, links[i][0], links[i][1]));
    return add_step(steps, MOUNT_PLAN_BIND, "/dev/shm", SHARED_SHM);
}

static bool uses_var_tmp(const struct view *view)
{
    bool used = host_mounts_contain(view->host_mounts, "/var/tmp");
    ARRAY_EACH (host_mount, view->host_mounts)
        used |= path_is_within(host_mount->path, "/var/tmp");
    for (size_t i = 0; i < view->share_count; i++)
        used |= path_is_within(view->shares[i].target, "/var/tmp") ||
                path_is_within("/var/tmp", view->shares[i].target);
    return used;
}

int view_mount_plan(const struct view *view, struct buf *steps)
{
    TRY(view->image ? add_step(steps, MOUNT_PLAN_BIND, "/", view->shares[0].source)
                    : add_step(steps, MOUNT_PLAN_TMPFS, "/", ""));
    TRY(add_proc(view, steps) ?: add_sys(view, steps) ?: add_devices(view, steps));
    TRY(view->image ? 0 : add_etc(view, steps));
    TRY(add_files(view, steps) ?: add_step(steps, MOUNT_PLAN_TERMINALS, STAGE, ""));
    if (view->image)
        return add_mounts(view, steps);
    TRY(add_step(steps, MOUNT_PLAN_BIND, "/run", SHARED_RUN));
    TRY(add_mounts(view, steps));
    TRY(uses_var_tmp(view) ? 0 : add_step(steps, MOUNT_PLAN_SYMLINK, "/var/tmp", "../tmp"));
    /* Anything written elsewhere would be lost silently. */
    return add_step(steps, MOUNT_PLAN_SEAL, "/", "");
}

/*
 * Root may write where modes forbid it, as images expect. That reaches only files of the daemon's
 * own user, who could change the modes anyway, and no read-only mount yields to it.
 */
static int add_image_user(const struct view *view, struct buf *options)
{
    TRY(add_numbered(options, "--uid", view->uid) ?: add_numbered(options, "--gid", view->gid));
    /* Mapping uid 0 into an inner namespace takes this one, which that namespace has anyway. */
    TRY(view_is_roots(view) && view->nested ? ADD(options, "--cap-add", "CAP_SETFCAP") : 0);
    return view_is_roots(view) ? ADD(options, "--cap-add", "CAP_DAC_OVERRIDE") : 0;
}

static int add_variable(const struct view *view, const char *name, struct buf *options)
{
    return view->users ? ADD(options, phrase("%s=yes", name).text)
                       : ADD(options, "--setenv", name, "yes");
}

/* The other namespaces are the keeper's. Each mount has its nodev already, or is a device. */
int view_options(const struct view *view, struct buf *options)
{
    TRY(view->users ? buf_add(options, view->users, sizeof(*view->users)) : 0);
    TRY(view->traps_network ? add_variable(view, TRAP_NETWORK_VARIABLE, options) : 0);
    TRY(view->traps_marked_calls ? add_variable(view, TRAP_MARKED_VARIABLE, options) : 0);
    TRY(view->nested ? add_variable(view, NESTED_VARIABLE, options) : 0);
    if (view->users)
        return 0;
    TRY(ADD(options, "--unshare-user", "--unshare-cgroup-try", "--cap-drop", "ALL"));
    TRY(add_numbered(options, "--seccomp", FD_FILTER));
    TRY(view->image ? add_image_user(view, options) : 0);
    return ADD(options, "--dev-bind", ASSEMBLED_ROOT, "/");
}

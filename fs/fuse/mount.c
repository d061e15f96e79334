#include "fs/base/channel.h"
#include "fs/base/io.h"
#include "fs/base/mount_table.h"
#include "fs/base/open_files.h"
#include "fs/base/user_namespace.h"
#include "fs/fuse/attach.h"
#include "fs/fuse/internal.h"
#include "fs/fuse/private_mount.h"

#include <fcntl.h>
#include <linux/fuse.h>
#include <stdio.h>
#include <sys/sysmacros.h>

/*
 * Speed is the count of requests, so the kernel is asked to cache all that it can and to handle
 * opens and locks itself. Its writeback cache stays off: it would hide data from snapshots.
 */
static void negotiate(void *context, struct fuse_conn_info *connection)
{
    (void)context;
    connection->want = connection->capable &
                       (FUSE_CAP_ASYNC_READ | FUSE_CAP_ASYNC_DIO | FUSE_CAP_READDIRPLUS |
                        FUSE_CAP_PARALLEL_DIROPS | FUSE_CAP_CACHE_SYMLINKS |
                        FUSE_CAP_EXPLICIT_INVAL_DATA | FUSE_CAP_POSIX_ACL | FUSE_CAP_DONT_MASK);
    connection->max_write = MAX_REQUEST;
    connection->time_gran = 1;
    /* A congested connection skips files in syncfs(), which flush.c depends on. */
    connection->max_background = connection->congestion_threshold = UINT16_MAX;
}

/* The session owns `fd` from here on, and writes its answers to it. */
static int make_session(struct mount *mount, int *fd)
{
    struct fuse_lowlevel_ops ops = {.init = negotiate};
    ops_add_names(&ops);
    ops_add_attributes(&ops);
    ops_add_data(&ops);
    struct fuse_args arguments = FUSE_ARGS_INIT(1, (char *[]){"snapfs"});
    mount->session = fuse_session_new(&arguments, &ops, sizeof(ops), mount);
    fuse_opt_free_args(&arguments);
    if (!mount->session) /* each takes one of the process's PTHREAD_KEYS_MAX keys */
        return -EMFILE;
    char name[32]; /* given this, libfuse takes the descriptor and mounts nothing */
    snprintf(name, sizeof(name), "/dev/fd/%d", *fd);
    if (fuse_session_mount(mount->session, name) != 0)
        return -EIO;
    mount->fd = steal_fd(fd);
    return 0;
}

/*
 * Has libfuse answer the kernel's first request, reads that answer from the pipe `answers`, and
 * passes it on with a flag that libfuse 3.14 cannot set. Without the flag the kernel asks for the
 * attribute security.capability before every write; with it, clearing setuid bits is our job.
 */
static int relay_init(struct mount *mount, int device, int answers)
{
    char request[FUSE_MIN_READ_BUFFER] __attribute__((aligned(8)));
    ssize_t size = read(device, request, sizeof(request));
    if (size < 0)
        return last_error();
    fuse_session_process_buf(mount->session,
                             &(struct fuse_buf){.size = (size_t)size, .mem = request});
    if (dup3(device, mount->fd, O_CLOEXEC) < 0)
        return last_error();
    struct {
        struct fuse_out_header header;
        struct fuse_init_out init;
    } answer;
    if (read_full(answers, &answer, sizeof(answer)) != sizeof(answer) ||
        answer.header.len != sizeof(answer))
        return -EPROTO;
    answer.init.flags |= FUSE_HANDLE_KILLPRIV_V2;
    return write_all(device, &answer, sizeof(answer));
}

/* The session's descriptor is a pipe until relay_init() puts a copy of `device` in its place. */
static int start_session(struct mount *mount, int device)
{
    AUTO_CLOSE int answers = -1, writer = -1;
    TRY(make_pipe(&answers, &writer));
    TRY(make_session(mount, &writer));
    TRY(relay_init(mount, device, answers));
    return loop_start(mount);
}

/* Requests no attribute that the kernel would ask us for, so it cannot wait for this process. */
static int device_at(const char *path, dev_t *out)
{
    struct statx status;
    if (statx(AT_FDCWD, path, AT_STATX_DONT_SYNC | AT_SYMLINK_NOFOLLOW, 0, &status) < 0)
        return last_error();
    *out = makedev(status.stx_dev_major, status.stx_dev_minor);
    return 0;
}

static void leave_volume(struct mount *mount)
{
    LOCKED_TREE(tree, mount->volume);
    btree_release(&tree->areas[AREA_LIMBO]);
    frame_release(&mount->frame, tree);
}

static void mount_free(struct mount *mount)
{
    loop_stop(mount);
    if (mount->session)
        fuse_session_destroy(mount->session);
    close_fd(&mount->namespace);
    leave_volume(mount);
    volume_close(mount->parking);
    handles_free(&mount->handles);
    ARRAY_FREE(&mount->pins);
    map_free(&mount->held_files);
    map_free(&mount->older_held_files);
    free(mount->path);
    free(mount);
}

DEFINE_CLEANUP(struct mount, mount_free)

static int make_frame(struct mount *mount, const struct area_paths *paths)
{
    LOCKED_TREE(tree, mount->volume);
    return frame_init(mount, tree, paths);
}

static int attach(struct mount *mount, bool allow_other, struct error *error)
{
    if (!mount_is_private(mount))
        return attach_mount(mount->path, allow_other, error);
    AUTO_CLOSE int device = -1;
    int r =
        private_mount_make(mount->users.user_namespace, mount->path, &device, &mount->namespace);
    return r < 0 ? FAIL_HINT(error, -ENOTSUP, "run snapfs doctor",
                             "cannot mount for an image's users: %s", error_text(r))
                 : steal_fd(&device);
}

int as_owner_of(const struct mount_users *users, int (*work)(void *context), void *context)
{
    return users->uids.count ? user_namespace_call(users->user_namespace, work, context)
                             : work(context);
}

static int find_private_device(void *device)
{
    return device_at(PRIVATE_MOUNT_PATH, device);
}

static int find_device(struct mount *mount)
{
    return mount_is_private(mount)
               ? private_mount_visit(mount->namespace, find_private_device, &mount->device)
               : device_at(mount->path, &mount->device);
}

static int start(struct volume *volume, const char *path, bool allow_other,
                 const struct area_paths *paths, struct mount **out, struct error *error)
{
    AUTO(mount_freep) struct mount *mount = malloc(sizeof(*mount));
    if (!mount)
        return -ENOMEM;
    *mount = (struct mount){.volume = volume,
                            .path = strdup(path),
                            .stop_event = -1,
                            .users = paths ? paths->users : (struct mount_users){0},
                            .namespace = -1,
                            .own_uid = geteuid(),
                            .own_gid = getegid()};
    rwlock_init_fair(&mount->serving, LOCK_UNRANKED);
    mount->reader_lock.rank = LOCK_MOUNT_READER;
    mount->threads_lock.rank = LOCK_LAST;
    handles_init(&mount->handles, paths ? FRAME_LOBBY : area_root(AREA_PROJECT));
    if (!mount->path)
        return -ENOMEM;
    TRY(paths ? make_frame(mount, paths) : 0);

    AUTO_CLOSE int fd = attach(mount, allow_other, error);
    TRY(fd);
    int r = start_session(mount, fd) ?: find_device(mount);
    if (r < 0) {
        close_fd(&fd);
        bool is_on_host = !mount_is_private(mount);
        mount_free(STEAL(mount));
        if (is_on_host)
            attach_unmount(path, true, error);
        error_format(error, r, "cannot serve the mount on %s", path);
        if (r == -EMFILE)
            error_hint(
                error,
                "a daemon serves about 1,000 mounts at once: unmount or remove some workspaces");
        return r;
    }
    *out = STEAL(mount);
    return 0;
}

int mount_start(struct volume *volume, const char *path, bool allow_other, struct mount **out,
                struct error *error)
{
    return start(volume, path, allow_other, NULL, out, error);
}

int mount_start_framed(struct volume *volume, const char *path, const struct area_paths *paths,
                       struct mount **out, struct error *error)
{
    return start(volume, path, false, paths, out, error);
}

int mount_stop(struct mount *mount, bool force, struct error *error)
{
    prefetch_pause(mount);
    if (mount_is_alive(mount)) {
        mount_flush(mount);
        int r = mount_is_private(mount) ? 0 : attach_unmount(mount->path, force, error);
        if (r < 0 && !force) {
            prefetch_resume(mount);
            return r;
        }
    }
    mount_free(mount);
    return 0;
}

const char *mount_path(const struct mount *mount)
{
    return mount->path;
}

bool mount_is_private(const struct mount *mount)
{
    return mount->users.uids.count;
}

const struct mount_users *mount_users(const struct mount *mount)
{
    return &mount->users;
}

int mount_namespace(const struct mount *mount)
{
    return mount->namespace;
}

bool mount_is_alive(const struct mount *mount)
{
    dev_t device = 0;
    return !mount->disconnected &&
           (mount_is_private(mount) ||
            (device_at(mount->path, &device) == 0 && device == mount->device));
}

struct sought_file {
    dev_t device;
    ino_t serial;
};

static int find_opener(void *context)
{
    const struct sought_file *file = context;
    return file_is_open_elsewhere(file->device, file->serial);
}

/*
 * The kernel keeps the locks, and the file cannot be opened to ask. Its list comes a page at a time
 * and may shift in between, so a miss is checked once more.
 */
int mount_is_locked(const struct mount *mount, ino_t serial)
{
    AUTO_BUF struct buf file = {0}, locks = {0};
    TRY(buf_printf(&file, " %02x:%02x:", major(mount->device), minor(mount->device)));
    TRY(serial ? buf_printf(&file, "%llu ", (unsigned long long)serial) : 0);
    for (int reading = 0; reading < 2; reading++) {
        int r = read_file(AT_FDCWD, "/proc/locks", &locks);
        if (r < 0 || strstr(buf_text(&locks), file.data))
            return r == -ENOENT ? 0 : r ?: 1;
    }
    return as_owner_of(&mount->users, find_opener, &(struct sought_file){mount->device, serial});
}

int mount_area_path(const struct mount *mount, enum area area, struct buf *out)
{
    LOCKED_TREE(tree, mount->volume);
    return buf_printf(out, "%s", mount->path) ?: frame_area_path(&mount->frame, tree, area, out);
}

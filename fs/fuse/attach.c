#include "fs/fuse/attach.h"

#include "fs/base/apparmor.h"
#include "fs/base/channel.h"
#include "fs/base/mount_table.h"
#include "fs/base/process.h"

#include <fcntl.h>
#include <fnmatch.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <sys/mount.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/vfs.h>

#define HELPER "fusermount3"

static int open_device(struct error *error)
{
    int fd = open("/dev/fuse", O_RDWR | O_CLOEXEC);
    if (fd >= 0)
        return fd;
    int r = last_error();
    error_format(error, r, "FUSE is not available: /dev/fuse");
    error_hint(error, r == -EACCES
                          ? "as root, run: chmod 666 /dev/fuse"
                          : "as root, run: modprobe fuse; a container needs --device /dev/fuse");
    return -ENOTSUP;
}

static int mount_device(int fd, const char *path, bool allow_other, unsigned long flags)
{
    char options[160];
    snprintf(options, sizeof(options),
             "fd=%d,rootmode=%o,user_id=%u,group_id=%u,default_permissions%s", fd, S_IFDIR,
             geteuid(), getegid(), allow_other ? ",allow_other" : "");
    return mount("snapfs", path, FILESYSTEM_TYPE, flags | MS_NODEV | MS_NOATIME, options) < 0
               ? last_error()
               : 0;
}

int attach_in_namespace(int device, const char *path)
{
    return mount_device(device, path, true, 0);
}

static int mount_directly(int fd, const char *path, bool allow_other, struct error *error)
{
    int r = mount_device(fd, path, allow_other, MS_NOSUID);
    if (r == 0)
        return 0;
    error_format(error, r, "cannot mount on %s", path);
    if (r == -EPERM || r == -EACCES)
        error_hint(error,
                   "a container needs --cap-add SYS_ADMIN --security-opt apparmor=unconfined");
    return r;
}

/* Ubuntu has the profile from 25.04 on. */
bool attach_is_allowed(const char *path)
{
    static const char *const places[] = {"/home/*/*", "/root/*", "/mnt",
                                         "/media/*",  "/tmp/*",  "/run/user/*/*"};
    for (size_t i = 0; i < COUNT_OF(places); i++)
        if (fnmatch(places[i], path, FNM_PATHNAME | FNM_LEADING_DIR) == 0)
            return true;
    return geteuid() == 0 || !apparmor_has_profile(HELPER);
}

static int run_helper(char *const *argv, int socket, const char *action, const char *path,
                      struct error *error)
{
    char *env[] = {"_FUSE_COMMFD=3", "LC_ALL=C", NULL};
    AUTO_BUF struct buf error_output = {0};
    int status = process_run(argv, env, socket, &error_output);
    if (status == 0)
        return 0;
    if (status == -ENOENT)
        return FAIL_HINT(error, -ENOTSUP, "install the package fuse3",
                         "FUSE is not available: " HELPER " is not on PATH");
    if (status < 0)
        return FAIL_ERRNO(error, status, "cannot start " HELPER);
    const char *text = buf_text(&error_output);
    error_format(error, 0, "cannot %s %s: %s", action, path, text);
    if (strstr(text, "user_allow_other"))
        error_hint(error, "as root, add the line user_allow_other to /etc/fuse.conf");
    else if (strstr(text, "failed to open /etc/mtab"))
        error_hint(error, "as root, run: ln -s ../proc/self/mounts /etc/mtab");
    else if (strstr(text, "Permission denied") && !attach_is_allowed(path))
        error_hint(error, "AppArmor lets " HELPER " mount only below /home/USER, /mnt, /media, "
                          "/tmp and /run/user/UID: choose a place there, or as root allow this "
                          "one in /etc/apparmor.d/local/" HELPER);
    else if (strstr(text, "Operation not permitted"))
        error_hint(
            error, HELPER
            " needs its setuid bit: run \"snapfs daemon stop\", then start it outside any sandbox");
    return strstr(text, "busy") ? -EBUSY : -ENOTSUP;
}

static int mount_with_helper(const char *path, bool allow_other, struct error *error)
{
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) < 0)
        return last_error();
    AUTO_CLOSE int ours = ends[0], theirs = ends[1];
    /* The first AppArmor profile for the helper refuses noatime, which FUSE implies anyway. */
    char options[128];
    snprintf(options, sizeof(options),
             "fsname=snapfs,subtype=snapfs,nosuid,nodev,default_permissions%s",
             allow_other ? ",allow_other" : "");
    char *argv[] = {HELPER, "-o", options, "--", (char *)path, NULL};
    TRY(run_helper(argv, theirs, "mount on", path, error));
    int fd;
    TRY(receive_with_fd(ours, &(char){0}, 1, MSG_DONTWAIT, &fd));
    return fd < 0 ? -EPROTO : fd;
}

int attach_mount(const char *path, bool allow_other, struct error *error)
{
    AUTO_CLOSE int fd = open_device(error);
    TRY(fd);
    if (geteuid() != 0)
        return mount_with_helper(path, allow_other, error);
    TRY(mount_directly(fd, path, allow_other, error));
    return steal_fd(&fd);
}

int attach_unmount(const char *path, bool lazy, struct error *error)
{
    char *argv[] = {HELPER, lazy ? "-uz" : "-u", "--", (char *)path, NULL};
    if (geteuid() != 0)
        return run_helper(argv, -1, "unmount", path, error);
    if (umount2(path, UMOUNT_NOFOLLOW | (lazy ? MNT_DETACH : 0)) < 0)
        return FAIL_ERRNO(error, last_error(), "cannot unmount %s", path);
    return 0;
}

void attach_clear_stale(const char *path)
{
    struct statfs unused;
    struct error ignored;
    while (statfs(path, &unused) < 0 && (errno == ENOTCONN || errno == ECONNABORTED))
        if (attach_unmount(path, true, &ignored) < 0)
            break;
}

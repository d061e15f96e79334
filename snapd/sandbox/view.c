#include "snapd/sandbox/view.h"

#include <limits.h>
#include <sys/stat.h>

#define HOST_NAME "snapfs"
enum {
    ROOT_STAND_IN = 1000
}; /* programs such as PostgreSQL refuse to run as uid 0 */

/* Directories, or on most systems symlinks into /usr. */
static const char *const system_paths[] = {"/usr",   "/bin",   "/sbin",  "/lib",
                                           "/lib32", "/lib64", "/libx32"};

/* Nothing here holds a credential, or is for root's eyes only. */
static const char *const shared_etc[] = {
    "/etc/alternatives", "/etc/ld.so.cache", "/etc/ssl/certs", "/etc/localtime",
    "/etc/os-release",   "/etc/protocols",   "/etc/services",
};

#define ADD(options, ...) add_all(options, (const char *const[]){__VA_ARGS__, NULL})

static int add_all(struct buf *options, const char *const *words)
{
    for (; *words; words++)
        TRY(strings_add(options, *words));
    return 0;
}

static int add_numbered(struct buf *options, const char *name, unsigned number)
{
    TRY(strings_add(options, name));
    return strings_printf(options, "%u", number);
}

static int show_system_path(struct buf *options, const char *path)
{
    char target[PATH_MAX] = {0};
    if (readlink(path, target, sizeof(target) - 1) > 0)
        return ADD(options, "--symlink", target, path);
    return errno == ENOENT ? 0 : ADD(options, "--ro-bind", path, path);
}

static int show_system(struct buf *options)
{
    for (size_t i = 0; i < COUNT_OF(system_paths); i++)
        TRY(show_system_path(options, system_paths[i]));
    TRY(ADD(options, "--perms", "0755", "--dir", "/etc"));
    for (size_t i = 0; i < COUNT_OF(shared_etc); i++)
        TRY(ADD(options, "--ro-bind-try", shared_etc[i], shared_etc[i]));
    return ADD(options, "--proc", "/proc", "--dev", "/dev", "--tmpfs", "/run", "--symlink",
               "../tmp", "/var/tmp");
}

static int generate_files(const struct sandbox_spec *spec, uid_t uid, gid_t gid,
                          struct buf *options, struct buf *files)
{
    static const char *const paths[GENERATED_FILES] = {"/etc/passwd", "/etc/group", "/etc/hosts"};
    TRY(buf_printf(&files[0], "%s:x:%u:%u::%s:/bin/sh\nnobody:x:65534:65534::/:/bin/false\n",
                   spec->user, uid, gid, spec->home));
    TRY(buf_printf(&files[1], "%s:x:%u:\nnogroup:x:65534:\n", spec->user, gid));
    TRY(buf_printf(&files[2], "127.0.0.1 localhost " HOST_NAME "\n::1 localhost\n"));
    for (unsigned i = 0; i < GENERATED_FILES; i++) {
        TRY(ADD(options, "--perms", "0644"));
        TRY(add_numbered(options, "--file", FD_FIRST_FILE + i));
        TRY(strings_add(options, paths[i]));
    }
    return 0;
}

int view_describe(const struct sandbox_spec *spec, struct buf *options, struct buf *files)
{
    uid_t uid = geteuid() ?: ROOT_STAND_IN;
    gid_t gid = getegid() ?: ROOT_STAND_IN;
    /* --unshare-all only tries for a user namespace, and a new session shuts out TIOCSTI. */
    TRY(ADD(options, "--unshare-all", "--unshare-user", "--cap-drop", "ALL", "--new-session",
            "--as-pid-1", "--hostname", HOST_NAME));
    TRY(add_numbered(options, "--uid", uid));
    TRY(add_numbered(options, "--gid", gid));
    TRY(show_system(options));
    /* Root's uid needs no capability to write a sysctl, such as core_pattern. */
    if (geteuid() == 0)
        TRY(ADD(options, "--ro-bind", "/proc/sys", "/proc/sys"));
    TRY(generate_files(spec, uid, gid, options, files));
    for (size_t i = 0; i < spec->share_count; i++)
        TRY(ADD(options, "--bind", spec->shares[i].source, spec->shares[i].target));
    /* What was written anywhere else would vanish without a word. */
    return ADD(options, "--remount-ro", "/");
}

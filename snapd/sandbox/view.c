#include "snapd/sandbox/view.h"

#include "fs/base/io.h"
#include "snapd/sandbox/identity.h"

#include <fcntl.h>
#include <limits.h>
#include <string.h>

const char *const generated_paths[GENERATED_FILES] = {"/etc/passwd",    "/etc/group",
                                                      "/etc/hosts",     "/etc/nsswitch.conf",
                                                      "/etc/gitconfig", "/etc/chromium.d/snapfs"};

#define ADD(options, ...) add_all(options, (const char *const[]){__VA_ARGS__, NULL})

static int add_all(struct buf *options, const char *const *words)
{
    for (; *words; words++)
        TRY(buf_add(options, *words, strlen(*words) + 1));
    return 0;
}

static int add_numbered(struct buf *options, const char *name, unsigned number)
{
    return ADD(options, name) ?: buf_printf(options, "%u", number) ?: buf_add(options, "", 1);
}

/* A link into /usr stays a link, which is quicker than a mount and keeps the time zone's name. */
static int add_sight(struct buf *options, const struct sight *sight)
{
    const char *path = sight->path;
    if (sight->kind == SIGHT_HIDDEN)
        return sight->directory ? ADD(options, "--tmpfs", path, "--remount-ro", path)
                                : ADD(options, "--ro-bind", "/dev/null", path);
    char target[PATH_MAX] = {0};
    AUTO_BUF struct buf above = {0}, absolute = {0};
    if (sight->kind == SIGHT_SYSTEM && readlink(path, target, sizeof(target) - 1) > 0)
        TRY(sights_tidy(path, "..", &above) ?: sights_tidy(above.data, target, &absolute));
    return absolute.length && path_is_within(absolute.data, "/usr")
               ? ADD(options, "--symlink", target, path)
               : ADD(options, "--ro-bind", path, path);
}

struct placement {
    const char *target;
    const struct sight *sight; /* or else a share */
    const struct share *share;
};

/* What lies above comes first, and at one path the workspace's own comes last. */
static int compare_placements(const void *left, const void *right)
{
    const struct placement *a = left, *b = right;
    return strcmp(a->target, b->target) ?: !a->sight - !b->sight;
}

/* A cover is not put on what belongs to the workspace. */
static bool is_covered_by_share(const struct view *view, const struct sight *hidden)
{
    size_t shown = 0;
    BUF_EACH (struct sight, sight, view->sights)
        if (sight->kind != SIGHT_HIDDEN && path_is_within(hidden->path, sight->path))
            shown = strlen(sight->path);
    for (size_t i = 0; i < view->share_count; i++) {
        const char *target = view->shares[i].target;
        if (path_is_within(hidden->path, target) && strlen(target) >= shown)
            return true;
    }
    return false;
}

static int add_mounts(const struct view *view, struct buf *options)
{
    AUTO_BUF struct buf all = {0};
    BUF_EACH (struct sight, sight, view->sights)
        if (sight->kind != SIGHT_HIDDEN || !is_covered_by_share(view, sight))
            TRY(buf_add(&all, &(struct placement){sight->path, sight, NULL},
                        sizeof(struct placement)));
    for (const struct share *share = view->shares + view->image;
         share < view->shares + view->share_count; share++)
        TRY(buf_add(&all, &(struct placement){share->target, NULL, share},
                    sizeof(struct placement)));
    buf_sort(&all, sizeof(struct placement), compare_placements);
    BUF_EACH (struct placement, each, &all)
        TRY(each->sight ? add_sight(options, each->sight)
                        : ADD(options, "--bind", each->share->source, each->target));
    return 0;
}

/* Debian's launcher reads these. Chromium's own sandbox needs a user namespace, and cannot have
 * one. */
static int write_chromium_settings(struct buf *out)
{
    return access("/etc/chromium.d", F_OK) < 0
               ? 0
               : buf_printf(out, "export CHROMIUM_FLAGS=\"$CHROMIUM_FLAGS --no-sandbox\"\n");
}

static int generate_files(const struct view *view, struct buf *options, struct buf *files)
{

    TRY(buf_printf(&files[0], "%s:x:%u:%u::%s:/bin/sh\nnobody:x:65534:65534::/:/bin/false\n",
                   view->user, sandbox_uid(), sandbox_gid(), view->home));
    TRY(buf_printf(&files[1], "%s:x:%u:\nnogroup:x:65534:\n", view->user, sandbox_gid()));
    TRY(buf_printf(&files[2], "127.0.0.1 localhost " HOST_NAME "\n::1 localhost\n"));
    if (view->host_network)
        read_file(AT_FDCWD, "/etc/hosts", &files[2]);
    TRY(buf_printf(&files[3], "hosts: files%s\n", view->host_network ? " dns" : ""));
    TRY(buf_printf(&files[4], "%s", view->git_config ?: ""));
    TRY(write_chromium_settings(&files[5]));
    for (unsigned i = 0; i < GENERATED_FILES; i++)
        if (files[i].length && !sights_include(view->sights, generated_paths[i]))
            TRY(ADD(options, "--perms", "0644") ?: add_numbered(options, "--file", FD_FIRST_FILE + i) ?: ADD(options, generated_paths[i]));
    return 0;
}

static int add_shared(struct buf *options, const char *keeper_directory, const char *name,
                      const char *target)
{
    AUTO_BUF struct buf source = {0};
    return buf_printf(&source, "%s/%s", keeper_directory, name)
               ?: ADD(options, "--bind", source.data, target);
}

static bool uses_var_tmp(const struct view *view)
{
    bool used = sights_include(view->sights, "/var/tmp");
    BUF_EACH (struct sight, sight, view->sights)
        used |= path_is_within(sight->path, "/var/tmp");
    for (size_t i = 0; i < view->share_count; i++)
        used |= path_is_within(view->shares[i].target, "/var/tmp") ||
                path_is_within("/var/tmp", view->shares[i].target);
    return used;
}

/*
 * Root may write where modes forbid it, as images expect. That reaches only files of the daemon's
 * own user, who could change the modes anyway, and no read-only mount yields to it.
 */
static int add_image(const struct view *view, struct buf *options)
{
    TRY(add_numbered(options, "--uid", view->uid) ?: add_numbered(options, "--gid", view->gid));
    TRY(view_is_roots(view) ? ADD(options, "--cap-add", "CAP_DAC_OVERRIDE") : 0);
    return ADD(options, "--bind", view->shares[0].source, "/");
}

/* The other namespaces are the keeper's. */
int view_describe(const struct view *view, const char *keeper_directory, struct buf *options,
                  struct buf *files)
{
    TRY(ADD(options, "--unshare-user", "--unshare-cgroup-try", "--cap-drop", "ALL"));
    TRY(add_numbered(options, "--seccomp", FD_FILTER));
    TRY(view->image ? add_image(view, options) : 0);
    /* Root's uid needs no capability to write a sysctl such as core_pattern, or to change modes
     * there. */
    TRY(ADD(options, geteuid() == 0 ? "--ro-bind" : "--bind", "/proc", "/proc", "--dev", "/dev"));
    TRY(add_shared(options, keeper_directory, SHARED_SHM, "/dev/shm"));
    if (view->image)
        return add_mounts(view, options);
    TRY(add_shared(options, keeper_directory, SHARED_RUN, "/run"));
    TRY(ADD(options, "--perms", "0755", "--dir", "/etc"));
    TRY(generate_files(view, options, files));
    TRY(add_mounts(view, options));
    TRY(uses_var_tmp(view) ? 0 : ADD(options, "--symlink", "../tmp", "/var/tmp"));
    /* What was written anywhere else would vanish without a word. */
    return ADD(options, "--remount-ro", "/");
}

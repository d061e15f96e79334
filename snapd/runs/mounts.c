#include "snapd/runs/mounts.h"

#include "fs/base/directory.h"
#include "fs/base/log.h"
#include "fs/base/mount_table.h"
#include "fs/fuse/attach.h"
#include "snapd/core/hostpath.h"
#include "snapd/runs/mount_pool.h"
#include "snapd/runs/run.h"
#include "snapd/runs/standby.h"

#include <fcntl.h>
#include <stdio.h>
#include <sys/stat.h>

/*
 * A copy of a store that had mounts has their files here. They may be the only copy, so they are
 * moved aside.
 */
static void move_files_aside(const char *path)
{
    AUTO_STRINGS struct strings names = {0};
    AUTO_CLOSE int directory = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (directory < 0 || list_directory(directory, &names) < 0 || !names.count)
        return;
    AUTO_BUF struct buf aside = {0};
    if (buf_printf(&aside, "%s~%s", path, id_random().text) == 0 && rename(path, aside.data) == 0)
        log_line("moved the files that were in the way of a mount to %s", aside.data);
}

static void make_own_place(const char *path)
{
    unlink(path); /* a symlink that a dead daemon left */
    attach_clear_stale(path);
    move_files_aside(path);
    make_directories(path, 0700);
}

static int attach_framed(struct workspace *workspace, const struct area_paths *paths,
                         struct error *error)
{
    AUTO_BUF struct buf path = {0};
    TRY(workspace_open_volume(workspace));
    workspace->allow_other = false;
    mount_pool_lend(workspace, paths);
    if (workspace->mount)
        return 0;
    TRY(workspace_default_mount(workspace->daemon, phrase("~%s", id_random().text).text, &path));
    make_own_place(path.data);
    int r = mount_start_framed(workspace->volume, path.data, paths, &workspace->mount, error);
    if (r < 0)
        rmdir(path.data);
    return r;
}

/* A NULL path is the workspace's own place in the store. */
static int attach(struct workspace *workspace, const char *path, bool allow_other,
                  struct error *error)
{
    AUTO_BUF struct buf own = {0};
    TRY(workspace_default_mount(workspace->daemon, workspace->record.name, &own));
    TRY(workspace_open_volume(workspace));
    path = path ?: own.data;
    if (strcmp(path, own.data) == 0)
        make_own_place(path);
    else
        attach_clear_stale(path);
    bool made;
    int fd = TRY(open_empty_directory(path, &made, error));
    close(fd);
    int r = mount_start(workspace->volume, path, allow_other, &workspace->mount, error);
    if (r < 0 && (made || strcmp(path, own.data) == 0))
        rmdir(path);
    workspace->allow_other = allow_other;
    return r;
}

int mounts_pinned_path(const struct workspace *workspace, struct buf *out)
{
    /* With the slash, find and cp take the symlink for the directory. */
    return mount_is_framed(workspace->mount)
               ? workspace_default_mount(workspace->daemon, workspace->record.name, out)
                     ?: buf_printf(out, "/")
               : buf_printf(out, "%s", mount_path(workspace->mount));
}

static int link_to_project(const struct workspace *workspace, struct error *error)
{
    AUTO_BUF struct buf own = {0}, project = {0};
    TRY(workspace_default_mount(workspace->daemon, workspace->record.name, &own));
    TRY(mount_area_path(workspace->mount, AREA_PROJECT, &project));
    move_files_aside(own.data);
    remove(own.data);
    return symlink(project.data, own.data) < 0
               ? FAIL_ERRNO(error, last_error(), "cannot create %s", own.data)
               : 0;
}

int mounts_detach(struct workspace *workspace, bool force, struct error *error)
{
    if (!workspace->mount)
        return 0;
    standby_drop(workspace);
    AUTO_BUF struct buf own = {0}, framed = {0};
    TRY(mount_is_framed(workspace->mount) ? buf_printf(&framed, "%s", mount_path(workspace->mount))
                                          : 0);
    int r = mount_stop(workspace->mount, force, error);
    if (r == -EBUSY)
        return FAIL_HINT(
            error, r,
            "leave it and close its files, or add --force to disconnect the processes that use it",
            "%s is in use at %s", workspace->record.name, mount_path(workspace->mount));
    TRY(r);
    workspace->mount = NULL;
    if (workspace_default_mount(workspace->daemon, workspace->record.name, &own) == 0)
        remove(own.data);
    if (framed.length)
        rmdir(framed.data);
    return 0;
}

/*
 * The device and inode tell the store from a copy of it, even after a move within its filesystem.
 */
static struct phrase identify_store(const struct daemon *daemon)
{
    struct stat status = {0};
    stat(daemon->path, &status);
    return phrase("%ju:%ju", (uintmax_t)status.st_dev, (uintmax_t)status.st_ino);
}

/*
 * A place outside the store belongs to the store that chose it. That is the one at the same path,
 * which may be a backup that was put back, or else the same directory after a move.
 */
static bool is_own_pin(const struct daemon *daemon, const struct mount_record *pin)
{
    const char *store = pin->store;
    if (!store || !pin->path || strcmp(store, daemon->path) == 0)
        return true;
    AUTO_FREE char *successor = realpath(store, NULL);
    return successor ? strcmp(successor, daemon->path) == 0
                     : strcmp(pin->store_inode ?: "", identify_store(daemon).text) == 0;
}

static int describe_pin(const struct workspace *workspace, struct mount_record *out)
{
    const char *path = mount_path(workspace->mount);
    AUTO_BUF struct buf own = {0};
    out->allow_other = workspace->allow_other;
    TRY(workspace_default_mount(workspace->daemon, workspace->record.name, &own));
    TRY(text_set(&out->path,
                 mount_is_framed(workspace->mount) || strcmp(path, own.data) == 0 ? NULL : path));
    TRY(text_set(&out->store, workspace->daemon->path));
    return text_set(&out->store_inode, identify_store(workspace->daemon).text);
}

/* Records the workspace's mount as pinned, or that it has none. */
static int set_pinned(struct workspace *workspace, bool pinned)
{
    struct store *store = workspace->daemon->store;
    AUTO_BUF struct buf batch = {0};
    struct catalog_key key = KEY_MOUNT(workspace->record.name);
    AUTO_MOUNT_RECORD struct mount_record pin = {0};
    TRY(pinned
            ? describe_pin(workspace, &pin) ?: catalog_save(&batch, key, &mount_record_schema, &pin)
            : catalog_delete(&batch, key));
    TRY(store_apply(store, &batch));
    workspace->pinned = pinned;
    if (pinned)
        volume_authors(workspace->volume)->exposed = true;
    return store_sync(store);
}

/* Somebody may have unmounted it by hand. */
static int drop_if_dead(struct workspace *workspace, struct error *error)
{
    if (!workspace->mount || workspace->runs || mount_is_alive(workspace->mount))
        return 0;
    TRY(mounts_detach(workspace, true, error));
    return workspace->pinned ? set_pinned(workspace, false) : 0;
}

int mounts_ensure(struct workspace *workspace, struct error *error)
{
    TRY(drop_if_dead(workspace, error));
    if (workspace->mount)
        return 0;
    AUTO_MOUNT_RECORD struct mount_record pin = {0};
    if (workspace->pinned)
        TRY(catalog_load(workspace->daemon->store, KEY_MOUNT(workspace->record.name),
                         &mount_record_schema, &pin));
    return attach(workspace, pin.path, pin.allow_other, error);
}

int mounts_ensure_for_run(struct workspace *workspace, const struct area_paths *paths,
                          struct error *error)
{
    TRY(drop_if_dead(workspace, error));
    if (workspace->pinned || workspace->runs || !paths->count)
        return mounts_ensure(workspace, error);
    if (workspace->mount && !mount_shows(workspace->mount, paths))
        mounts_detach(workspace, false, &(struct error){0}); /* if it stays, the run binds areas */
    return workspace->mount ? 0 : attach_framed(workspace, paths, error);
}

static bool is_mounted_at(const struct caller *caller, const struct workspace *workspace,
                          const char *directory)
{
    AUTO_BUF struct buf absolute = {0};
    const char *from = *directory == '/' || !caller->directory ? "" : caller->directory;
    if (!workspace->mount || buf_printf(&absolute, "%s/%s", from, directory) < 0)
        return false;
    AUTO_FREE char *real = realpath(absolute.data, NULL);
    AUTO_BUF struct buf project = {0};
    return real && mount_area_path(workspace->mount, AREA_PROJECT, &project) == 0 &&
           strcmp(real, project.data) == 0;
}

int mounts_pin(const struct caller *caller, struct workspace *workspace, const char *directory,
               bool allow_other)
{
    struct error *error = caller->error;
    const char *name = workspace->record.name;
    TRY(drop_if_dead(workspace, error));
    if (directory && is_mounted_at(caller, workspace, directory))
        directory = NULL;
    bool suits = workspace->mount && !directory && (!allow_other || workspace->allow_other);
    if (suits && workspace->pinned)
        return 0;
    if (suits && workspace->runs && mount_is_in_order(workspace->mount) &&
        !mount_is_private(workspace->mount))
        return (mount_is_framed(workspace->mount) ? link_to_project(workspace, error) : 0)
                   ?: set_pinned(workspace, true);
    AUTO_BUF struct buf path = {0};
    if (workspace->pinned && workspace->mount) {
        TRY(mounts_pinned_path(workspace, &path));
        error_format(error, 0, "%s is already mounted at %s", name, path.data);
        error_hint(error, "first run: snapfs unmount %s", name);
        return -EEXIST;
    }
    if (workspace->runs && mount_is_private(workspace->mount))
        return FAIL_HINT(error, -EBUSY, "stop them and mount it; its runs will then have one user",
                         "%s has live runs with several users", name);
    if (directory)
        TRY(host_path_resolve(caller, directory, &path));
    TRY(runs_check_none(workspace, "wait for them to end", error));
    TRY(mounts_detach(workspace, false, error));
    TRY(attach(workspace, path.data, allow_other, error));
    return set_pinned(workspace, true);
}

int mounts_vacate(struct workspace *workspace, bool force, struct error *error)
{
    if (force)
        runs_stop(workspace);
    TRY(runs_check_none(workspace, "wait for them, or add --force to stop them", error));
    return mounts_detach(workspace, force, error);
}

int mounts_unpin(struct workspace *workspace, bool force, struct error *error)
{
    TRY(mounts_vacate(workspace, force, error));
    mount_pool_disown(workspace);
    return workspace->pinned ? set_pinned(workspace, false) : 0;
}

int mounts_unmount(struct workspace *workspace, bool force, struct error *error)
{
    TRY(mounts_vacate(workspace, force, error));
    mount_pool_close_own(workspace);
    return workspace->pinned ? set_pinned(workspace, false) : 0;
}

/* A private mount has ended with its daemon, and left an empty directory. */
static void clear_private_places(const char *path)
{
    AUTO_STRINGS struct strings names = {0};
    AUTO_CLOSE int directory = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (directory < 0 || list_directory(directory, &names) < 0)
        return;
    ARRAY_EACH (name, &names)
        if (**name == '~')
            unlinkat(directory, *name, AT_REMOVEDIR);
}

static int clear_own_mounts(const struct daemon *daemon)
{
    AUTO_BUF struct buf directory = {0};
    TRY(workspace_default_mount(daemon, "", &directory));
    AUTO_STRINGS struct strings paths = {0};
    TRY(mount_table_list(&paths));
    ARRAY_EACH (path, &paths) {
        if (path_is_within(*path, directory.data)) {
            attach_clear_stale(*path);
            rmdir(*path);
        }
    }
    clear_private_places(directory.data);
    return 0;
}

/* A mount that cannot come back must not keep the store from opening. */
static void mount_again(struct daemon *daemon, const char *name)
{
    AUTO_MOUNT_RECORD struct mount_record pin = {0}, present = {0};
    struct error error = {0};
    AUTO_WORKSPACE struct workspace *workspace = NULL;
    if (catalog_load(daemon->store, KEY_MOUNT(name), &mount_record_schema, &pin) < 0 ||
        workspace_open(&(struct caller){.daemon = daemon, .error = &error}, name, &workspace) < 0)
        return;
    workspace->pinned = true;
    int r = is_own_pin(daemon, &pin)
                ? mounts_ensure(workspace, &error)
                : FAIL(&error, -EBUSY, "%s is a mount of the store that this one was copied from",
                       pin.path);
    if (r < 0)
        log_line("cannot mount %s again: %s", name, error.message);
    if (r < 0 || describe_pin(workspace, &present) < 0 ||
        !schema_equal(&mount_record_schema, &pin, &present))
        set_pinned(workspace, r == 0);
}

int mounts_recover(struct daemon *daemon)
{
    TRY(clear_own_mounts(daemon));
    AUTO_STRINGS struct strings names = {0};
    TRY(catalog_list_keys(daemon->store, KEY_MOUNT(""), &names));
    ARRAY_EACH (name, &names)
        mount_again(daemon, *name);
    return 0;
}

#include "snapd/sandbox/host_mounts.h"

#include "fs/base/directory.h"
#include "snapd/sandbox/etc_copy.h"

#include <string.h>
#include <sys/stat.h>

void host_mounts_free(struct host_mounts *host_mounts)
{
    ARRAY_FREE_OWNING(host_mounts, path);
}

static const struct host_mount *find(const struct host_mounts *host_mounts, const char *path)
{
    ARRAY_EACH (host_mount, host_mounts)
        if (host_mount->kind != HOST_MOUNT_HIDDEN &&
            path_is_within(path, host_mount_source(host_mount)))
            return host_mount;
    return NULL;
}

bool host_mounts_contain(const struct host_mounts *host_mounts, const char *path)
{
    return find(host_mounts, path);
}

const char *host_mounts_prefix(const struct host_mounts *host_mounts, const char *path)
{
    const struct host_mount *found = find(host_mounts, path);
    return found && found->is_aside ? HOST_ASIDE : "";
}

void host_mounts_remove(struct host_mounts *host_mounts, size_t index)
{
    free(host_mounts->items[index].path);
    ARRAY_REMOVE(host_mounts, index, 1);
}

static int append(struct host_mounts *host_mounts, const char *path, enum host_mount_kind kind,
                  bool directory)
{
    for (size_t i = host_mounts->count; i-- > 0;) {
        struct host_mount *inner = host_mounts->items + i;
        bool hides = kind == HOST_MOUNT_HIDDEN;
        if (hides && inner->kind == HOST_MOUNT_HIDDEN && path_is_within(path, inner->path))
            return 0;
        if (hides == (inner->kind == HOST_MOUNT_HIDDEN) &&
            path_is_within(host_mount_source(inner), path))
            host_mounts_remove(host_mounts, i);
    }
    AUTO_FREE char *copy = strdup(path);
    TRY(copy ? ARRAY_PUSH(host_mounts,
                          (struct host_mount){.path = copy, .kind = kind, .directory = directory})
             : -ENOMEM);
    copy = NULL;
    return 0;
}

int host_mounts_add(struct host_mounts *host_mounts, const char *path, enum host_mount_kind kind)
{
    struct stat status;
    return host_mounts_contain(host_mounts, path) || stat(path, &status) < 0
               ? 0
               : append(host_mounts, path, kind, S_ISDIR(status.st_mode));
}

int host_mounts_add_resolved(struct host_mounts *host_mounts, const char *path, const char *real,
                             enum host_mount_kind kind)
{
    TRY(host_mounts_add(host_mounts, path, kind) ?: host_mounts_add(host_mounts, real, kind));
    struct host_mount *last = ARRAY_LAST(host_mounts);
    if (last && strcmp(last->path, real) == 0)
        last->is_real = true;
    return 0;
}

int host_mounts_add_aside(struct host_mounts *host_mounts, const char *path, const char *real)
{
    AUTO_BUF struct buf aside = {0};
    TRY(buf_printf(&aside, HOST_ASIDE "%s", path));
    TRY(append(host_mounts, aside.data, HOST_MOUNT_TOOLCHAIN, true));
    struct host_mount *added = &host_mounts->items[host_mounts->count - 1];
    added->is_aside = true;
    added->is_real = strcmp(path, real) == 0;
    return 0;
}

int host_mounts_cover(struct host_mounts *host_mounts, const char *path, bool directory)
{
    return append(host_mounts, path, HOST_MOUNT_HIDDEN, directory);
}

/* A path that is visible through a symlink is hidden under that name. */
static int find_places(const struct host_mounts *host_mounts, char *const *paths, bool also_asked,
                       struct strings *places)
{
    ARRAY_EACH (host_mount, host_mounts) {
        bool counts = host_mount->directory && host_mount->kind != HOST_MOUNT_HIDDEN &&
                      (also_asked || host_mount->kind != HOST_MOUNT_REQUESTED);
        const char *source = host_mount_source(host_mount);
        AUTO_FREE char *real = !counts               ? NULL
                               : host_mount->is_real ? strdup(source)
                                                     : realpath(source, NULL);
        TRY(counts && !real && errno == ENOMEM ? -ENOMEM : 0);
        for (char *const *hidden = paths; real && *hidden; hidden++)
            if (path_is_within(*hidden, real))
                TRY(strings_printf(places, "%s%s", host_mount->path, *hidden + strlen(real)));
    }
    return 0;
}

int host_mounts_withhold(struct host_mounts *host_mounts, const char *real, const char *stand_in)
{
    AUTO_STRINGS struct strings places = {0};
    struct stat status;
    bool is_mounted = host_mounts_contain(host_mounts, real);
    if ((!is_mounted && !etc_copy_has(real)) || stat(real, &status) < 0)
        return 0;
    TRY(is_mounted ? 0 : strings_add(&places, real));
    TRY(find_places(host_mounts, (char *[]){(char *)real, NULL}, false, &places));
    ARRAY_EACH (place, &places) {
        TRY(host_mounts_cover(host_mounts, *place, S_ISDIR(status.st_mode)));
        struct host_mount *last = ARRAY_LAST(host_mounts);
        if (last->kind == HOST_MOUNT_HIDDEN && strcmp(last->path, *place) == 0 && !last->stand_in)
            last->stand_in = stand_in;
    }
    return places.count > 0;
}

int host_mounts_add_stand_in(struct host_mounts *host_mounts, const char *path,
                             const char *stand_in)
{
    TRY(append(host_mounts, path, HOST_MOUNT_GIT, false));
    host_mounts->items[host_mounts->count - 1].stand_in = stand_in;
    return 0;
}

int host_mounts_hide(struct host_mounts *host_mounts, char *const *directories)
{
    AUTO_STRINGS struct strings places = {0};
    TRY(find_places(host_mounts, directories, true, &places));
    ARRAY_EACH (place, &places)
        TRY(host_mounts_cover(host_mounts, *place, true));
    return 0;
}

/*
 * Those from /bin on are on most systems symlinks into /usr. The alternatives are hundreds of
 * symlinks and no settings, so they are not worth copying with the rest of /etc.
 */
static const char *const system_paths[] = {
    "/usr", "/etc/alternatives", "/bin", "/sbin", "/lib", "/lib32", "/lib64", "/libx32"};

int host_mounts_add_system(struct host_mounts *host_mounts, bool host_network)
{
    for (size_t i = 0; i < COUNT_OF(system_paths); i++)
        TRY(host_mounts_add(host_mounts, system_paths[i], HOST_MOUNT_SYSTEM));
    return host_network ? host_mounts_add(host_mounts, "/etc/resolv.conf", HOST_MOUNT_SYSTEM) : 0;
}

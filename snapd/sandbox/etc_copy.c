/*
 * The host's /etc with its private files covered would not do. A mount that covers a file goes when
 * the host replaces that file, as passwd replaces /etc/shadow; and no mode stops a run of root's
 * daemon. A copy holds only what has been judged.
 *
 * All of a daemon's runs mount the one copy, and it is updated in place. inotify says when that is
 * due, so a run usually pays one read(). An update compares contents, and so trusts nothing that
 * an earlier daemon left.
 */
#include "snapd/sandbox/etc_copy.h"

#include "fs/base/absolute_path.h"
#include "fs/base/bytes.h"
#include "fs/base/directory.h"
#include "fs/base/io.h"
#include "fs/base/lock.h"
#include "fs/base/mount_table.h"
#include "snapd/sandbox/etc_rules.h"
#include "snapd/sandbox/host_mounts.h"

#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <sys/inotify.h>
#include <sys/stat.h>

#define ETC "/etc"
#define FILE_LIMIT (64 * MIB)
#define CHANGES \
    (IN_MODIFY | IN_ATTRIB | IN_CREATE | IN_DELETE | IN_MOVE | IN_DELETE_SELF | IN_MOVE_SELF)
#define DIRECTORY_FLAGS (O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC)

enum {
    MAX_DEPTH = 32
};

static struct {
    struct mutex lock; /* guards the rest, and the copy */
    struct buf path;
    int changes;           /* of inotify, or -1 */
    bool is_watched;       /* any change since the last update is in `changes` */
    struct strings points; /* removing or replacing one would take a run's mount away */
} copy = {.changes = -1};

/* A directory of the host, and its counterpart in the copy. */
struct level {
    const char *source; /* absolute */
    const char *path;   /* as a run names it */
    int from, to;
    unsigned depth;
    const struct strings *workspaces; /* the mounted ones, which are never entered */
};

/* A name in a level's directory. */
struct item {
    const char *name;
    struct buf source, path;
    int from;              /* with `from_name`, where it is opened */
    const char *from_name; /* differs from `name` once a link has been followed */
    struct stat status;
};

static void item_release(struct item *item)
{
    buf_free(&item->source);
    buf_free(&item->path);
}

static const char *below_etc(const struct item *item)
{
    return item->path.data + strlen(ETC "/");
}

static void watch(const char *path)
{
    if (inotify_add_watch(copy.changes, path, CHANGES) < 0)
        copy.is_watched = false;
}

static bool is_public(const struct stat *status)
{
    mode_t needed = S_ISDIR(status->st_mode) ? S_IROTH | S_IXOTH : S_IROTH;
    return (status->st_mode & needed) == needed;
}

static bool lies_in_public(char *path)
{
    bool is_open = true;
    for (char *slash = path; is_open && (slash = strchr(slash + 1, '/')); *slash = '/') {
        struct stat status;
        *slash = '\0';
        is_open = stat(path, &status) == 0 && (status.st_mode & S_IXOTH);
    }
    return is_open;
}

static bool is_in_workspace(const struct level *level, const char *path)
{
    ARRAY_EACH (workspace, level->workspaces)
        if (path_is_within(path, *workspace))
            return true;
    return false;
}

/* Packages keep generated settings in these, which a run does not see, and link to them. */
static bool holds_settings(const struct level *level, const char *path)
{
    return (path_is_within(path, "/var/lib") || path_is_within(path, "/opt")) &&
           !is_in_workspace(level, path);
}

/* Turns the item into what its link leads to, if that is to be copied. Returns 1 if so. */
static int follow(const struct level *level, struct item *item, const char *target)
{
    AUTO_BUF struct buf named = {0};
    TRY(absolute_path(level->source, target, &named));
    AUTO_FREE char *real = holds_settings(level, named.data) ? realpath(named.data, NULL) : NULL;
    struct stat status;
    if (!real || !holds_settings(level, real) || !lies_in_public(real) || stat(real, &status) < 0 ||
        etc_is_credential(real + 1) ||
        (S_ISDIR(status.st_mode) ? !path_is_within(real, "/var/lib/ca-certificates")
                                 : status.st_mode & S_IXOTH))
        return 0;
    watch(real);
    buf_resize(&item->source, 0);
    TRY(buf_printf(&item->source, "%s", real));
    item->from_name = item->source.data;
    item->status = status;
    return 1;
}

/* Each of these returns 1 if the copy now has the item, and 0 if it is not to have it. */
static int copy_directory(const struct level *above, const struct item *item);

static int copy_link(const struct level *level, const struct item *item, const char *target)
{
    char present[PATH_MAX] = {0};
    if (symlinkat(target, level->to, item->name) == 0)
        return 1;
    if (readlinkat(level->to, item->name, present, sizeof(present) - 1) < 0 &&
        strings_contain(&copy.points, item->path.data))
        return 0;
    if (strcmp(present, target) == 0)
        return 1;
    TRY(ok_if_missing(remove_tree(level->to, item->name)));
    return symlinkat(target, level->to, item->name) < 0 ? last_error() : 1;
}

static mode_t mode_of_copy(const struct item *item)
{
    return (item->status.st_mode & 0111) | 0644;
}

static int write_content(int directory, const char *name, const struct item *item,
                         const struct buf *content)
{
    AUTO_CLOSE int fd =
        openat(directory, name, O_WRONLY | O_CREAT | O_TRUNC | O_NOFOLLOW | O_CLOEXEC, 0600);
    TRY(fd < 0 ? last_error() : write_all(fd, buf_text(content), content->length));
    struct timespec times[] = {item->status.st_atim, item->status.st_mtim};
    return fchmod(fd, mode_of_copy(item)) < 0 || futimens(fd, times) < 0 ? last_error() : 0;
}

/* A live run may have the old file mapped, as it has ld.so.cache, so a new one replaces it. */
static int store_content(const struct level *level, const struct item *item,
                         const struct buf *content)
{
    AUTO_BUF struct buf present = {0}, temporary = {0};
    struct stat status;
    if (fstatat(level->to, item->name, &status, AT_SYMLINK_NOFOLLOW) < 0)
        return write_content(level->to, item->name, item, content);
    if (status.st_mode == (S_IFREG | mode_of_copy(item)) &&
        read_file(level->to, item->name, &present) == 0 && buf_equal(&present, content))
        return 0;
    if (S_ISREG(status.st_mode) && strings_contain(&copy.points, item->path.data))
        return write_content(level->to, item->name, item, content);
    TRY(S_ISDIR(status.st_mode) ? remove_tree(level->to, item->name) : 0);
    TRY(buf_printf(&temporary, "%s.new", copy.path.data));
    TRY(write_content(AT_FDCWD, temporary.data, item, content));
    return renameat(AT_FDCWD, temporary.data, level->to, item->name) < 0 ? last_error() : 0;
}

/* The mode that counts is that of the file that is read, whatever had the name before. */
static int copy_file(const struct level *level, struct item *item)
{
    AUTO_CLOSE int fd =
        openat(item->from, item->from_name, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);
    AUTO_BUF struct buf content = {0};
    if (fd < 0 && (errno == EMFILE || errno == ENFILE))
        return last_error();
    if (fd < 0 || fstat(fd, &item->status) < 0 || !S_ISREG(item->status.st_mode) ||
        !is_public(&item->status) || (uint64_t)item->status.st_size > FILE_LIMIT ||
        read_rest(fd, &content) < 0 || TRY(etc_redact(below_etc(item), &content)))
        return 0;
    return store_content(level, item, &content) ?: 1;
}

static int copy_entry(const struct level *level, const char *name)
{
    AUTO(item_release) struct item item = {name, .from = level->from, .from_name = name};
    TRY(buf_printf(&item.source, "%s/%s", level->source, name));
    TRY(buf_printf(&item.path, "%s/%s", level->path, name));
    if (is_in_workspace(level, item.source.data) || etc_is_replaced(below_etc(&item)) ||
        fstatat(level->from, name, &item.status, AT_SYMLINK_NOFOLLOW) < 0)
        return 0;
    char target[PATH_MAX];
    if (S_ISLNK(item.status.st_mode)) {
        ssize_t length = readlinkat(level->from, name, target, sizeof(target) - 1);
        if (length <= 0)
            return 0;
        target[length] = '\0';
        if (!TRY(follow(level, &item, target)))
            return copy_link(level, &item, target);
    }
    return etc_is_credential(below_etc(&item)) ? 0
           : S_ISDIR(item.status.st_mode)      ? copy_directory(level, &item)
           : S_ISREG(item.status.st_mode)      ? copy_file(level, &item)
                                               : 0;
}

static int drop_entry(const struct level *level, const char *name);

static int drop_all_but(const struct level *level, const struct strings *kept)
{
    AUTO_STRINGS struct strings names = {0};
    TRY(list_directory(level->to, &names));
    ARRAY_EACH (name, &names)
        if (!strings_contain_sorted(kept, *name))
            TRY(drop_entry(level, *name));
    return 0;
}

/* A mount point stays, but is emptied. */
static int drop_entry(const struct level *level, const char *name)
{
    AUTO_BUF struct buf path = {0};
    TRY(buf_printf(&path, "%s/%s", level->path, name));
    if (!strings_contain(&copy.points, path.data))
        return remove_tree(level->to, name);
    AUTO_CLOSE int fd = openat(level->to, name, DIRECTORY_FLAGS);
    if (fd >= 0)
        return drop_all_but(&(struct level){.path = path.data, .to = fd}, &(struct strings){0});
    fd = openat(level->to, name, O_WRONLY | O_TRUNC | O_NOFOLLOW | O_CLOEXEC);
    return fd < 0 ? remove_tree(level->to, name) : 0;
}

/* The watch comes before the listing, so that no change falls between the two. */
static int copy_level(const struct level *level)
{
    AUTO_STRINGS struct strings names = {0}, kept = {0};
    watch(level->source);
    TRY(list_directory(level->from, &names));
    ARRAY_EACH (name, &names)
        if (TRY(copy_entry(level, *name)))
            TRY(strings_add(&kept, *name));
    return drop_all_but(level, &kept);
}

static int open_or_make_directory(int directory, const char *name)
{
    int fd = openat(directory, name, DIRECTORY_FLAGS);
    if (fd >= 0)
        return fd;
    unlinkat(directory, name, 0);
    if (mkdirat(directory, name, 0700) < 0 || fchmodat(directory, name, 0755, 0) < 0)
        return last_error();
    fd = openat(directory, name, DIRECTORY_FLAGS);
    return fd < 0 ? last_error() : fd;
}

static int copy_directory(const struct level *above, const struct item *item)
{
    AUTO_CLOSE int from = openat(item->from, item->from_name, DIRECTORY_FLAGS);
    struct stat status;
    if (from < 0 && (errno == EMFILE || errno == ENFILE))
        return last_error();
    if (from < 0 || fstat(from, &status) < 0 || !is_public(&status) || above->depth == MAX_DEPTH)
        return 0;
    AUTO_CLOSE int to = open_or_make_directory(above->to, item->name);
    TRY(to);
    return copy_level(&(struct level){item->source.data, item->path.data, from, to,
                                      above->depth + 1, above->workspaces})
               ?: 1;
}

/* Without inotify, whose watches are limited, every run updates the copy. */
static int copy_all(void)
{
    AUTO_STRINGS struct strings workspaces = {0};
    TRY(mount_table_list(&workspaces));
    AUTO_CLOSE int from = open(ETC, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    TRY(from < 0 ? last_error() : 0);
    AUTO_CLOSE int to = open_or_make_directory(AT_FDCWD, copy.path.data);
    TRY(to);
    if (copy.changes < 0)
        copy.changes = inotify_init1(IN_NONBLOCK | IN_CLOEXEC);
    copy.is_watched = true;
    return copy_level(&(struct level){ETC, ETC, from, to, 0, &workspaces});
}

static bool is_current(void)
{
    char events[sizeof(struct inotify_event) + PATH_MAX];
    bool current = copy.is_watched;
    while (copy.changes >= 0 && read(copy.changes, events, sizeof(events)) > 0)
        current = false;
    return current && access(copy.path.data, F_OK) == 0;
}

int etc_copy_update(const char *store, struct error *error)
{
    GUARD(&copy.lock);
    TRY(copy.path.length ? 0 : buf_printf(&copy.path, "%s/etc", store));
    int r = is_current() ? 0 : copy_all();
    if (r < 0)
        copy.is_watched = false;
    return r < 0 ? FAIL_ERRNO(error, r, "cannot copy /etc to %s", copy.path.data) : 0;
}

int etc_copy_path(struct buf *out)
{
    GUARD(&copy.lock);
    return buf_printf(out, "%s", buf_text(&copy.path));
}

static int locate(const char *path, struct buf *out)
{
    return buf_printf(out, "%s%s", buf_text(&copy.path), path + strlen(ETC));
}

/* Returns 1 if the point is a directory of the host's, in which the next part can be made. */
static int make_part(const char *point, bool is_last, bool directory)
{
    AUTO_BUF struct buf place = {0};
    AUTO_STRINGS struct strings names = {0};
    struct stat status;
    TRY(locate(point, &place));
    bool is_new = lstat(place.data, &status) < 0, is_point = strings_contain(&copy.points, point);
    if (is_new && (directory ? mkdir(place.data, 0755) : mknod(place.data, S_IFREG | 0644, 0)) < 0)
        return last_error();
    if (is_new || is_last)
        return is_point ? 0 : strings_add(&copy.points, point);
    if (!is_point || !S_ISDIR(status.st_mode))
        return S_ISDIR(status.st_mode);
    AUTO_CLOSE int fd = open(place.data, DIRECTORY_FLAGS);
    return list_directory(fd, &names) ?: names.count > 0;
}

int etc_copy_make_point(const char *path, bool directory)
{
    GUARD(&copy.lock);
    for (size_t length = strlen(ETC);;) {
        length += 1 + strcspn(path + length + 1, "/");
        AUTO_FREE char *point = strndup(path, length);
        if (!TRY(point ? make_part(point, !path[length], directory || path[length]) : -ENOMEM))
            return (int)length;
    }
}

bool etc_copy_has(const char *path)
{
    GUARD(&copy.lock);
    AUTO_BUF struct buf place = {0};
    struct stat status;
    return copy.path.length && path_is_within(path, ETC) && locate(path, &place) == 0 &&
           lstat(place.data, &status) == 0 && status.st_size > 0;
}

bool etc_copy_withholds(const char *path)
{
    AUTO_FREE char *own = strdup(path);
    struct stat status;
    return own && starts_with(path, ETC "/") && !etc_is_replaced(path + strlen(ETC "/")) &&
           !path_is_within(path, ETC "/alternatives") && !etc_copy_has(path) &&
           lies_in_public(own) && lstat(path, &status) == 0 && status.st_size > 0 &&
           access(path, R_OK) == 0;
}

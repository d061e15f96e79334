#include "snapd/init/files.h"

#include "fs/base/clock.h"
#include "fs/base/io.h"
#include "fs/base/phrase.h"

#include <fcntl.h>
#include <grp.h>
#include <limits.h>
#include <pwd.h>
#include <stdarg.h>
#include <sys/stat.h>
#include <sys/xattr.h>

int record_add(struct buf *record, const char *name, const char *format, ...)
{
    AUTO_FREE char *value = NULL;
    va_list arguments;
    va_start(arguments, format);
    int length = vasprintf(&value, format, arguments);
    va_end(arguments);
    if (length < 0)
        value = NULL;
    return value ? buf_printf(record, "%s=", name) ?: buf_add_string(record, value) : -ENOMEM;
}

int record_print(struct buf *record)
{
    TRY(buf_add(record, "", 1) ?: write_all(STDOUT_FILENO, record->data, record->length));
    buf_resize(record, 0);
    return 0;
}

static const char *find_user(FILE *accounts, unsigned id)
{
    for (const struct passwd *user; (user = fgetpwent(accounts));)
        if (user->pw_uid == id)
            return user->pw_name;
    return NULL;
}

static const char *find_group(FILE *accounts, unsigned id)
{
    for (const struct group *group; (group = fgetgrent(accounts));)
        if (group->gr_gid == id)
            return group->gr_name;
    return NULL;
}

struct accounts {
    const char *path;
    const char *(*find)(FILE *accounts, unsigned id);
    unsigned last_id;
    struct phrase last_name;
};

/* A static program cannot ask the name service, so it reads the file. */
static const char *name_of(struct accounts *accounts, unsigned id)
{
    if (*accounts->last_name.text && accounts->last_id == id)
        return accounts->last_name.text;
    FILE *file = fopen(accounts->path, "re");
    const char *name = file ? accounts->find(file, id) : NULL;
    accounts->last_id = id;
    accounts->last_name = name ? phrase("%s", name) : phrase("%u", id);
    if (file)
        fclose(file);
    return accounts->last_name.text;
}

static int add_attributes(struct buf *record, const char *path)
{
    static char names[XATTR_LIST_MAX], value[XATTR_SIZE_MAX];
    ssize_t total = listxattr(path, names, sizeof(names));
    for (const char *name = names; name - names < total; name += strlen(name) + 1) {
        ssize_t length = starts_with(name, "user.") && !strchr(name, '=')
                             ? getxattr(path, name, value, sizeof(value))
                             : -1;
        TRY(length < 0 ? 0 : record_add(record, name, "%.*s", (int)length, value));
    }
    return 0;
}

static int add_target(struct buf *record, const char *path)
{
    char target[PATH_MAX + 1] = "";
    AUTO_FREE char *real = realpath(path, NULL);
    if (!real && readlink(path, target, PATH_MAX) < 0)
        return last_error();
    struct stat status;
    if (stat(path, &status) == 0)
        TRY(record_add(record, "target_mode", "%u", status.st_mode));
    return record_add(record, "target", "%s", real ?: target);
}

int record_describe(struct buf *record, const char *path)
{
    static struct accounts users = {.path = "/etc/passwd", .find = find_user},
                           groups = {.path = "/etc/group", .find = find_group};
    struct stat status;
    if (lstat(path, &status) < 0)
        return last_error();
    TRY(record_add(record, "path", "%s", path));
    TRY(record_add(record, "mode", "%u", status.st_mode));
    TRY(record_add(record, "size", "%lld", (long long)status.st_size));
    TRY(record_add(record, "modified", "%lld", (long long)status.st_mtim.tv_sec));
    TRY(record_add(record, "nanoseconds", "%ld", status.st_mtim.tv_nsec));
    TRY(record_add(record, "owner", "%s", name_of(&users, status.st_uid)));
    TRY(record_add(record, "group", "%s", name_of(&groups, status.st_gid)));
    return S_ISLNK(status.st_mode) ? add_target(record, path) : add_attributes(record, path);
}

int record_print_file(const char *path)
{
    AUTO_BUF struct buf record = {0};
    return record_describe(&record, path) ?: record_print(&record);
}

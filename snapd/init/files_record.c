#include "snapd/init/files.h"

#include "fs/base/clock.h"
#include "fs/base/io.h"
#include "fs/base/phrase.h"

#include <fcntl.h>
#include <limits.h>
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

struct accounts {
    const char *path;
    struct buf text;
};

/* A static program cannot ask the name service, so it reads NAME:PASSWORD:ID lines itself. */
static struct phrase name_of(struct accounts *accounts, unsigned id)
{
    if (!accounts->text.data)
        read_file(AT_FDCWD, accounts->path, &accounts->text);
    struct phrase wanted = phrase(":%u:", id);
    for (const char *line = buf_text(&accounts->text); *line;) {
        const char *end = strchrnul(line, '\n'), *password = memchr(line, ':', end - line);
        if (password && starts_with(strchrnul(password + 1, ':'), wanted.text))
            return phrase("%.*s", (int)(password - line), line);
        line = end + (*end != '\0');
    }
    return phrase("%u", id);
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
    static struct accounts users = {.path = "/etc/passwd"}, groups = {.path = "/etc/group"};
    struct stat status;
    if (lstat(path, &status) < 0)
        return last_error();
    TRY(record_add(record, "path", "%s", path));
    TRY(record_add(record, "mode", "%u", status.st_mode));
    TRY(record_add(record, "size", "%lld", (long long)status.st_size));
    TRY(record_add(record, "modified", "%lld", (long long)status.st_mtim.tv_sec));
    TRY(record_add(record, "nanoseconds", "%ld", status.st_mtim.tv_nsec));
    TRY(record_add(record, "owner", "%s", name_of(&users, status.st_uid).text));
    TRY(record_add(record, "group", "%s", name_of(&groups, status.st_gid).text));
    return S_ISLNK(status.st_mode) ? add_target(record, path) : add_attributes(record, path);
}

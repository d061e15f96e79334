#include "snapd/init/files.h"

#include "fs/base/directory.h"

#include <fcntl.h>
#include <stdio.h>
#include <sys/stat.h>

/* Makes a path absolute, with ~ for the home. A ".." stays, as a symlink may precede it. */
static int resolve(const char *path, struct buf *out)
{
    bool in_home = path_is_within(path, "~");
    AUTO_FREE char *here = getcwd(NULL, 0);
    const char *base = *path == '/' ? "" : in_home ? getenv("HOME") : here;
    AUTO_BUF struct buf joined = {0};
    TRY(buf_printf(&joined, "%s/%s", base ?: "", path + in_home));
    for (char *rest = joined.data, *name; (name = strsep(&rest, "/"));)
        TRY(*name && strcmp(name, ".") != 0 ? buf_printf(out, "/%s", name) : 0);
    return out->length ? 0 : buf_printf(out, "/");
}

static int make_parents(const char *path)
{
    AUTO_FREE char *parent = strndup(path, (size_t)(strrchr(path, '/') - path) ?: 1);
    int r = parent ? make_directories(parent, 0777) : -ENOMEM;
    return r == -EEXIST ? -ENOTDIR : r;
}

static int do_stat(const char *path, char **more)
{
    (void)more;
    return record_print_file(path);
}

static int list(const char *path, long depth)
{
    AUTO_STRINGS struct strings names = {0};
    AUTO_CLOSE int directory = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    TRY(directory < 0 ? last_error() : list_directory(directory, &names));
    close_fd(&directory);
    ARRAY_EACH (name, &names) {
        AUTO_BUF struct buf child = {0};
        struct stat status;
        TRY(buf_printf(&child, "%s/%s", path[1] ? path : "", *name));
        TRY(ok_if_missing(record_print_file(child.data)));
        if (depth > 1 && lstat(child.data, &status) == 0 && S_ISDIR(status.st_mode)) {
            int r = list(child.data, depth - 1);
            TRY(r == -EACCES ? 0 : ok_if_missing(r));
        }
    }
    return 0;
}

static int do_list(const char *path, char **more)
{
    return list(path, *more ? strtol(*more, NULL, 10) : 1);
}

static int do_mkdir(const char *path, char **more)
{
    (void)more;
    struct stat status;
    if (stat(path, &status) == 0)
        return S_ISDIR(status.st_mode) ? -EEXIST : -ENOTDIR;
    return make_directories(path, 0777) ?: record_print_file(path);
}

static int do_move(const char *path, char **more)
{
    AUTO_BUF struct buf destination = {0};
    TRY(*more ? resolve(*more, &destination) : -EINVAL);
    TRY(lstat(path, &(struct stat){0}) < 0 ? last_error() : make_parents(destination.data));
    return rename(path, destination.data) < 0 ? last_error() : record_print_file(destination.data);
}

static int do_remove(const char *path, char **more)
{
    (void)more;
    return path[1] ? ok_if_missing(remove_tree(AT_FDCWD, path)) : -EINVAL;
}

static int do_read(const char *path, char **more)
{
    (void)more;
    return content_print(path);
}

static int do_write(const char *path, char **more)
{
    return make_parents(path) ?: content_replace(path, more) ?: record_print_file(path);
}

static int do_watch(const char *path, char **more)
{
    return files_watch(path, *more && strcmp(*more, "recursive") == 0);
}

static int do_usage(const char *path, char **more)
{
    (void)more;
    return files_usage(path);
}

static int perform(const char *name, const char *path, char **more)
{
    static const struct {
        const char *name;
        int (*perform)(const char *path, char **more);
    } operations[] = {{"stat", do_stat},   {"list", do_list},     {"mkdir", do_mkdir},
                      {"move", do_move},   {"remove", do_remove}, {"read", do_read},
                      {"write", do_write}, {"watch", do_watch},   {"usage", do_usage}};
    for (size_t i = 0; i < COUNT_OF(operations); i++)
        if (strcmp(operations[i].name, name) == 0)
            return operations[i].perform(path, more);
    return -ENOSYS;
}

int files_main(char **arguments)
{
    AUTO_BUF struct buf path = {0}, record = {0};
    int r = arguments[0] && arguments[1] ? resolve(arguments[1], &path) : -EINVAL;
    r = r ?: perform(arguments[0], path.data, arguments + 2);
    if (r < 0 && record_add(&record, "errno", "%d", -r) == 0 &&
        record_add(&record, "path", "%s", buf_text(&path)) == 0)
        record_print(&record);
    return r < 0;
}

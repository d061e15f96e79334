#include "fs/base/directory.h"

#include <fcntl.h>
#include <linux/openat2.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/syscall.h>

int open_resolving(int directory, const char *path, int flags, uint64_t resolve)
{
    struct open_how how = {.flags = (uint64_t)(flags | O_CLOEXEC), .resolve = resolve};
    int fd = (int)syscall(SYS_openat2, directory, *path ? path : ".", &how, sizeof(how));
    return fd < 0 ? last_error() : fd;
}

int list_directory(int directory, struct strings *names)
{
    AUTO_CLOSE int fd = openat(directory, ".", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    AUTO(closedirp) DIR *stream = fd < 0 ? NULL : fdopendir(fd);
    if (!stream)
        return last_error();
    steal_fd(&fd);
    for (struct dirent *entry; errno = 0, (entry = readdir(stream));)
        if (strcmp(entry->d_name, ".") != 0 && strcmp(entry->d_name, "..") != 0)
            TRY(strings_add(names, entry->d_name));
    if (errno)
        return last_error();
    strings_sort(names);
    return 0;
}

int make_directories(const char *path, mode_t mode)
{
    if (mkdir(path, mode) == 0 || errno == EEXIST)
        return 0;
    const char *slash = strrchr(path, '/');
    if (errno != ENOENT || !slash || slash == path)
        return last_error();
    AUTO_FREE char *parent = strndup(path, (size_t)(slash - path));
    if (!parent)
        return -ENOMEM;
    TRY(make_directories(parent, mode));
    return mkdir(path, mode) == 0 || errno == EEXIST ? 0 : last_error();
}

int open_empty_directory(const char *path, bool *made, struct error *error)
{
    *made = mkdir(path, 0700) == 0;
    if (!*made && errno != EEXIST)
        return FAIL_ERRNO(error, last_error(), "cannot create the directory %s", path);
    AUTO_CLOSE int fd = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    AUTO_STRINGS struct strings names = {0};
    int r = fd < 0 ? last_error() : list_directory(fd, &names);
    if (r < 0)
        return FAIL_ERRNO(error, r, "cannot use %s", path);
    if (names.count)
        return FAIL_HINT(error, -EEXIST, "name a new or empty directory", "%s is not empty", path);
    return steal_fd(&fd);
}

int remove_tree(int directory, const char *name)
{
    if (unlinkat(directory, name, 0) == 0)
        return 0;
    if (errno != EISDIR)
        return last_error();
    fchmodat(directory, name, 0700, AT_SYMLINK_NOFOLLOW);
    AUTO_CLOSE int fd = openat(directory, name, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    if (fd < 0)
        return last_error();
    AUTO_STRINGS struct strings names = {0};
    TRY(list_directory(fd, &names));
    ARRAY_EACH (child, &names)
        TRY(remove_tree(fd, *child));
    return unlinkat(directory, name, AT_REMOVEDIR) == 0 ? 0 : last_error();
}

bool path_is_within(const char *path, const char *top)
{
    size_t length = strlen(top);
    if (strncmp(path, top, length) != 0)
        return false;
    return length == 0 || top[length - 1] == '/' || path[length] == '\0' || path[length] == '/';
}

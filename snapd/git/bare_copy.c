#include "snapd/git/bare_copy.h"

#include "fs/base/directory.h"
#include "fs/base/io.h"
#include "fs/merge/repository.h"
#include "fs/transfer/host.h"

#include <fcntl.h>
#include <stdarg.h>
#include <stdio.h>

struct object_directory {
    const struct bare_copy *copy;
    const char *name;
};

static bool is_object_file(const char *directory, const char *name)
{
    const char *ending = strrchr(name, '.') ?: "";
    if (strcmp(directory, "pack") == 0)
        return strcmp(ending, ".pack") == 0 || strcmp(ending, ".idx") == 0;
    return !name[strspn(name, HEX_DIGITS)];
}

static int create(const struct bare_copy *copy, const char *name)
{
    AUTO_BUF struct buf path = {0}, above = {0};
    TRY(buf_printf(&path, "%s/%s", copy->path, name) ?: path_split(path.data, &above, &name));
    TRY(make_directories(above.data, 0700));
    int fd = open(path.data, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    return fd < 0 ? last_error() : fd;
}

int bare_copy_put(const struct bare_copy *copy, const char *name, const char *format, ...)
{
    AUTO_CLOSE int fd = create(copy, name);
    TRY(fd);
    va_list arguments;
    va_start(arguments, format);
    int written = vdprintf(fd, format, arguments);
    va_end(arguments);
    return written < 0 ? last_error() : 0;
}

static int copy_file(const struct bare_copy *copy, const struct entry *entry, const char *name)
{
    struct inode inode;
    TRY(inode_get(copy->tree, entry->id, &inode));
    AUTO_CLOSE int fd = create(copy, name);
    return fd < 0 ? fd : host_write_data(fd, copy->tree, &inode, copy->progress);
}

static int copy_object_file(void *context, const struct entry *entry)
{
    const struct object_directory *directory = context;
    const struct bare_copy *copy = directory->copy;
    AUTO_BUF struct buf name = {0}, lent = {0};
    if (!S_ISREG(entry->type) || !is_object_file(directory->name, entry->name))
        return 0;
    TRY(buf_printf(&name, "objects/%s/%s", directory->name, entry->name));
    TRY(copy->lender ? buf_printf(&lent, "%s/%s", copy->lender, name.data) : 0);
    return lent.length && access(lent.data, F_OK) == 0 ? 0 : copy_file(copy, entry, name.data);
}

static int copy_object_directory(void *context, const struct entry *entry)
{
    struct object_directory directory = {context, entry->name};
    bool loose = strlen(entry->name) == 2 && strspn(entry->name, HEX_DIGITS) == 2;
    return S_ISDIR(entry->type) && (loose || strcmp(entry->name, "pack") == 0)
               ? entry_list(directory.copy->tree, entry->id, 0, copy_object_file, &directory)
               : 0;
}

/* Its history ends where the lender's does; without one, where the workspace's does. */
static int copy_shallow(const struct bare_copy *copy)
{
    AUTO_BUF struct buf path = {0}, list = {0};
    TRY(copy->lender ? buf_printf(&path, "%s/shallow", copy->lender)
                     : content_read_at(copy->tree, copy->repository, "shallow", &list));
    if (copy->lender)
        read_file(AT_FDCWD, path.data, &list);
    return list.length ? bare_copy_put(copy, "shallow", "%s", list.data) : 0;
}

int bare_copy_make(const struct bare_copy *copy)
{
    TRY(bare_copy_put(copy, "HEAD", "ref: refs/heads/none\n"));
    TRY(bare_copy_put(copy, "refs/heads/.keep", "%s", ""));
    TRY(bare_copy_put(copy, "objects/info/alternates", "%s%s\n", copy->lender ?: "",
                      copy->lender ? "/objects" : ""));
    if (copy->is_sha256)
        TRY(bare_copy_put(
            copy, "config",
            "[core]\nrepositoryformatversion = 1\n[extensions]\nobjectformat = sha256\n"));
    AUTO_BUF struct buf path = {0};
    struct inode objects;
    TRY(copy_shallow(copy) ?: buf_printf(&path, "%s/objects", copy->repository));
    TRY(content_find(copy->tree, path.data, &objects));
    return S_ISDIR(objects.mode)
               ? entry_list(copy->tree, objects.id, 0, copy_object_directory, (void *)copy)
               : 0;
}

static int copy_index_file(void *copy, const struct entry *entry)
{
    bool wanted = strcmp(entry->name, "index") == 0 || starts_with(entry->name, "sharedindex.");
    return wanted && S_ISREG(entry->type) ? copy_file(copy, entry, entry->name) : 0;
}

int bare_copy_add_index(const struct bare_copy *copy)
{
    struct inode repository;
    TRY(content_find(copy->tree, copy->repository, &repository));
    return entry_list(copy->tree, repository.id, 0, copy_index_file, (void *)copy);
}

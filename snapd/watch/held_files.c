/*
 * inotify reports a write through a mapping only when the file is closed. Until then /proc is the
 * only evidence, and reading all of it is slow on a desktop. But the first write to a new mapping
 * takes a page fault, so a process whose count of faults has not moved need not be read again.
 */
#include "snapd/watch/held_files.h"

#include "fs/base/directory.h"
#include "fs/base/io.h"

#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <sys/stat.h>

struct process {
    struct table_link link;
    unsigned long long started, faults;
    struct strings files; /* absolute */
};

static void process_free(void *process)
{
    strings_free(&((struct process *)process)->files);
    free(process);
}

void held_memo_release(struct held_memo *memo)
{
    table_clear(&memo->processes, process_free);
}

/* Gives the field of that number in proc_pid_stat(5). `rest` starts after the second, the name. */
static unsigned long long stat_field(const char *rest, int number)
{
    for (int at = 3; rest && at < number; at++)
        rest = strchr(rest + 1, ' ');
    return rest ? strtoull(rest, NULL, 10) : 0;
}

/* Returns false for a process that has ended, and for one with no memory of its own. */
static bool read_counts(int directory, struct process *out)
{
    char text[1024] = "";
    AUTO_CLOSE int fd = openat(directory, "stat", O_RDONLY | O_CLOEXEC);
    const char *rest = fd >= 0 && read(fd, text, sizeof(text) - 1) > 0 ? strrchr(text, ')') : NULL;
    if (!rest)
        return false;
    out->faults = stat_field(rest + 1, 10) + stat_field(rest + 1, 12);
    out->started = stat_field(rest + 1, 22);
    return stat_field(rest + 1, 23) != 0;
}

static int add_open_files(int directory, struct strings *out)
{
    AUTO_CLOSE int fds = openat(directory, "fd", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    AUTO_STRINGS struct strings names = {0};
    if (fds < 0 || list_directory(fds, &names) < 0)
        return 0;
    ARRAY_EACH (name, &names) {
        char target[PATH_MAX];
        ssize_t length = readlinkat(fds, *name, target, sizeof(target));
        if (length > 0 && *target == '/')
            TRY(strings_printf(out, "%.*s", (int)length, target));
    }
    return 0;
}

/* A line starts with the addresses and the permissions, which end in s if the mapping is shared. */
static int add_mapped_files(int directory, struct strings *out)
{
    AUTO_BUF struct buf maps = {0};
    if (read_file(directory, "maps", &maps) < 0)
        return 0;
    for (char *rest = maps.data, *line; (line = strsep(&rest, "\n"));) {
        const char *permissions = strchr(line, ' '), *path = strchr(line, '/');
        if (permissions && path && permissions[sizeof("rwx")] == 's')
            TRY(strings_add(out, path));
    }
    return 0;
}

/* Moves the process from `known` to `seen`, or reads it anew. */
static int visit_process(int proc, const char *name, struct table *known, struct table *seen)
{
    uint64_t pid = strtoull(name, NULL, 10);
    struct process now = {0};
    AUTO_CLOSE int directory = pid && pid != (uint64_t)getpid()
                                   ? openat(proc, name, O_PATH | O_DIRECTORY | O_CLOEXEC)
                                   : -1;
    if (directory < 0 || !read_counts(directory, &now))
        return 0;
    struct process *process = (struct process *)table_find(known, pid, NULL);
    if (process && process->started == now.started && process->faults == now.faults) {
        table_remove(known, &process->link);
        table_insert(seen, &process->link, pid);
        return 0;
    }
    if (!(process = malloc(sizeof(*process))))
        return -ENOMEM;
    *process = now;
    table_insert(seen, &process->link, pid);
    return add_open_files(directory, &process->files)
               ?: add_mapped_files(directory, &process->files);
}

static int refresh(struct held_memo *memo)
{
    AUTO_CLOSE int proc = open("/proc", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    AUTO_STRINGS struct strings names = {0};
    struct table seen = {0};
    int r = proc < 0 ? last_error() : list_directory(proc, &names);
    ARRAY_EACH (name, &names)
        r = r ?: visit_process(proc, *name, &memo->processes, &seen);
    held_memo_release(memo);
    memo->processes = seen;
    if (r < 0)
        held_memo_release(memo);
    return r;
}

static int list_below(struct held_memo *memo, const char *directory, struct strings *out)
{
    GUARD(&memo->lock);
    TRY(refresh(memo));
    TABLE_EACH (link, &memo->processes)
        ARRAY_EACH (path, &((const struct process *)link)->files)
            if (path_is_within(*path, directory))
                TRY(strings_add(out, *path));
    return 0;
}

int held_files_list(struct held_memo *memo, const char *directory, struct strings *out)
{
    AUTO(held_memo_release) struct held_memo fresh = {0};
    AUTO_STRINGS struct strings paths = {0};
    struct stat status;
    TRY(list_below(memo ?: &fresh, directory, &paths));
    ARRAY_EACH (path, &paths)
        if (lstat(*path, &status) == 0 && S_ISREG(status.st_mode))
            TRY(strings_add(out, *path + strlen(directory) + 1));
    return 0;
}

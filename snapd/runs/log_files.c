#include "snapd/runs/log_files.h"

#include "fs/base/directory.h"
#include "fs/base/io.h"

#include <fcntl.h>

static int open_with(int logs, json_int_t run, const char *suffix, int flags)
{
    int fd = openat(logs, phrase("r%lld.%s", run, suffix).text, flags | O_CLOEXEC, 0600);
    return fd < 0 ? last_error() : fd;
}

int log_file_open(int logs, json_int_t run, const char *suffix)
{
    return open_with(logs, run, suffix, O_RDONLY);
}

int log_file_create(int logs, json_int_t run, const char *suffix)
{
    return open_with(logs, run, suffix, O_WRONLY | O_CREAT | O_TRUNC);
}

int log_file_read(int logs, json_int_t run, const char *suffix, struct buf *out)
{
    AUTO_CLOSE int fd = log_file_open(logs, run, suffix);
    return fd < 0 ? fd : read_rest(fd, out);
}

/* A run has its record before it prints anything. */
int log_files_sweep(struct daemon *daemon)
{
    AUTO_STRINGS struct strings names = {0};
    TRY(list_directory(daemon->logs, &names));
    ARRAY_EACH (name, &names)
        if (**name == 'r' && catalog_has(daemon->store, KEY_RUN(strtoll(*name + 1, NULL, 10))) == 0)
            unlinkat(daemon->logs, *name, 0);
    return 0;
}

#include "fs/base/open_files.h"

#include "fs/base/directory.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>

struct identity {
    dev_t device;
    ino_t inode;
};

static bool leads_to(int directory, const char *link, struct identity file)
{
    struct statx status;
    return statx(directory, link, AT_STATX_DONT_SYNC | AT_NO_AUTOMOUNT, STATX_INO, &status) == 0 &&
           (!file.inode || status.stx_ino == file.inode) &&
           makedev(status.stx_dev_major, status.stx_dev_minor) == file.device;
}

/* A process that has ended, or is not ours to look into, has nothing open. */
static bool process_has_open(int proc, const char *pid, struct identity file)
{
    AUTO_CLOSE int process = openat(proc, pid, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    AUTO_CLOSE int fds = openat(process, "fd", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    AUTO_STRINGS struct strings names = {0};
    if (fds < 0 || list_directory(fds, &names) < 0)
        return false;
    ARRAY_EACH (name, &names)
        if (leads_to(fds, *name, file))
            return true;
    return leads_to(process, "cwd", file);
}

int file_is_open_elsewhere(dev_t device, ino_t inode)
{
    AUTO_CLOSE int proc = open("/proc", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    AUTO_STRINGS struct strings names = {0};
    TRY(proc < 0 ? last_error() : list_directory(proc, &names));
    ARRAY_EACH (name, &names) {
        long pid = strtol(*name, NULL, 10);
        if (pid > 0 && pid != getpid() &&
            process_has_open(proc, *name, (struct identity){device, inode}))
            return (int)pid;
    }
    return 0;
}

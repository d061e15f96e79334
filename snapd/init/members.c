/*
 * The processes of a run are those in its user namespace, which its filter lets none of them leave.
 * That holds where a session, a process group or a parent would not, and needs no cgroup.
 */
#include "fs/base/io.h"
#include "snapd/init/init.h"

#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <sys/stat.h>

enum {
    MAX_PASSES = 8 /* other runs may be forking all the while */
};

static bool signal_listed(ino_t wanted, int signal)
{
    AUTO(closedirp) DIR *proc = opendir("/proc");
    bool found = !proc;
    for (struct dirent *entry; proc && (entry = readdir(proc));) {
        pid_t pid = (pid_t)strtol(entry->d_name, NULL, 10);
        char path[32];
        struct stat status;
        snprintf(path, sizeof(path), "%d/ns/user", pid);
        if (pid > 1 && fstatat(dirfd(proc), path, &status, 0) == 0 && status.st_ino == wanted) {
            kill(pid, signal);
            found = true;
        }
    }
    return found;
}

static long last_pid(void)
{
    AUTO_BUF struct buf text = {0};
    read_file(AT_FDCWD, "/proc/sys/kernel/ns_last_pid", &text);
    return strtol(buf_text(&text), NULL, 10);
}

/* A process can fork and exit during a listing, so only a quiet pass proves absence. */
bool members_signal(int user_namespace, int signal)
{
    struct stat status;
    if (fstat(user_namespace, &status) < 0)
        return false;
    for (int pass = 0; pass < MAX_PASSES; pass++) {
        long before = last_pid();
        if (signal_listed(status.st_ino, signal))
            return true;
        if (last_pid() == before)
            break;
    }
    return false;
}

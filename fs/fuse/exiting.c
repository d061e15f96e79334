#include "fs/fuse/exiting.h"

#include "fs/base/cleanup.h"
#include "fs/base/clock.h"
#include "fs/base/io.h"
#include "fs/base/phrase.h"
#include "fs/base/proc_text.h"

#include <dirent.h>
#include <fcntl.h>
#include <string.h>
#include <sys/sysmacros.h>

enum {
    PF_EXITING = 4,         /* among the flags in /proc/ID/stat */
    FIELDS_UP_TO_FLAGS = 7, /* from the end of the name */
    ANY_MOUNT = -1,
};

/* Returns a thread's state as a letter, or 0 unless it is exiting. */
static char exiting_state(pid_t thread)
{
    AUTO_BUF struct buf stat = {0};
    read_file(AT_FDCWD, phrase("/proc/%d/stat", thread).text, &stat);
    const char *name_end = strrchr(buf_text(&stat), ')'), *flags = name_end;
    for (int i = 0; flags && i < FIELDS_UP_TO_FLAGS; i++)
        flags = strchr(flags + 1, ' ');
    if (!flags || !(strtoul(flags, NULL, 10) & PF_EXITING))
        return 0;
    return name_end[2];
}

/* A thread leaves its mount namespace only after its pages are written. */
static bool sees_mount(pid_t thread, dev_t device, long mount_id)
{
    AUTO_BUF struct buf table = {0};
    struct phrase numbers = phrase(" %u:%u ", major(device), minor(device));
    read_file(AT_FDCWD, phrase("/proc/%d/mountinfo", thread).text, &table);
    for (char *rest = table.data, *line; (line = strsep(&rest, "\n"));)
        if (strstr(line, numbers.text) &&
            (mount_id == ANY_MOUNT || strtol(line, NULL, 10) == mount_id))
            return true;
    return false;
}

static bool thread_has_open(pid_t thread, dev_t device, ino_t inode)
{
    AUTO(closedirp) DIR *fds = opendir(phrase("/proc/%d/fdinfo", thread).text);
    for (struct dirent *entry; fds && (entry = readdir(fds));) {
        AUTO_BUF struct buf info = {0};
        if (*entry->d_name != '.' && read_file(dirfd(fds), entry->d_name, &info) == 0 &&
            number_after(&info, "\nino:") == inode &&
            (octal_number_after(&info, "\nflags:") & O_ACCMODE) == O_RDWR &&
            sees_mount(thread, device, (long)number_after(&info, "\nmnt_id:")))
            return true;
    }
    return false;
}

/* Returns 0 after the last. */
static pid_t next_exiting_thread(DIR *threads)
{
    for (struct dirent *entry; threads && (entry = readdir(threads));) {
        pid_t thread = (pid_t)strtol(entry->d_name, NULL, 10);
        if (thread > 0 && exiting_state(thread))
            return thread;
    }
    return 0;
}

/* The first thread stays, as a zombie, until the others have gone. */
static DIR *open_threads_if_exiting(pid_t process)
{
    return exiting_state(process) ? opendir(phrase("/proc/%d/task", process).text) : NULL;
}

bool exiting_has_open(pid_t process, dev_t device, ino_t inode)
{
    AUTO(closedirp) DIR *threads = open_threads_if_exiting(process);
    for (pid_t thread; (thread = next_exiting_thread(threads));)
        if (thread_has_open(thread, device, inode))
            return true;
    return false;
}

static bool thread_is_blocked(pid_t thread, dev_t device)
{
    while (sees_mount(thread, device, ANY_MOUNT)) {
        char state = exiting_state(thread);
        if (state != 'R')
            return state == 'D' && sees_mount(thread, device, ANY_MOUNT);
        clock_sleep(MILLISECOND);
    }
    return false;
}

bool exiting_is_blocked(pid_t process, dev_t device)
{
    AUTO(closedirp) DIR *threads = open_threads_if_exiting(process);
    for (pid_t thread; (thread = next_exiting_thread(threads));)
        if (thread_is_blocked(thread, device))
            return true;
    return false;
}

#include "snapd/init/memory_use.h"

#include "fs/base/bytes.h"
#include "fs/base/directory.h"
#include "fs/base/io.h"
#include "fs/base/phrase.h"
#include "fs/base/proc_text.h"

#include <fcntl.h>
#include <linux/kcmp.h>
#include <linux/magic.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/vfs.h>

enum {
    BLOCK_SIZE = 512
};

void memory_use_release(struct memory_use *use)
{
    map_free(&use->files);
}

/* Once a process's first thread has ended, only the others tell of its memory. */
static struct phrase read_status(pid_t pid, struct buf *status)
{
    struct phrase place = phrase("/proc/%d", pid);
    read_file(AT_FDCWD, phrase("%s/status", place.text).text, status);
    if (strstr(buf_text(status), "\nRssAnon:"))
        return place;
    AUTO_CLOSE int tasks = open(phrase("%s/task", place.text).text, O_PATH | O_CLOEXEC);
    AUTO_STRINGS struct strings threads = {0};
    list_directory(tasks, &threads);
    ARRAY_EACH (thread, &threads) {
        place = phrase("/proc/%s", *thread);
        buf_resize(status, 0);
        read_file(AT_FDCWD, phrase("%s/status", place.text).text, status);
        if (strstr(buf_text(status), "\nRssAnon:"))
            break;
    }
    return place;
}

static void add_status(struct memory_use *use, const struct buf *status)
{
    use->private += (number_after(status, "\nRssAnon:") + number_after(status, "\nVmSwap:")) * KIB;
    use->mapped += number_after(status, "\nRssShmem:") * KIB;
}

void memory_use_add_roughly(struct memory_use *use, pid_t pid)
{
    AUTO_BUF struct buf status = {0};
    read_status(pid, &status);
    add_status(use, &status);
}

static bool may_be_in_memory(const char *path)
{
    return starts_with(path, "/memfd:") || starts_with(path, "/dev/") || starts_with(path, "/run/");
}

static bool is_on_tmpfs(const char *place, const char *fd)
{
    struct statfs filesystem;
    return statfs(phrase("%s/fd/%s", place, fd).text, &filesystem) == 0 &&
           filesystem.f_type == TMPFS_MAGIC;
}

/* A descriptor's link has the permissions with which it was opened. */
static void add_open_files(struct memory_use *use, const char *place)
{
    AUTO(closedirp) DIR *fds = opendir(phrase("%s/fd", place).text);
    for (struct dirent *entry; fds && (entry = readdir(fds));) {
        char path[16] = {0};
        struct stat link, file;
        if (readlinkat(dirfd(fds), entry->d_name, path, sizeof(path) - 1) < 0 ||
            !may_be_in_memory(path) ||
            fstatat(dirfd(fds), entry->d_name, &link, AT_SYMLINK_NOFOLLOW) < 0 ||
            !(link.st_mode & S_IWUSR) || fstatat(dirfd(fds), entry->d_name, &file, 0) < 0 ||
            !S_ISREG(file.st_mode) || !is_on_tmpfs(place, entry->d_name))
            continue;
        uint64_t key = (uint64_t)file.st_dev << 40 ^ file.st_ino;
        if (!map_get(&use->files, key) && map_set(&use->files, key, 1) == 0)
            use->written += (uint64_t)file.st_blocks * BLOCK_SIZE;
    }
}

/* A child of vfork() has all of its parent's pages, and no count of theirs shows that. */
void memory_use_add_exactly(struct memory_use *use, pid_t pid)
{
    AUTO_BUF struct buf status = {0}, pages = {0};
    struct phrase place = read_status(pid, &status);
    if (syscall(SYS_kcmp, pid, (pid_t)number_after(&status, "\nPPid:"), KCMP_VM, 0, 0) == 0)
        return;
    add_open_files(use, place.text);
    int r = read_file(AT_FDCWD, phrase("%s/smaps_rollup", place.text).text, &pages);
    if (r == -EACCES || r == -EPERM)
        add_status(use, &status);
    use->private +=
        (number_after(&pages, "\nPss_Anon:") + number_after(&pages, "\nSwapPss:")) * KIB;
    use->mapped += number_after(&pages, "\nPss_Shmem:") * KIB;
}

/*
 * Counts what a cgroup could not reclaim: anonymous pages, swap and shared memory. A check first
 * adds up the kernel's counters, which is cheap, but counts a page for each process that shares it.
 * Only if that sum is over the limit does it walk page tables and descriptors, to count each page
 * once.
 *
 * Checks come sooner as the room shrinks, so a run gets little past its limit.
 */
#include "snapd/init/memory_watch.h"

#include "fs/base/bytes.h"
#include "fs/base/clock.h"
#include "fs/base/directory.h"
#include "fs/base/io.h"
#include "fs/base/map.h"
#include "fs/base/phrase.h"

#include <fcntl.h>
#include <linux/kcmp.h>
#include <linux/magic.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <sys/syscall.h>
#include <sys/sysinfo.h>
#include <sys/vfs.h>

#define LONGEST_PAUSE (250 * MILLISECOND)
#define SHORTEST_PAUSE (10 * MILLISECOND)

enum {
    BYTES_PER_NANOSECOND = 4, /* faster than a process fills new pages */
    REST_FACTOR = 10,         /* a check is followed by a pause of this many times its CPU time */
    BLOCK_SIZE = 512,
};

struct use {
    uint64_t private, mapped; /* the latter is shared memory */
    uint64_t written;         /* the size of the files in memory that are open for writing */
    struct map files;         /* those, by device and inode */
};

static void use_release(struct use *use)
{
    map_free(&use->files);
}

static uint64_t number_after(const struct buf *text, const char *label)
{
    const char *found = strstr(buf_text(text), label);
    return found ? strtoull(found + strlen(label), NULL, 10) : 0;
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

static void add_status(struct use *use, const struct buf *status)
{
    use->private += (number_after(status, "\nRssAnon:") + number_after(status, "\nVmSwap:")) * KIB;
    use->mapped += number_after(status, "\nRssShmem:") * KIB;
}

static void add_roughly(void *use, pid_t pid)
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
static void add_open_files(struct use *use, const char *place)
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
static void add_exactly(void *context, pid_t pid)
{
    struct use *use = context;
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

static uint64_t machine_shared(void)
{
    struct sysinfo machine;
    return sysinfo(&machine) < 0 ? 0 : (uint64_t)machine.sharedram * machine.mem_unit;
}

/* The keeper works in the filesystem that holds /run and /dev/shm. */
static uint64_t workspace_shared(void)
{
    struct statvfs space;
    return statvfs(".", &space) < 0 ? 0 : (space.f_blocks - space.f_bfree) * space.f_frsize;
}

/* What has been added since `*base`, which never stays above the present. */
static uint64_t growth(uint64_t now, uint64_t *base)
{
    *base = min_u64(*base, now);
    return now - *base;
}

static void schedule(struct memory_watch *watch, uint64_t used, int64_t cost)
{
    uint64_t pause = (watch->limit - min_u64(used, watch->limit)) / BYTES_PER_NANOSECOND;
    pause = max_u64(min_u64(pause, LONGEST_PAUSE), SHORTEST_PAUSE);
    watch->due =
        clock_steady() + (int64_t)max_u64(pause, min_u64((uint64_t)cost * REST_FACTOR, SECOND));
}

void memory_watch_begin(struct memory_watch *watch, uint64_t limit)
{
    if (!limit)
        return;
    *watch = (struct memory_watch){limit, .machine_had = machine_shared(),
                                   .others_have = workspace_shared()};
    schedule(watch, 0, 0);
}

static int64_t own_cpu_time(void)
{
    struct timespec time = {0};
    clock_gettime(CLOCK_PROCESS_CPUTIME_ID, &time);
    return time.tv_sec * SECOND + time.tv_nsec;
}

/*
 * The three measures of shared memory overlap, so the largest counts. Nothing says who wrote a file
 * that has been closed, so those count only against a run that has been alone.
 */
bool memory_watch_check(struct memory_watch *watch, const struct members *members, bool alone)
{
    int64_t began = own_cpu_time();
    AUTO(use_release) struct use rough = {0}, exact = {0};
    if (!alone)
        memory_watch_note_company(watch);
    uint64_t left = alone ? growth(workspace_shared(), &watch->others_have) : 0;
    uint64_t possible = max_u64(growth(machine_shared(), &watch->machine_had), left);
    members_each(members, add_roughly, &rough);
    uint64_t used = rough.private + max_u64(rough.mapped, possible);
    if (used > watch->limit) {
        members_each(members, add_exactly, &exact);
        used = exact.private + max_u64(max_u64(exact.mapped, exact.written), left);
        watch->peak = max_u64(watch->peak, used);
    }
    schedule(watch, used, own_cpu_time() - began);
    return used > watch->limit;
}

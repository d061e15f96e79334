/*
 * Asking /proc about the processes that use a mount.
 *
 * A process that unmaps a file or calls exec waits for its pages to be written while it holds locks
 * that /proc takes. So a request's thread leaves such questions to another, and waits only so long.
 */
#include "fs/base/clock.h"
#include "fs/base/io.h"
#include "fs/base/phrase.h"
#include "fs/base/thread.h"
#include "fs/fuse/writers.h"

#include <fcntl.h>
#include <semaphore.h>
#include <stdio.h>
#include <sys/sysmacros.h>

#define PATIENCE (500 * MILLISECOND)

struct question {
    void (*answer)(struct question *question);
    pid_t thread;
    dev_t device;
    ino_t inode;
    struct mappers found;
    sem_t answered;
    atomic_int holders;
};

writer_id procfs_writer(pid_t thread)
{
    struct stat status;
    return stat(phrase("/proc/%d/ns/user", thread).text, &status) == 0 ? status.st_ino
                                                                       : WRITER_NOBODY;
}

static void question_release(struct question *question)
{
    if (--question->holders == 0)
        free(question);
}

static void *answer_main(void *argument)
{
    struct question *question = argument;
    question->answer(question);
    sem_post(&question->answered);
    question_release(question);
    return NULL;
}

/* Finds nobody if there is no answer in time. */
static struct mappers ask(const struct question *wanted)
{
    struct mappers found = {0};
    struct question *question = malloc(sizeof(*question));
    if (!question)
        return found;
    *question = *wanted;
    question->holders = 2;
    sem_init(&question->answered, 0, 0);
    struct timespec deadline = clock_timespec(clock_steady() + PATIENCE);
    if (thread_start_detached(answer_main, question) < 0)
        question->holders--;
    else if (sem_clockwait(&question->answered, CLOCK_MONOTONIC, &deadline) == 0)
        found = question->found;
    question_release(question);
    return found;
}

static void add_process(struct question *question, pid_t process)
{
    struct mappers *found = &question->found;
    writer_id writer = procfs_writer(process);
    if (writer == WRITER_NOBODY) /* it has just gone */
        writer = WRITER_UNKNOWN;
    for (unsigned i = 0; i < found->count; i++)
        if (found->writers[i] == writer)
            return;
    if (found->count < MAPPERS_MAX)
        found->writers[found->count++] = writer;
    else
        found->writers[0] = WRITER_UNKNOWN;
}

static void answer_writer(struct question *question)
{
    add_process(question, question->thread);
}

writer_id procfs_writer_warily(pid_t thread)
{
    struct mappers found = ask(&(struct question){.answer = answer_writer, .thread = thread});
    return found.count ? found.writers[0] : WRITER_UNKNOWN;
}

/* Asks for nothing that the kernel would pass on to a filesystem. */
static bool leads_to_file(const struct question *question, int directory, const char *link)
{
    struct statx status;
    return statx(directory, link, AT_STATX_DONT_SYNC, 0, &status) == 0 &&
           status.stx_ino == question->inode &&
           makedev(status.stx_dev_major, status.stx_dev_minor) == question->device;
}

/* A descriptor's link has the permissions with which it was opened, and a mapping needs both. */
static bool has_open(const struct question *question, pid_t process)
{
    AUTO(closedirp) DIR *fds = opendir(phrase("/proc/%d/fd", process).text);
    struct stat link;
    for (struct dirent *entry; fds && (entry = readdir(fds));)
        if (*entry->d_name != '.' && leads_to_file(question, dirfd(fds), entry->d_name) &&
            fstatat(dirfd(fds), entry->d_name, &link, AT_SYMLINK_NOFOLLOW) == 0 &&
            (link.st_mode & S_IRUSR) && (link.st_mode & S_IWUSR))
            return true;
    return false;
}

/* A line is "ADDRESSES rw-s OFFSET MAJOR:MINOR INODE PATH". */
static bool has_mapped(const struct question *question, pid_t process)
{
    AUTO_BUF struct buf maps = {0};
    struct phrase file = phrase(" %02x:%02x %llu ", major(question->device),
                                minor(question->device), (unsigned long long)question->inode);
    read_file(AT_FDCWD, phrase("/proc/%d/maps", process).text, &maps);
    for (char *rest = maps.data, *line; (line = strsep(&rest, "\n"));) {
        const char *access = strchr(line, ' ');
        if (strstr(line, file.text) && access[2] == 'w' && access[4] == 's')
            return true;
    }
    return false;
}

static void add_each(struct question *question, bool (*uses)(const struct question *, pid_t))
{
    AUTO(closedirp) DIR *proc = opendir("/proc");
    for (struct dirent *entry; proc && (entry = readdir(proc));) {
        pid_t process = (pid_t)strtol(entry->d_name, NULL, 10);
        if (process > 0 && process != getpid() && uses(question, process))
            add_process(question, process);
    }
}

/* Descriptors come first: they outlast the mappings of a process that is exiting. */
static void answer_mappers(struct question *question)
{
    if (question->thread && has_open(question, question->thread))
        add_process(question, question->thread);
    if (!question->found.count)
        add_each(question, has_open);
    if (!question->found.count)
        add_each(question, has_mapped);
}

struct mappers procfs_mappers(dev_t device, ino_t inode, pid_t likely)
{
    return ask(&(struct question){
        .answer = answer_mappers, .thread = likely, .device = device, .inode = inode});
}

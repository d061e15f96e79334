/*
 * Asking /proc about the processes that use a mount.
 *
 * A process that unmaps a file or calls exec waits for its pages to be written while it holds locks
 * that /proc takes. So a request's thread hands such queries to another thread, and waits only as
 * long as that one gets on.
 */
#include "fs/base/clock.h"
#include "fs/base/io.h"
#include "fs/base/phrase.h"
#include "fs/base/thread.h"
#include "fs/base/user_namespace.h"
#include "fs/fuse/exiting.h"
#include "fs/fuse/internal.h"

#include <fcntl.h>
#include <semaphore.h>
#include <stdio.h>
#include <sys/sysmacros.h>

#define PATIENCE (500 * MILLISECOND)

struct query {
    void (*answer)(struct query *query);
    struct writer_ids runs; /* its own copy, as it may outlive the mount */
    pid_t thread;
    struct mount_users users;
    dev_t device;
    ino_t inode;
    struct mappers found;
    struct openers openers;
    sem_t answered;
    atomic_uint visits; /* to processes, so far */
    atomic_int holders;
};

/* With --nested, a run's process may be in a namespace below the run's. */
writer_id procfs_writer(struct authors *authors, pid_t thread)
{
    AUTO_ARRAY struct writer_ids runs = {0};
    return authors_list_writers(authors, &runs) < 0
               ? WRITER_UNKNOWN
               : user_namespace_find(thread, runs.items, runs.count);
}

static void query_release(struct query *query)
{
    if (--query->holders)
        return;
    ARRAY_FREE(&query->runs);
    free(query);
}

static void *answer_main(void *argument)
{
    struct query *query = argument;
    query->answer(query);
    sem_post(&query->answered);
    query_release(query);
    return NULL;
}

static bool await_answer(struct query *query)
{
    unsigned visits;
    do {
        visits = query->visits;
        struct timespec deadline = clock_timespec(clock_steady() + PATIENCE);
        if (sem_clockwait(&query->answered, CLOCK_MONOTONIC, &deadline) == 0)
            return true;
    } while (visits != query->visits);
    return false;
}

/* Leaves `wanted` as it is if there is no answer in time. */
static void run_query(struct authors *authors, struct query *wanted)
{
    struct query *query = malloc(sizeof(*query));
    if (!query)
        return;
    *query = *wanted;
    query->holders = 2;
    sem_init(&query->answered, 0, 0);
    if (authors_list_writers(authors, &query->runs) < 0 ||
        thread_start_detached(answer_main, query) < 0) {
        query->holders--;
    } else if (await_answer(query)) {
        wanted->found = query->found;
        wanted->openers = query->openers;
    }
    query_release(query);
}

static void add_process(struct query *query, pid_t process)
{
    struct mappers *found = &query->found;
    writer_id writer = user_namespace_find(process, query->runs.items, query->runs.count);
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

static void answer_writer(struct query *query)
{
    add_process(query, query->thread);
}

writer_id procfs_writer_timed(struct authors *authors, pid_t thread)
{
    struct query query = {.answer = answer_writer, .thread = thread};
    run_query(authors, &query);
    return query.found.count ? query.found.writers[0] : WRITER_UNKNOWN;
}

enum opened {
    OPENED_NOTHING,
    OPENED_ANOTHER, /* file of the mount */
    OPENED_THE_FILE,
};

static bool can_inspect(pid_t process)
{
    return user_namespace_find(process, NULL, 0) != WRITER_NOBODY;
}

/*
 * Requests no attribute that the kernel would ask a filesystem for. A descriptor's link has the
 * permissions with which it was opened, and a mapping needs both.
 */
static enum opened opened_by(const struct query *query, pid_t process)
{
    AUTO(closedirp) DIR *fds = opendir(phrase("/proc/%d/fd", process).text);
    enum opened opened = OPENED_NOTHING;
    bool listed_any = false;
    struct statx file;
    struct stat link;
    for (struct dirent *entry; fds && opened != OPENED_THE_FILE && (entry = readdir(fds));) {
        if (*entry->d_name == '.')
            continue;
        listed_any = true;
        if (statx(dirfd(fds), entry->d_name, AT_STATX_DONT_SYNC, 0, &file) == 0 &&
            makedev(file.stx_dev_major, file.stx_dev_minor) == query->device &&
            fstatat(dirfd(fds), entry->d_name, &link, AT_SYMLINK_NOFOLLOW) == 0 &&
            (link.st_mode & S_IRUSR) && (link.st_mode & S_IWUSR))
            opened = file.stx_ino == query->inode ? OPENED_THE_FILE : OPENED_ANOTHER;
    }
    if (!listed_any && can_inspect(process) &&
        exiting_has_open(process, query->device, query->inode))
        return OPENED_THE_FILE;
    return opened;
}

static bool has_open_and_note(struct query *query, pid_t process)
{
    struct openers *openers = &query->openers;
    enum opened opened = opened_by(query, process);
    if (opened != OPENED_NOTHING && openers->count++ < OPENERS_MAX)
        openers->processes[openers->count - 1] = process;
    return opened == OPENED_THE_FILE;
}

/* A line is "ADDRESSES rw-s OFFSET MAJOR:MINOR INODE PATH". */
static bool has_mapped(struct query *query, pid_t process)
{
    AUTO_BUF struct buf maps = {0};
    struct phrase file = phrase(" %02x:%02x %llu ", major(query->device), minor(query->device),
                                (unsigned long long)query->inode);
    read_file(AT_FDCWD, phrase("/proc/%d/maps", process).text, &maps);
    for (char *rest = maps.data, *line; (line = strsep(&rest, "\n"));) {
        const char *access = strchr(line, ' ');
        if (strstr(line, file.text) && access[2] == 'w' && access[4] == 's')
            return true;
    }
    return false;
}

static bool waits_to_exit(struct query *query, pid_t process)
{
    return can_inspect(process) && exiting_is_blocked(process, query->device);
}

static void add_each(struct query *query, bool (*uses)(struct query *, pid_t))
{
    AUTO(closedirp) DIR *proc = opendir("/proc");
    for (struct dirent *entry; proc && (entry = readdir(proc));) {
        pid_t process = (pid_t)strtol(entry->d_name, NULL, 10);
        query->visits++;
        if (process > 0 && process != getpid() && uses(query, process))
            add_process(query, process);
    }
}

static void add_if_open(struct query *query, pid_t process)
{
    if (process && opened_by(query, process) == OPENED_THE_FILE)
        add_process(query, process);
}

/* Descriptors come first: they outlast the mappings of a process that is exiting. */
static int find_mappers(void *context)
{
    struct query *query = context;
    struct openers *openers = &query->openers;
    add_if_open(query, query->thread);
    if (query->found.count)
        return 0;
    for (unsigned i = 0; i < openers->count; i++)
        add_if_open(query, openers->processes[i]);
    if (query->found.count)
        return 0;
    *openers = (struct openers){0};
    add_each(query, has_open_and_note);
    if (openers->count > OPENERS_MAX)
        openers->count = 0;
    if (!query->found.count)
        add_each(query, has_mapped);
    if (!query->found.count)
        add_each(query, waits_to_exit);
    return 0;
}

static void answer_mappers(struct query *query)
{
    as_owner_of(&query->users, find_mappers, query);
}

struct mappers procfs_mappers(struct authors *authors, const struct mount *mount, ino_t inode,
                              pid_t likely, struct openers *openers)
{
    struct query query = {.answer = answer_mappers,
                          .thread = likely,
                          .users = mount->users,
                          .device = mount->device,
                          .inode = inode,
                          .openers = *openers};
    run_query(authors, &query);
    *openers = query.openers;
    return query.found;
}

/*
 * One thread at a time, the holder of reader_lock, reads requests and answers them: most take less
 * time than waking another thread would. Before a slow request it releases the lock.
 */
#include "fs/base/clock.h"
#include "fs/base/thread.h"
#include "fs/fuse/internal.h"
#include "fs/fuse/request_stats.h"

#include <linux/fuse.h>
#include <poll.h>
#include <sys/eventfd.h>

#define SPIN (50 * MICROSECOND) /* the next request usually comes sooner than a wake-up would */

struct worker {
    struct mount *mount;
    struct readahead readahead;
    char buffer[REQUEST_BUFFER] __attribute__((aligned(8)));
};

static _Thread_local bool has_turn;
static _Thread_local struct worker *self;

/* How many more threads of the process may spin. One CPU is always left to the callers. */
static atomic_int spin_permits;

static void count_spin_permits(void)
{
    spin_permits = (int)cpu_count() / 2;
}

static ssize_t read_spinning(struct mount *mount, char *buffer)
{
    ssize_t size;
    int64_t deadline = spin_permits-- > 0 ? clock_steady() + SPIN : 0;
    while ((size = read(mount->fd, buffer, REQUEST_BUFFER)) < 0 && errno == EAGAIN &&
           clock_steady() < deadline)
        continue;
    spin_permits++;
    return size;
}

/* Returns the size of the next request, or 0 when there will be none. */
static size_t receive(struct mount *mount, char *buffer)
{
    while (!mount->stopping && !mount->disconnected) {
        ssize_t size = read_spinning(mount, buffer);
        if (size > 0)
            return (size_t)size;
        if (errno == ENODEV || errno == ECONNABORTED)
            mount->disconnected = true;
        else
            poll((struct pollfd[]){{mount->fd, POLLIN, 0}, {mount->stop_event, POLLIN, 0}}, 2, -1);
    }
    return 0;
}

static void *worker_main(void *argument)
{
    AUTO_FREE struct worker *worker = argument;
    struct mount *mount = worker->mount;
    self = worker;
    for (;;) {
        mutex_lock(&mount->reader_lock);
        mount->waiting--;
        for (has_turn = true; has_turn;) {
            size_t size = receive(mount, worker->buffer);
            if (size == 0) {
                mutex_unlock(&mount->reader_lock);
                return NULL;
            }
            request_stats_add(((const struct fuse_in_header *)worker->buffer)->opcode);
            GUARD_SHARED(&mount->serving);
            if (!take_newer_request(mount, worker->buffer))
                fuse_session_process_buf(mount->session,
                                         &(struct fuse_buf){.size = size, .mem = worker->buffer});
        }
        mount->waiting++;
    }
}

static int add_worker(struct mount *mount)
{
    GUARD(&mount->threads_lock);
    if (mount->stopping || mount->thread_count == MAX_THREADS)
        return -EAGAIN;
    struct worker *worker = malloc(sizeof(*worker));
    if (!worker)
        return -ENOMEM;
    worker->mount = mount;
    worker->readahead.last = worker->readahead.length = 0;
    mount->waiting++;
    int r = -pthread_create(&mount->threads[mount->thread_count], NULL, worker_main, worker);
    if (r < 0) {
        mount->waiting--;
        free(worker);
        return r;
    }
    mount->thread_count++;
    return 0;
}

void loop_yield(struct mount *mount)
{
    if (!has_turn)
        return;
    if (mount->waiting == 0)
        add_worker(mount); /* without one, requests wait for the first thread to come back */
    has_turn = false;
    mutex_unlock(&mount->reader_lock);
}

struct readahead *loop_readahead(void)
{
    return &self->readahead;
}

int loop_start(struct mount *mount)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, count_spin_permits);
    mount->stop_event = eventfd(0, EFD_CLOEXEC);
    if (mount->stop_event < 0 || fcntl(mount->fd, F_SETFL, O_NONBLOCK) < 0)
        return last_error();
    return add_worker(mount);
}

void loop_stop(struct mount *mount)
{
    mutex_lock(&mount->threads_lock);
    mount->stopping = true;
    unsigned count = mount->thread_count;
    mutex_unlock(&mount->threads_lock);
    if (count)
        eventfd_write(mount->stop_event, 1);
    while (count)
        pthread_join(mount->threads[--count], NULL);
    close_fd(&mount->stop_event);
}

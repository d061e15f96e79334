#include "fs/base/thread.h"

#include "fs/base/bytes.h"
#include "fs/base/cleanup.h"
#include "fs/base/clock.h"

#include <sched.h>
#include <stdatomic.h>

enum {
    MAX_WORKERS = 8,       /* beyond this the disk is the limit */
    ITEMS_PER_WORKER = 16, /* fewer do not pay for starting a thread */
};

static bool await_tick(struct ticker *ticker)
{
    struct timespec deadline = clock_timespec(clock_steady() + ticker->interval);
    GUARD(&ticker->lock);
    while (!ticker->woken && !ticker->stopping)
        if (pthread_cond_clockwait(&ticker->changed, &ticker->lock.native, CLOCK_MONOTONIC,
                                   &deadline))
            break;
    ticker->woken = false;
    return !ticker->stopping;
}

static void *ticker_main(void *argument)
{
    struct ticker *ticker = argument;
    while (await_tick(ticker))
        ticker->tick(ticker->context);
    return NULL;
}

int ticker_start(struct ticker *ticker, int64_t interval, void (*tick)(void *), void *context)
{
    *ticker = (struct ticker){.tick = tick, .context = context, .interval = interval};
    pthread_cond_init(&ticker->changed, NULL);
    TRY(-pthread_create(&ticker->thread, NULL, ticker_main, ticker));
    ticker->started = true;
    return 0;
}

static void raise_flag(struct ticker *ticker, bool *flag)
{
    GUARD(&ticker->lock);
    *flag = true;
    pthread_cond_signal(&ticker->changed);
}

void ticker_wake(struct ticker *ticker)
{
    raise_flag(ticker, &ticker->woken);
}

void ticker_stop(struct ticker *ticker)
{
    if (!ticker->started)
        return;
    raise_flag(ticker, &ticker->stopping);
    pthread_join(ticker->thread, NULL);
    ticker->started = false;
}

int thread_start_detached(void *(*body)(void *), void *argument)
{
    pthread_attr_t detached;
    pthread_attr_init(&detached);
    pthread_attr_setdetachstate(&detached, PTHREAD_CREATE_DETACHED);
    pthread_t thread;
    int r = -pthread_create(&thread, &detached, body, argument);
    pthread_attr_destroy(&detached);
    return r;
}

unsigned cpu_count(void)
{
    cpu_set_t set;
    return sched_getaffinity(0, sizeof(set), &set) == 0 ? (unsigned)CPU_COUNT(&set) : 1;
}

struct job {
    int (*work)(void *context, size_t index);
    void *context;
    size_t count;
    atomic_size_t next;
    atomic_int failure;
};

static void *job_main(void *argument)
{
    struct job *job = argument;
    for (size_t i; !job->failure && (i = job->next++) < job->count;) {
        int r = job->work(job->context, i);
        if (r < 0)
            job->failure = r;
    }
    return NULL;
}

static _Thread_local bool leaves_one_cpu;

void parallel_leave_one_cpu(bool leaves)
{
    leaves_one_cpu = leaves;
}

static size_t workers_for(size_t count)
{
    return min_u64(count / ITEMS_PER_WORKER, MAX_WORKERS);
}

static int share_out(size_t workers, size_t count, int (*work)(void *context, size_t index),
                     void *context)
{
    struct job job = {.work = work, .context = context, .count = count};
    pthread_t helpers[MAX_WORKERS];
    size_t started = 0;
    while (started + 1 < workers && pthread_create(&helpers[started], NULL, job_main, &job) == 0)
        started++;
    job_main(&job);
    while (started)
        pthread_join(helpers[--started], NULL);
    return job.failure;
}

int parallel_for(size_t count, int (*work)(void *context, size_t index), void *context)
{
    size_t workers = workers_for(count);
    if (workers > 1)
        workers = min_u64(workers, cpu_count() - leaves_one_cpu);
    return share_out(workers, count, work, context);
}

int parallel_for_waiting(size_t count, int (*work)(void *context, size_t index), void *context)
{
    return share_out(workers_for(count), count, work, context);
}

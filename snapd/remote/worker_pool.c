#include "snapd/remote/worker_pool.h"

enum {
    WORKERS = 8 /* each holds up to a pack in memory */
};

struct worker_pool {
    struct remote *remote;
    size_t count;
    worker_task *task;
    void *context;
    struct error *error; /* for the thread that sets the remote's `failure` */
    atomic_size_t next;
};

static void *serve(void *argument)
{
    struct worker_pool *pool = argument;
    for (size_t i; !pool->remote->failure && (i = pool->next++) < pool->count;) {
        struct error error = {0};
        int r = pool->task(pool->context, i, &error), none = 0;
        if (r < 0 && atomic_compare_exchange_strong(&pool->remote->failure, &none, r))
            *pool->error = error;
    }
    return NULL;
}

int worker_pool_run(struct remote *remote, size_t count, worker_task *task, void *context,
                    struct error *error)
{
    struct worker_pool pool = {remote, count, task, context, error, 0};
    pthread_t threads[WORKERS];
    size_t started = 0;
    for (size_t wanted = min_u64(count, WORKERS); started + 1 < wanted; started++)
        if (pthread_create(&threads[started], NULL, serve, &pool) != 0)
            break;
    serve(&pool);
    for (size_t i = 0; i < started; i++)
        pthread_join(threads[i], NULL);
    return atomic_exchange(&remote->failure, 0);
}

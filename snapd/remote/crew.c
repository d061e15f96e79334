#include "snapd/remote/crew.h"

enum {
    CREW_SIZE = 8 /* each holds up to a pack in memory */
};

struct crew {
    struct remote *remote;
    size_t count;
    crew_task *task;
    void *context;
    struct error *error; /* for the thread that sets the remote's `failure` */
    atomic_size_t next;
};

static void *serve(void *argument)
{
    struct crew *crew = argument;
    for (size_t i; !crew->remote->failure && (i = crew->next++) < crew->count;) {
        struct error error;
        *error.message = *error.hint = '\0';
        int r = crew->task(crew->context, i, &error), none = 0;
        if (r < 0 && atomic_compare_exchange_strong(&crew->remote->failure, &none, r))
            *crew->error = error;
    }
    return NULL;
}

int crew_run(struct remote *remote, size_t count, crew_task *task, void *context,
             struct error *error)
{
    struct crew crew = {remote, count, task, context, error, 0};
    pthread_t threads[CREW_SIZE];
    size_t hired = 0;
    for (size_t wanted = min_u64(count, CREW_SIZE); hired + 1 < wanted; hired++)
        if (pthread_create(&threads[hired], NULL, serve, &crew) != 0)
            break;
    serve(&crew);
    for (size_t i = 0; i < hired; i++)
        pthread_join(threads[i], NULL);
    return atomic_exchange(&remote->failure, 0);
}

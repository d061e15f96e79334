#include "snapd/sandbox/network.h"

#include "fs/base/thread.h"

#include <stdalign.h>
#include <sys/eventfd.h>

struct network *network_new(struct keeper *keeper)
{
    struct network *network = malloc(sizeof(*network));
    if (network)
        *network = (struct network){.references = 1, .stop = -1, .keeper = keeper};
    return network;
}

static void release(struct network *network)
{
    if (--network->references)
        return;
    strings_free(&network->rules);
    upstream_release(&network->upstream);
    api_route_release(&network->api);
    ARRAY_FREE(&network->traffic);
    ARRAY_FREE_OWNING(&network->stand_ins, name);
    ARRAY_FREE(&network->dns_clients);
    close_fd(&network->stop);
    free(network);
}

void network_close(struct network *network)
{
    if (network->stop >= 0)
        eventfd_write(network->stop, 1);
    mutex_lock(&network->lock);
    network->keeper = NULL;
    mutex_unlock(&network->lock);
    release(network);
}

struct task {
    struct network *network;
    void (*serve)(struct network *network, void *job);
    alignas(max_align_t) char job[];
};

static void *task_main(void *argument)
{
    AUTO_FREE struct task *task = argument;
    task->serve(task->network, task->job);
    release(task->network);
    return NULL;
}

int network_spawn(struct network *network, void (*serve)(struct network *network, void *job),
                  const void *job, size_t size)
{
    struct task *task =
        network->references > NETWORK_THREADS_MAX ? NULL : malloc(sizeof(*task) + size);
    if (!task)
        return -ENOBUFS;
    task->network = network;
    task->serve = serve;
    memcpy(task->job, job, size);
    network->references++;
    if (thread_start_detached(task_main, task) == 0)
        return 0;
    network->references--;
    free(task);
    return -ENOBUFS;
}

int network_socket(struct network *network, int family, int type, int protocol)
{
    GUARD(&network->lock);
    return network->keeper ? keeper_socket(network->keeper, family, type, protocol) : -ECANCELED;
}

void network_note(struct network *network, const struct traffic *traffic)
{
    GUARD(&network->lock);
    ARRAY_EACH (known, &network->traffic) {
        if (known->verdict == traffic->verdict &&
            endpoint_equal(&known->endpoint, &traffic->endpoint)) {
            known->count++;
            return;
        }
    }
    if (network->traffic.count < TRAFFIC_MAX)
        ARRAY_PUSH(&network->traffic,
                   (struct traffic){traffic->endpoint, traffic->verdict, traffic->address, 1});
}

void network_forget(struct network *network, const struct endpoint *endpoint)
{
    GUARD(&network->lock);
    for (size_t i = network->traffic.count; i-- > 0;) {
        const struct traffic *known = network->traffic.items + i;
        if (known->verdict != VERDICT_ALLOWED && endpoint_equal(&known->endpoint, endpoint))
            ARRAY_REMOVE(&network->traffic, i, 1);
    }
}

int network_traffic(struct network *network, struct traffic_list *out)
{
    GUARD(&network->lock);
    return ARRAY_APPEND(out, network->traffic.items, network->traffic.count);
}

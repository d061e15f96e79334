#include "client/serve/process_events.h"

#include "client/serve/encoding.h"
#include "client/serve/rpc.h"
#include "fs/base/lock.h"

#include <poll.h>
#include <stdatomic.h>
#include <sys/eventfd.h>

enum {
    BEHIND_BYTES = 256 * 1024,
    CUT_OFF_BYTES = 16 * 1024 * 1024,
};

struct subscriber {
    struct events *events; /* held */
    int bell;              /* an eventfd */

    /* The lock of `events`. */
    struct buf queue;
    bool is_cut_off;
    struct subscriber *next;
};

struct events {
    atomic_uint references; /* each subscriber has one */
    struct mutex lock;      /* guards the rest */
    pthread_cond_t changed;
    struct subscriber *subscribers;
    bool ended;
    struct buf last;
};

struct events *events_new(void)
{
    struct events *events = malloc(sizeof(*events));
    if (events)
        *events = (struct events){.references = 1, .changed = PTHREAD_COND_INITIALIZER};
    return events;
}

void events_release(struct events *events)
{
    if (!events || --events->references)
        return;
    buf_free(&events->last);
    free(events);
}

int event_add(struct buf *out, const char *kind, json_t *fields)
{
    return envelope_add(out, 0, json_pack("{s:{s:o}}", "event", kind, fields));
}

static bool all_are_behind(const struct events *events)
{
    bool any = false;
    for (const struct subscriber *each = events->subscribers; each; each = each->next) {
        if (!each->is_cut_off && each->queue.length < BEHIND_BYTES)
            return false;
        any |= !each->is_cut_off;
    }
    return any;
}

int events_publish(struct events *events, const char *kind, json_t *fields)
{
    AUTO_BUF struct buf event = {0};
    TRY(event_add(&event, kind, fields));
    GUARD(&events->lock);
    while (all_are_behind(events))
        pthread_cond_wait(&events->changed, &events->lock.native);
    for (struct subscriber *each = events->subscribers; each; each = each->next) {
        each->is_cut_off = each->is_cut_off || each->queue.length > CUT_OFF_BYTES ||
                           buf_add(&each->queue, event.data, event.length) < 0;
        if (each->is_cut_off)
            buf_free(&each->queue);
        eventfd_write(each->bell, 1);
    }
    return 0;
}

void events_end(struct events *events, struct buf last)
{
    GUARD(&events->lock);
    events->ended = true;
    events->last = last;
    pthread_cond_broadcast(&events->changed);
    for (const struct subscriber *each = events->subscribers; each; each = each->next)
        eventfd_write(each->bell, 1);
}

void events_await_end(struct events *events, int64_t patience)
{
    struct timespec deadline = clock_timespec(clock_wall() + patience);
    GUARD(&events->lock);
    while (!events->ended &&
           pthread_cond_timedwait(&events->changed, &events->lock.native, &deadline) == 0)
        continue;
}

static void leave(const struct subscriber *subscriber)
{
    struct events *events = subscriber->events;
    GUARD(&events->lock);
    struct subscriber **at = &events->subscribers;
    while (*at != subscriber)
        at = &(*at)->next;
    *at = subscriber->next;
    pthread_cond_broadcast(&events->changed);
}

static void unsubscribe(void *state)
{
    AUTO_FREE struct subscriber *subscriber = state;
    leave(subscriber);
    events_release(subscriber->events);
    close_fd(&subscriber->bell);
    buf_free(&subscriber->queue);
}

int events_subscribe(struct request *request, struct events *events)
{
    AUTO_CLOSE int bell = eventfd(1, EFD_CLOEXEC | EFD_NONBLOCK);
    struct subscriber *subscriber = bell < 0 ? NULL : malloc(sizeof(*subscriber));
    if (!subscriber)
        return last_error();
    events->references++;
    *subscriber = (struct subscriber){.events = events, .bell = steal_fd(&bell)};
    request->state = subscriber;
    request->release = unsubscribe;
    GUARD(&events->lock);
    subscriber->next = events->subscribers;
    events->subscribers = subscriber;
    return 0;
}

static int fill_events(struct request *request, struct buf *out)
{
    struct subscriber *subscriber = request->state;
    struct events *events = subscriber->events;
    int patience = rpc_patience_ms(request);
    if (patience < 0)
        return rpc_add_end(out, patience, &request->error);
    if (!TRY(http_wait(request, subscriber->bell, POLLIN, patience)))
        return event_add(out, "keepalive", json_object()) ?: 1;
    eventfd_read(subscriber->bell, &(eventfd_t){0});
    GUARD(&events->lock);
    if (subscriber->is_cut_off)
        return rpc_add_end(out,
                           FAIL(&request->error, OVER_LIMIT,
                                "the client read the output too slowly, and was disconnected"),
                           &request->error);
    buf_free(out);
    *out = subscriber->queue;
    subscriber->queue = (struct buf){0};
    pthread_cond_broadcast(&events->changed);
    if (!events->ended)
        return 1;
    return events->last.length ? buf_add(out, events->last.data, events->last.length) : NOT_RUNNING;
}

int events_reply(struct request *request)
{
    return rpc_reply_stream(request, fill_events);
}

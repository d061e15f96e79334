/*
 * A replay uses each recorded event once, for a call of the same kind: first to the thread that had
 * it, in its order. A thread that has none left takes one from another thread of its process, since
 * a goroutine or a pool's task need not run where it ran before. A program's start is found
 * anywhere, so it keeps its inputs when a rebuild has come before it.
 */
#include "snapd/init/tracer/internal.h"

#include <string.h>

enum scope {
    SCOPE_THREAD,
    SCOPE_PROCESS,
    SCOPE_RUN,
    SCOPES
};

struct replay_event {
    const struct tape_event *event;
    uint32_t next[SCOPES]; /* the next event of the same kind, counted from 1 */
    bool taken;
};

static uint64_t key_of(enum scope scope, tape_offset thread, tape_offset process, uint64_t what)
{
    tape_offset owner = scope == SCOPE_THREAD ? thread : scope == SCOPE_PROCESS ? process : 0;
    return mix(mix(what, scope), owner) | 1;
}

static enum scope widest_scope(uint64_t what)
{
    return (uint8_t)what == EVENT_EXEC ? SCOPE_RUN : SCOPE_PROCESS;
}

static int link_event(struct tracer *tracer, uint32_t number)
{
    struct replay_event *replay_event = tracer->replay_events.items + number - 1;
    const struct tape_thread *thread =
        tape_at(tracer->tape, replay_event->event->thread, sizeof(*thread));
    for (enum scope scope = 0; thread && scope <= widest_scope(replay_event->event->what);
         scope++) {
        uint64_t key =
            key_of(scope, replay_event->event->thread, thread->process, replay_event->event->what);
        replay_event->next[scope] = (uint32_t)map_get(&tracer->first_events, key);
        TRY(map_set(&tracer->first_events, key, number));
    }
    return 0;
}

int events_index(struct tracer *tracer)
{
    const struct tape_event *event;
    for (tape_offset at = tracer->header->recorded.events;
         (event = tape_at(tracer->tape, at, sizeof(*event)));
         at = event->next > at ? event->next : 0)
        TRY(ARRAY_PUSH(&tracer->replay_events, (struct replay_event){.event = event}));
    for (size_t number = tracer->replay_events.count; number; number--)
        TRY(link_event(tracer, (uint32_t)number));
    return 0;
}

/* Returns NULL while recording. */
const struct tape_event *event_claim(struct tracer *tracer, const struct tracee *tracee,
                                     uint64_t what)
{
    struct replay_event *replay_events = tracer->replay_events.items;
    for (enum scope scope = 0; replay_events && scope <= widest_scope(what); scope++) {
        uint64_t key = key_of(scope, tracee->counterpart, tracee->process->counterpart, what),
                 number = map_get(&tracer->first_events, key);
        while (number && replay_events[number - 1].taken)
            number = replay_events[number - 1].next[scope];
        map_set(&tracer->first_events, key, number);
        if (number) {
            replay_events[number - 1].taken = true;
            return replay_events[number - 1].event;
        }
    }
    return NULL;
}

/* By any thread. Returns false while recording. */
bool event_was_recorded(const struct tracer *tracer, uint64_t what)
{
    ARRAY_EACH (replay_event, &tracer->replay_events)
        if (replay_event->event->what == what)
            return true;
    return false;
}

/* Does nothing in a replay. `bytes` may be NULL. */
void event_log(struct tracer *tracer, const struct tracee *tracee, uint64_t what, uint64_t value,
               const struct buf *bytes)
{
    size_t length = bytes ? bytes->length : 0;
    if (tracer->replaying)
        return;
    tape_offset at =
        tape_allocate(tracer->tape, (uint32_t)(sizeof(struct tape_event) + length), TAPE_SIZE);
    struct tape_event *event = tape_at(tracer->tape, at, sizeof(*event) + length);
    if (!event)
        return;
    *event = (struct tape_event){.thread = (tape_offset)((char *)tracee->thread - tracer->tape),
                                 .what = what,
                                 .value = value,
                                 .length = length};
    if (length)
        memcpy(event + 1, bytes->data, length);
    *tracer->last_event = at;
    tracer->last_event = &event->next;
}

const void *event_bytes(const struct tracer *tracer, const struct tape_event *event, size_t *length)
{
    *length = event->length;
    if (!tape_at(tracer->tape, (uint64_t)((const char *)(event + 1) - tracer->tape), *length))
        *length = 0;
    return event + 1;
}

/* A key that a replay generates must differ from all that the recording may still supply. */
uint64_t event_fresh_key(const struct tracer *tracer, struct tracee *tracee)
{
    return mix(tracee->lineage, tracee->uses++ * 2 + tracer->replaying);
}

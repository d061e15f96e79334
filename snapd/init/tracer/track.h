/*
 * What a thread sees when it reads a clock, for the vDSO and the tracer alike.
 *
 * A recording shows the real value, and logs it. A replay shows the logged values in turn, and
 * when they run out goes on from the last at the real pace. Each thread has a track for each clock,
 * so a runtime that reads its scheduler's clock a few more times disturbs no other.
 */
#pragma once

#include "snapd/init/protocol/tape.h"

enum {
    LONGEST_NUMBER = 10
};

/* Returns TRACKS for a clock that is not recorded. */
static inline unsigned track_of_clock(int clock)
{
    return clock < 0                                           ? TRACK_OTHER_CPU
           : clock < TRACK_OTHER_CPU && clock != TRACK_COUNTER ? (unsigned)clock
                                                               : TRACKS;
}

static inline struct chunk *track_room(char *tape, struct track *track)
{
    struct chunk *chunk = tape_at(tape, track->chunk, sizeof(*chunk));
    if (chunk && chunk->length <= sizeof(chunk->bytes) - LONGEST_NUMBER)
        return chunk;
    tape_offset fresh = tape_allocate(tape, sizeof(*chunk), TAPE_FOR_CLOCKS);
    if (fresh)
        track->chunk = *(chunk ? &chunk->next : &track->first) = fresh;
    return tape_at(tape, fresh, sizeof(*chunk));
}

static inline void track_write(char *tape, struct track *track, int64_t value)
{
    struct chunk *chunk = track_room(tape, track);
    if (!chunk)
        return;
    uint64_t step = (uint64_t)value - (uint64_t)track->logged;
    uint32_t length = chunk->length;
    for (step = step << 1 ^ -(step >> 63); step >= 0x80; step >>= 7)
        chunk->bytes[length++] = (uint8_t)(step | 0x80);
    chunk->bytes[length++] = (uint8_t)step;
    chunk->length = length;
    track->logged = value;
}

/* Moves `logged` to the next recorded value, if there is one. */
static inline bool track_advance(char *tape, struct track *track)
{
    const struct chunk *chunk = tape_at(tape, track->chunk, sizeof(*chunk));
    while (chunk && (track->at >= chunk->length || track->at >= sizeof(chunk->bytes))) {
        track->chunk = chunk->next > track->chunk ? chunk->next : 0;
        track->at = 0;
        chunk = tape_at(tape, track->chunk, sizeof(*chunk));
    }
    if (!chunk)
        return false;
    uint64_t step = 0;
    for (unsigned shift = 0; shift < 64 && track->at < sizeof(chunk->bytes); shift += 7) {
        uint8_t byte = chunk->bytes[track->at++];
        step |= (uint64_t)(byte & 0x7f) << shift;
        if (byte < 0x80)
            break;
    }
    track->logged = (int64_t)((uint64_t)track->logged + (step >> 1 ^ -(step & 1)));
    return true;
}

/* A replay that keeps step never has a value below the floor; one that fell behind catches up. */
static inline int64_t track_replay(char *tape, struct track *track, int64_t real)
{
    bool found;
    while ((found = track_advance(tape, track)) && track->logged < track->floor)
        continue;
    int64_t value = found ? track->logged : real - track->lead;
    track->shown = value < track->floor ? track->floor : value;
    track->lead = real - track->shown;
    track->floor = 0;
    return track->shown;
}

/* Returns what the program is to see of a clock that really reads `real`. */
static inline int64_t track_pass(char *tape, struct tape_thread *thread, unsigned index,
                                 int64_t real)
{
    struct track *track = &thread->tracks[index];
    if (thread->busy)
        return real - track->lead;
    thread->busy = true;
    __atomic_signal_fence(__ATOMIC_SEQ_CST);
    track->count++;
    if (tape_header(tape)->replaying)
        real = track_replay(tape, track, real);
    else
        track_write(tape, track, real);
    __atomic_signal_fence(__ATOMIC_SEQ_CST);
    thread->busy = false;
    return real;
}

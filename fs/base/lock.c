#include "fs/base/lock.h"

#include "config.h"

#include <stdio.h>

struct held_lock {
    const void *lock;
    enum lock_rank rank;
    bool shared;
};

static _Thread_local struct held_lock held[32];
static _Thread_local size_t held_count;

static struct held_lock *find_held(const void *lock)
{
    for (size_t i = 0; i < held_count; i++)
        if (held[i].lock == lock)
            return &held[i];
    return NULL;
}

bool holds_mutex(const struct mutex *mutex)
{
    return find_held(mutex);
}

bool holds_exclusively(const struct rwlock *lock)
{
    const struct held_lock *found = find_held(lock);
    return found && !found->shared;
}

static bool holds_between(enum lock_rank first, enum lock_rank last)
{
    for (size_t i = 0; i < held_count; i++)
        if (held[i].rank >= first && held[i].rank <= last)
            return true;
    return false;
}

bool holds_rank(enum lock_rank rank)
{
    return holds_between(rank, rank);
}

bool may_take(enum lock_rank rank)
{
    return rank == LOCK_UNRANKED || !holds_between(rank, LOCK_LAST);
}

static void note_taken(struct held_lock lock)
{
    if (!ASSERTIONS)
        return;
    ASSERT(held_count < COUNT_OF(held) && !find_held(lock.lock));
    held[held_count++] = lock;
}

/* Called before the wait, so that a wrong order is reported even when it would hang. */
static void note_taking(struct held_lock lock)
{
    if (ASSERTIONS && !may_take(lock.rank)) {
        for (size_t i = 0; i < held_count; i++)
            fprintf(stderr, "holding a lock of rank %u, taking one of rank %u\n", held[i].rank,
                    lock.rank);
        assertion_failed(__FILE__, __LINE__, "locks are taken in the order of their ranks");
    }
    note_taken(lock);
}

static void note_released(const void *lock)
{
    if (!ASSERTIONS)
        return;
    struct held_lock *found = find_held(lock);
    ASSERT(found);
    *found = held[--held_count];
}

struct mutex *mutex_lock(struct mutex *mutex)
{
    note_taking((struct held_lock){mutex, mutex->rank, false});
    pthread_mutex_lock(&mutex->native);
    return mutex;
}

bool mutex_try_lock(struct mutex *mutex)
{
    if (pthread_mutex_trylock(&mutex->native) != 0)
        return false;
    note_taken((struct held_lock){mutex, mutex->rank, false});
    return true;
}

void mutex_unlock(struct mutex *mutex)
{
    note_released(mutex);
    pthread_mutex_unlock(&mutex->native);
}

void rwlock_init_fair(struct rwlock *lock, enum lock_rank rank)
{
    *lock = (struct rwlock){PTHREAD_RWLOCK_WRITER_NONRECURSIVE_INITIALIZER_NP, rank};
}

struct rwlock *rwlock_read(struct rwlock *lock)
{
    note_taking((struct held_lock){lock, lock->rank, true});
    pthread_rwlock_rdlock(&lock->native);
    return lock;
}

struct rwlock *rwlock_write(struct rwlock *lock)
{
    note_taking((struct held_lock){lock, lock->rank, false});
    pthread_rwlock_wrlock(&lock->native);
    return lock;
}

void rwlock_unlock(struct rwlock *lock)
{
    note_released(lock);
    pthread_rwlock_unlock(&lock->native);
}

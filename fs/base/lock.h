/* Locks. With assertions on, each thread lists those that it holds, and their order is checked. */
#pragma once

#include "fs/base/assert.h"
#include "fs/base/cleanup.h"

#include <pthread.h>

/* A thread takes locks in this order, and never holds two of one rank. */
enum lock_rank {
    LOCK_UNRANKED, /* private to one file, and not checked */
    LOCK_ORIGIN,
    LOCK_UPKEEP,
    LOCK_REMOVAL,
    LOCK_SERVER,
    LOCK_WORKSPACE,
    LOCK_DAEMON,
    LOCK_MOUNT_READER,
    LOCK_VOLUME_SAVE,
    LOCK_VOLUME,
    LOCK_AUTHORS,
    LOCK_STORE_CHECKPOINT,
    LOCK_STORE_APPEND,
    LOCK_STORE_RESERVE,
    LOCK_STORE_DELTA,
    LOCK_LOG_SYNC,
    LOCK_LOG_PACKS,
    LOCK_LAST, /* for any lock under which no ranked one is taken */
};

/* For both kinds, all zeroes is an unranked lock that is ready for use. */
struct mutex {
    pthread_mutex_t native;
    enum lock_rank rank;
};

struct rwlock {
    pthread_rwlock_t native;
    enum lock_rank rank;
};

/* Readers can starve a writer of a zeroed rwlock, but not of one that is made by this. */
void rwlock_init_fair(struct rwlock *lock, enum lock_rank rank);

/* These return their argument. The thread that takes a lock releases it. */
struct mutex *mutex_lock(struct mutex *mutex);
struct rwlock *rwlock_read(struct rwlock *lock);
struct rwlock *rwlock_write(struct rwlock *lock);

bool mutex_try_lock(struct mutex *mutex);
void mutex_unlock(struct mutex *mutex);
void rwlock_unlock(struct rwlock *lock);
DEFINE_CLEANUP(struct mutex, mutex_unlock)
DEFINE_CLEANUP(struct rwlock, rwlock_unlock)

/* Holds a lock until the end of the enclosing scope. */
#define GUARD(lock) GUARD_WITH(mutex, mutex_lock(lock))
#define GUARD_SHARED(lock) GUARD_WITH(rwlock, rwlock_read(lock))
#define GUARD_EXCLUSIVE(lock) GUARD_WITH(rwlock, rwlock_write(lock))
#define GUARD_WITH(kind, taken) \
    AUTO(kind##_unlockp) __attribute__((unused)) struct kind *PASTE(guard_, __LINE__) = taken

/* Questions about the calling thread, which only ASSERT may ask. */
bool holds_mutex(const struct mutex *mutex);
bool holds_rank(enum lock_rank rank);
bool holds_exclusively(const struct rwlock *lock);
bool may_take(enum lock_rank rank); /* it holds none of that rank, or of a later one */

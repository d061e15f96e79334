/*
 * What the files of the store share.
 *
 * Lock order: checkpoint_lock or append_lock, then the reserve's lock or delta_lock.
 */
#pragma once

#include "fs/base/thread.h"
#include "fs/store/index.h"
#include "fs/store/neighbors.h"
#include "fs/store/reserve.h"
#include "fs/store/upkeep.h"

enum {
    CHECKPOINT_ITEMS = 32768 /* bounds the memory of a delta */
};

struct store {
    char *path;
    int directory;
    struct log *log;
    struct index *index;
    struct reserve reserve;
    struct ticker checkpointer;
    _Atomic uint64_t condemned_below; /* during a collection, its boundary; otherwise 0 */
    struct mutex checkpoint_lock;     /* held by whatever writes the index */
    struct mutex append_lock;         /* keeps `recent` in the order of the log */
    struct mutex delta_lock;
    struct delta recent; /* delta_lock */
    struct delta older;  /* changed under delta_lock and checkpoint_lock, read under either */
    uint64_t rotations;  /* delta_lock; how often `recent` has become `older` */
    struct neighbors neighbors;
};

/* store.c: appends an encoded record, using the reserve if need be. `payload` is a batch's. */
int append_encoded(struct store *store, const struct record *record, const void *payload,
                   struct buf *encoded);

/* Adds to a batch all changes to the catalog that the index does not have. */
int list_pending(struct store *store, struct buf *batch);

/* Appends those again, as one batch. */
int restate_pending(struct store *store);

/* rebuild.c: opens the index, or makes it anew from the packs if it is missing or damaged. */
int rebuild_open_index(struct store *store);

/* Writes the index again without the objects whose packs are gone. */
int rebuild_pruned(struct store *store);

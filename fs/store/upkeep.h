/*
 * Getting space back from a store, and repairing it. The caller runs one collection or repair at a
 * time. Any thread may make the other calls.
 */
#pragma once

#include "fs/base/map.h"
#include "fs/store/store.h"

/* Returns -ENOENT for an object that the store does not have. */
int store_locate(struct store *store, const struct hash *name, struct location *out);

/* The size of the packs. */
int store_size(struct store *store, uint64_t *out);

/* Gives back what only makes the next lookups faster. */
void store_free_memory(struct store *store);

/* Whether the disk has been full, and still has next to no room. */
bool store_is_starved(struct store *store);

/* Between these two, objects may use most of the reserve of a full disk. */
void store_borrow_begin(struct store *store);
void store_borrow_end(struct store *store);

/* How many bytes a borrower can take, and still leave enough of the reserve for others. */
uint64_t store_lendable(struct store *store);

/* Whether the disk has failed a sync, so that the store is read-only until it is opened again. */
bool store_lost_a_sync(struct store *store);

/*
 * From here until store_collect_end(), store_put() writes an object again rather than count on an
 * older copy. So whatever is put meanwhile is safe, and the caller need only find what was in use.
 */
int store_collect_begin(struct store *store);

/*
 * Frees the packs from before store_collect_begin() of which at least `percent` is garbage, moving
 * out what `live` lists: sizes, by position. It leaves that map sorted.
 */
int store_sweep(struct store *store, struct map *live, unsigned percent);
void store_collect_end(struct store *store);

/*
 * Builds the index anew from the records that are whole. Gives -ENODATA, and changes nothing, if
 * its catalog is damaged and no copy can take its place.
 */
int store_repair(struct store *store);

/* Says what that means to the user, and returns -EBADMSG. */
int store_explain_lost_catalog(const struct store *store, struct error *error);

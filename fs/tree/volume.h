/*
 * A volume is a live tree that many threads use, and that saves itself in the background.
 *
 * Caveats:
 * - Saving stores a state, and store_sync() makes it durable. The background does both.
 * - Whoever adds data calls volume_make_room() first, holding no lock.
 */
#pragma once

#include "fs/tree/authors.h"
#include "fs/tree/reach.h"

/* The pool and the background thread that the volumes of one store share. */
struct engine;
struct volume;

int engine_open(struct store *store, struct engine **out);
void engine_close(struct engine *engine);
struct pool *engine_pool(struct engine *engine);

/* Saves each changed volume that has a head, and tells whether one must wait for room. */
bool engine_lacks_room(struct engine *engine);

/*
 * Opens the volume whose latest state the catalog keeps under `head`. With a NULL head the volume
 * starts with no areas, and its states are recorded nowhere.
 */
int volume_open(struct engine *engine, const char *head, struct volume **out);

/* A volume that is never changed: it keeps a collection from taking what a slow reader needs. */
int volume_open_anchor(struct engine *engine, const struct tree *tree, struct volume **out);

/* Drops what was not saved. */
void volume_close(struct volume *volume);
DEFINE_CLEANUP(struct volume, volume_close)

/* Adds the change that makes `state` the latest state under `head`. */
int volume_put_head(struct buf *batch, const char *head, const struct tree_state *state);
int volume_read_head(struct store *store, const char *head, struct tree_state *out);

struct tree *volume_lock(struct volume *volume);
void volume_unlock(struct tree **tree);

/* Declares `tree`, locked until the end of the scope. */
/* NOLINTNEXTLINE(bugprone-macro-parentheses): `name` is declared. */
#define LOCKED_TREE(name, volume) \
    AUTO(volume_unlock) __attribute__((unused)) struct tree *name = volume_lock(volume)

struct authors *volume_authors(struct volume *volume);

/* A clone of the tree as it is now, which needs no lock. */
void volume_view(struct volume *volume, struct tree *out);

/* Stores the tree as it is now. Others wait only while it is cloned. `out` may be NULL. */
int volume_save(struct volume *volume, struct tree_state *out);

/* Saves and syncs. */
int volume_sync(struct volume *volume);

/* Whether volume_make_room() has work to do. */
bool volume_is_crowded(struct volume *volume);

/* Saves, if the volume holds more than its share of memory, or its last save failed. */
int volume_make_room(struct volume *volume);

/*
 * Saves the tree as `before`, calls `edit` on it in a transaction, and saves the outcome, with no
 * other change in between. After a failure, the files are as they were.
 */
typedef int volume_editor(void *context, struct tree *tree, const struct tree_state *before);
int volume_edit(struct volume *volume, volume_editor *edit, void *context,
                struct tree_state *after);

/* What an edit does if the disk has no room for the tree as it is. */
enum if_full {
    IF_FULL_FAIL,
    IF_FULL_GO_ON, /* `before` is then the last saved state; the outcome may use the reserve */
};

int volume_edit_if(struct volume *volume, enum if_full if_full, volume_editor *edit, void *context,
                   struct tree_state *after);

/* Applies `head`, the change that makes `after` the latest state, in one batch with its own. */
struct volume_recorder {
    int (*record)(void *context, const struct tree_state *after, const struct buf *head);
    void *context;
};

/* For an editor whose outcome must never be stored without a record of it. */
void volume_record_edit_with(struct volume *volume, struct volume_recorder recorder);

/*
 * For an editor that must do something beyond recall: saves its changes, after which it may neither
 * fail nor make more.
 */
int volume_commit_edit(struct volume *volume);

/* These add what one volume needs, or all that have no head. */
int volume_roots(struct volume *volume, struct object_refs *roots);
int engine_headless_roots(struct engine *engine, struct object_refs *roots);

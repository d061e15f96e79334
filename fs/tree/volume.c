/*
 * A save clones the tree, seals the clone with the lock released, and then lets the live tree
 * forget what was sealed. Writers carry on meanwhile, copying the nodes that they share with it.
 *
 * The background saves a volume that has gathered SAVE_SOON bytes or has been changed for
 * SAVE_AFTER. A writer that outruns it does the saving itself, which is what slows it down.
 *
 * Lock order: a volume's save_lock, then its lock. The engine's lock is taken alone.
 */
#include "fs/tree/volume.h"

#include "fs/base/clock.h"
#include "fs/base/thread.h"
#include "fs/store/reserve.h"
#include "fs/store/upkeep.h"
#include "fs/tree/cache.h"
#include "fs/tree/reach.h"

#define TICK (500 * MILLISECOND)
#define SAVE_AFTER (4 * SECOND) /* with a tick and the save itself, five seconds are at risk */
#define SAVE_SOON (16 * MIB)
#define VOLUME_BUDGET (32 * MIB)
#define POOL_BUDGET (96 * MIB)
#define FAIR_SHARE (256 * KIB) /* a volume with less is not slowed for what others hold */
#define NODE_CACHE (32 * MIB)

struct engine {
    struct pool pool;
    struct ticker saver;
    struct mutex lock;
    pthread_cond_t released;
    struct volume *volumes; /* lock */
};

struct volume {
    struct engine *engine;
    struct volume *next; /* the engine's lock, as is `visitors` */
    unsigned visitors;
    char *head;
    struct mutex save_lock;
    struct mutex lock;
    struct tree tree;        /* lock */
    struct tree_state saved; /* changed under both locks, read under either */
    struct authors authors;
    struct volume_recorder recorder; /* save_lock; set from an edit until its commit */
    bool may_use_reserve;            /* save_lock; for the edit in progress */
    atomic_size_t unsaved;           /* roughly, in bytes */
    atomic_bool failing;             /* the last save failed */
    _Atomic int64_t changed_at;      /* of the oldest unsaved change, or 0 */
    _Atomic int64_t crowded_at;      /* when a writer last had to wait for memory */
};

struct tree *volume_lock(struct volume *volume)
{
    mutex_lock(&volume->lock);
    return &volume->tree;
}

void volume_unlock(struct tree **tree)
{
    struct volume *volume = CONTAINER_OF(*tree, struct volume, tree);
    size_t dirtied = 0;
    for (int area = 0; area < AREA_SLOTS; area++) {
        dirtied += volume->tree.areas[area].dirtied;
        volume->tree.areas[area].dirtied = 0;
    }
    size_t before = dirtied ? atomic_fetch_add(&volume->unsaved, dirtied) : 0;
    if (!volume->changed_at && !tree_is_at(&volume->tree, &volume->saved))
        volume->changed_at = clock_steady();
    mutex_unlock(&volume->lock);
    if (before < SAVE_SOON && before + dirtied >= SAVE_SOON)
        ticker_wake(&volume->engine->saver);
}

struct authors *volume_authors(struct volume *volume)
{
    return &volume->authors;
}

void volume_view(struct volume *volume, struct tree *out)
{
    GUARD(&volume->lock);
    tree_clone(&volume->tree, out);
}

int volume_put_head(struct buf *batch, const char *head, const struct tree_state *state)
{
    uint8_t bytes[TREE_STATE_SIZE];
    tree_state_encode(state, bytes);
    return batch_put(batch, head, bytes, sizeof(bytes));
}

static int seal_and_record(struct volume *volume, const struct tree *tree, struct tree_state *out)
{
    TRY(tree_seal(tree, out));
    TRY(authors_store(&volume->authors, volume->engine->pool.store));
    AUTO_BUF struct buf batch = {0};
    if (volume->head && (!tree_state_same_files(out, &volume->saved) ||
                         out->next_number != volume->saved.next_number))
        TRY(volume_put_head(&batch, volume->head, out));
    const struct volume_recorder *recorder = &volume->recorder;
    return recorder->record ? recorder->record(recorder->context, out, &batch)
                            : store_apply(volume->engine->pool.store, &batch);
}

/* The caller holds save_lock. */
static int save(struct volume *volume)
{
    ASSERT(holds_mutex(&volume->save_lock));
    AUTO_TREE struct tree frozen;
    int64_t started = clock_steady();
    size_t taken = atomic_exchange(&volume->unsaved, 0);
    volume_view(volume, &frozen);
    struct tree_state state;
    int r = seal_and_record(volume, &frozen, &state);

    GUARD(&volume->lock);
    tree_settle(&volume->tree);
    volume->failing = r < 0;
    if (r < 0) {
        volume->unsaved += taken;
        return r;
    }
    volume->saved = state;
    volume->changed_at = tree_is_at(&volume->tree, &state) ? 0 : started;
    return 0;
}

int volume_save(struct volume *volume, struct tree_state *out)
{
    GUARD(&volume->save_lock);
    TRY(save(volume));
    if (out)
        *out = volume->saved;
    return 0;
}

int volume_sync(struct volume *volume)
{
    TRY(volume_save(volume, NULL));
    return store_sync(volume->engine->pool.store);
}

bool volume_is_crowded(struct volume *volume)
{
    size_t unsaved = volume->unsaved;
    return volume->failing || unsaved > VOLUME_BUDGET ||
           (unsaved > FAIR_SHARE && volume->engine->pool.in_memory > POOL_BUDGET);
}

int volume_make_room(struct volume *volume)
{
    ASSERT(may_take(LOCK_VOLUME_SAVE));
    if (!volume_is_crowded(volume))
        return 0;
    volume->crowded_at = clock_steady();
    GUARD(&volume->save_lock);
    return volume_is_crowded(volume) ? save(volume) : 0;
}

/* Files in limbo stay in memory: they may be just what the disk had no room for. */
static int seal_from_reserve(struct volume *volume, struct tree_state *out)
{
    struct store *store = volume->engine->pool.store;
    AUTO_TREE struct tree named;
    tree_clone(&volume->tree, &named);
    btree_release(&named.areas[AREA_LIMBO]);
    store_borrow_begin(store);
    int r = seal_and_record(volume, &named, out);
    store_borrow_end(store);
    return r;
}

void volume_record_edit_with(struct volume *volume, struct volume_recorder recorder)
{
    ASSERT(holds_mutex(&volume->save_lock) && holds_mutex(&volume->lock));
    volume->recorder = recorder;
}

int volume_commit_edit(struct volume *volume)
{
    ASSERT(holds_mutex(&volume->save_lock) && holds_mutex(&volume->lock));
    struct tree_state state;
    int r = seal_and_record(volume, &volume->tree, &state);
    TRY(volume->may_use_reserve && is_for_lack_of_space(r) ? seal_from_reserve(volume, &state) : r);
    volume->recorder.record = NULL;
    volume->saved = state;
    volume->failing = false;
    tree_settle(&volume->tree);
    for (int area = 0; area < AREA_SLOTS; area++)
        volume->tree.areas[area].dirtied = 0;
    volume->unsaved = 0;
    volume->changed_at = 0;
    return 0;
}

static int edit_and_commit(struct volume *volume, volume_editor *edit, void *context,
                           const struct tree_state *before)
{
    int r = edit(context, &volume->tree, before);
    if (r >= 0)
        r = volume_commit_edit(volume);
    volume->recorder.record = NULL;
    return r;
}

int volume_edit(struct volume *volume, volume_editor *edit, void *context, struct tree_state *after)
{
    return volume_edit_if(volume, IF_FULL_FAIL, edit, context, after);
}

static int ok_if_full(enum if_full if_full, int result)
{
    return if_full == IF_FULL_GO_ON && is_for_lack_of_space(result) ? 0 : result;
}

int volume_edit_if(struct volume *volume, enum if_full if_full, volume_editor *edit, void *context,
                   struct tree_state *after)
{
    GUARD(&volume->save_lock);
    TRY(ok_if_full(if_full, save(volume))); /* the bulk, while writers carry on */
    LOCKED_TREE(tree, volume);
    /* What is replaced is kept if it is small, but must leave room for the outcome. */
    volume->may_use_reserve =
        if_full == IF_FULL_GO_ON && volume->unsaved <= store_lendable(volume->engine->pool.store);
    TRY(ok_if_full(if_full, volume_commit_edit(volume)));
    volume->may_use_reserve = if_full == IF_FULL_GO_ON;
    const struct tree_state before = volume->saved;
    TRY(TRANSACTION(tree, edit_and_commit(volume, edit, context, &before)));
    *after = volume->saved;
    return 0;
}

int volume_read_head(struct store *store, const char *head, struct tree_state *out)
{
    AUTO_BUF struct buf value = {0};
    TRY(store_lookup(store, head, &value));
    return tree_state_decode(value.data, value.length, out);
}

static int volume_new(struct engine *engine, const char *head, const struct tree *tree,
                      const struct tree_state *saved, struct volume **out)
{
    AUTO_FREE struct volume *volume = calloc(1, sizeof(*volume));
    if (!volume || (head && !(volume->head = strdup(head))))
        return -ENOMEM;
    volume->engine = engine;
    volume->saved = *saved;
    volume->save_lock.rank = LOCK_VOLUME_SAVE;
    volume->lock.rank = LOCK_VOLUME;
    authors_init(&volume->authors);
    tree_clone(tree, &volume->tree);

    GUARD(&engine->lock);
    volume->next = engine->volumes;
    *out = engine->volumes = STEAL(volume);
    return 0;
}

int volume_open(struct engine *engine, const char *head, struct volume **out)
{
    struct tree_state state = {0};
    if (head)
        TRY(volume_read_head(engine->pool.store, head, &state));
    AUTO_TREE struct tree tree;
    tree_open(&engine->pool, &state, &tree);
    return volume_new(engine, head, &tree, &state, out);
}

int volume_open_anchor(struct engine *engine, const struct tree *tree, struct volume **out)
{
    return volume_new(engine, NULL, tree, &(struct tree_state){0}, out);
}

static void unregister(struct engine *engine, struct volume *volume)
{
    GUARD(&engine->lock);
    while (volume->visitors)
        pthread_cond_wait(&engine->released, &engine->lock.native);
    struct volume **at = &engine->volumes;
    while (*at != volume)
        at = &(*at)->next;
    *at = volume->next;
}

void volume_close(struct volume *volume)
{
    if (!volume)
        return;
    unregister(volume->engine, volume);
    authors_release(&volume->authors);
    tree_release(&volume->tree);
    free(volume->head);
    free(volume);
}

static bool is_overdue(struct volume *volume)
{
    int64_t changed_at = volume->changed_at;
    return changed_at && clock_steady() - changed_at >= SAVE_AFTER;
}

/* Calls `visit` with no lock held. A volume is not closed during its visit. */
static int each_volume(struct engine *engine, int (*visit)(struct volume *volume, void *context),
                       void *context)
{
    int r = 0;
    GUARD(&engine->lock);
    for (struct volume *volume = engine->volumes; volume && r == 0; volume = volume->next) {
        volume->visitors++;
        mutex_unlock(&engine->lock);
        r = visit(volume, context);
        mutex_lock(&engine->lock);
        volume->visitors--;
        pthread_cond_broadcast(&engine->released);
    }
    return r;
}

/* A failure is left for the next tick, and for the writers, who meet it in volume_make_room(). */
static int save_if_due(struct volume *volume, void *context)
{
    (void)context;
    if (!is_overdue(volume) && volume->unsaved < SAVE_SOON)
        return 0;
    /* The writer is most likely still at work, unless it is fast enough to have to wait for us. */
    parallel_leave_one_cpu(clock_steady() - volume->crowded_at > SECOND);
    volume_save(volume, NULL);
    return 0;
}

static void save_due_volumes(void *context)
{
    struct engine *engine = context;
    each_volume(engine, save_if_due, NULL);
    store_sync(engine->pool.store);
}

/* One that is being edited counts as unchanged, so an editor's slow client holds nothing up. */
static int save_if_changed(struct volume *volume, void *context)
{
    (void)context;
    int r = volume->head && volume->changed_at ? volume_save(volume, NULL) : 0;
    return is_for_lack_of_space(r);
}

bool engine_lacks_room(struct engine *engine)
{
    return !store_lost_a_sync(engine->pool.store) && each_volume(engine, save_if_changed, NULL);
}

/* Waits for a save in progress, whose objects the tree does not name yet. */
int volume_roots(struct volume *volume, struct object_refs *roots)
{
    GUARD(&volume->save_lock);
    AUTO_TREE struct tree view;
    volume_view(volume, &view);
    TRY(reach_state_roots(&volume->saved, roots));
    return reach_tree_roots(&view, roots);
}

static int roots_if_headless(struct volume *volume, void *roots)
{
    return volume->head ? 0 : volume_roots(volume, roots);
}

int engine_headless_roots(struct engine *engine, struct object_refs *roots)
{
    return each_volume(engine, roots_if_headless, roots);
}

int engine_open(struct store *store, struct engine **out)
{
    struct engine *engine = calloc(1, sizeof(*engine));
    if (!engine)
        return -ENOMEM;
    engine->pool = (struct pool){
        .store = store, .cache = cache_new(NODE_CACHE), .uid = geteuid(), .gid = getegid()};
    engine->lock.rank = LOCK_LAST;
    pthread_cond_init(&engine->released, NULL);
    int r =
        engine->pool.cache ? ticker_start(&engine->saver, TICK, save_due_volumes, engine) : -ENOMEM;
    if (r < 0) {
        engine_close(engine);
        return r;
    }
    *out = engine;
    return 0;
}

void engine_close(struct engine *engine)
{
    if (!engine)
        return;
    ticker_stop(&engine->saver);
    cache_free(engine->pool.cache);
    free(engine);
}

struct pool *engine_pool(struct engine *engine)
{
    return &engine->pool;
}

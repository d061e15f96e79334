/*
 * A pack is written before its index, and neither ever changes. So an index proves that its objects
 * are there: the next push resumes an interrupted one, and two at once at worst send an object
 * twice.
 */
#include "fs/base/lock.h"
#include "fs/store/upkeep.h"
#include "snapd/remote/pack.h"
#include "snapd/remote/transport.h"
#include "snapd/remote/worker_pool.h"

enum {
    LISTED_LIMIT = 10000000 /* files; it ends a listing that would not */
};

struct listed {
    struct hash id;
    uint64_t size;
};

/* Objects that go into one pack: those from `first` up to `end` that have no place. */
struct batch {
    size_t first, end;
    uint64_t count, bytes;
};

struct upload {
    struct remote *remote;
    struct objects objects;
    size_t files_listed;
    ARRAY(struct listed) listed;
    ARRAY(struct batch) batches;
    struct mutex lock; /* for `packs`, and the objects' places */
    struct hashes *packs;
};

static void upload_release(struct upload *upload)
{
    objects_release(&upload->objects);
    ARRAY_FREE(&upload->listed);
    ARRAY_FREE(&upload->batches);
}

static int note_pack(void *context, const char *name, uint64_t size)
{
    struct upload *upload = context;
    struct listed pack = {.size = size};
    if (++upload->files_listed > LISTED_LIMIT)
        return -E2BIG;
    return strcmp(hash_parse(name, &pack.id) ?: "", PACK_SUFFIX) == 0
               ? ARRAY_PUSH(&upload->listed, pack)
               : 0;
}

/* If a pack has the wrong size or no valid index, its objects are sent again. */
static int consult_index(void *context, size_t number, struct error *error)
{
    struct upload *upload = context;
    const struct listed *pack = &upload->listed.items[number];
    AUTO_BUF struct buf index = {0};
    int r = index_fetch(upload->remote, &pack->id, &index, error);
    if (r < 0 || index_extent(&index) != pack->size)
        return r == -EBADMSG ? 0 : r;
    GUARD(&upload->lock);
    return index_place(&index, number, &upload->objects) ? ARRAY_PUSH(upload->packs, pack->id) : 0;
}

static int plan_batches(struct upload *upload)
{
    for (size_t i = 0; i < objects_count(&upload->objects); i++) {
        const struct object *object = objects_at(&upload->objects, i);
        if (object->pack)
            continue;
        struct location where;
        int r = store_locate(upload->remote->daemon->store, &object->ref.name, &where);
        /* A collection may have moved it during the lookup. */
        if (r == -ENOENT)
            r = store_locate(upload->remote->daemon->store, &object->ref.name, &where);
        TRY(r == -ENOENT ? -EBADMSG : r);
        const struct batch *last = ARRAY_LAST(&upload->batches);
        if (!last || last->bytes + where.size > PACK_TARGET)
            TRY(ARRAY_PUSH(&upload->batches, (struct batch){.first = i}));
        struct batch *batch = ARRAY_LAST(&upload->batches);
        *batch = (struct batch){batch->first, i + 1, batch->count + 1, batch->bytes + where.size};
        remote_expect(upload->remote, where.size);
    }
    return 0;
}

static int send_batch(void *context, size_t number, struct error *error)
{
    struct upload *upload = context;
    struct remote *remote = upload->remote;
    const struct batch *batch = &upload->batches.items[number];
    AUTO_BUF struct buf pack = {0}, index = {0};
    TRY(buf_reserve(&pack, batch->bytes));
    for (size_t i = batch->first; i < batch->end; i++)
        if (!objects_at(&upload->objects, i)->pack)
            TRY(pack_add(remote->daemon->store, objects_at(&upload->objects, i), &pack, &index));
    struct hash id;
    TRY(object_name(OBJECT_DATA, index.data, index.length, &id));
    TRY(remote_put(remote, pack_key(&id, PACK_SUFFIX).text, &pack, error));
    TRY(remote_put(remote, pack_key(&id, INDEX_SUFFIX).text, &index, error));
    index_cache_put(remote, &id, &index);
    TRY(remote_advance(remote, batch->count, pack.length));
    GUARD(&upload->lock);
    return ARRAY_PUSH(upload->packs, id);
}

int upload_objects(struct remote *remote, const struct object_refs *roots, struct hashes *packs,
                   struct error *error)
{
    AUTO(upload_release)
    struct upload upload = {.remote = remote, .packs = packs};
    TRY(objects_add_roots(&upload.objects, roots));
    for (size_t i = 0; i < objects_count(&upload.objects); i++)
        TRY(objects_expand(&upload.objects, engine_pool(remote->daemon->engine), i));
    TRY(remote_list(remote, PACKS_FOLDER, note_pack, &upload, error));
    TRY(worker_pool_run(remote, upload.listed.count, consult_index, &upload, error));
    TRY(plan_batches(&upload));
    return worker_pool_run(remote, upload.batches.count, send_batch, &upload, error);
}

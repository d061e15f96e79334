/*
 * The trees are fetched a level at a time, since only a node says what its children are. A node
 * that the store has is still read: an interrupted pull, or a collection, may have left it without
 * its children. Objects that are adjacent in a pack come in one request.
 */
#include "fs/base/thread.h"
#include "snapd/remote/pack.h"
#include "snapd/remote/transport.h"
#include "snapd/remote/worker_pool.h"

#define REQUEST_TARGET (8 * MIB)
#define GAP_BRIDGED (16 * KIB)     /* of what is not needed, which costs less than a request */
#define INDEXES_LIMIT (1024 * MIB) /* in memory at once: 29 million objects */

/* The missing objects that one request fetches. */
struct request {
    size_t first, end;
    struct span span;
};

struct download {
    struct remote *remote;
    const struct hashes *packs;
    struct bufs indexes; /* one for each pack; empty until something is missing */
    _Atomic uint64_t index_bytes;
    struct objects objects;
    size_t level_start;
    ARRAY(struct object *) missing;
    ARRAY(struct request) requests;
};

static void download_release(struct download *download)
{
    ARRAY_EACH (index, &download->indexes)
        buf_free(index);
    ARRAY_FREE(&download->indexes);
    objects_release(&download->objects);
    ARRAY_FREE(&download->missing);
    ARRAY_FREE(&download->requests);
}

static const struct hash *pack_id(const struct download *download, size_t number)
{
    return &download->packs->items[number];
}

static int fail_in_pack(const struct download *download, size_t number, const char *suffix,
                        struct error *error)
{
    const struct hash *id = pack_id(download, number);
    error_format(error, 0, "%s of %s is missing or damaged", pack_key(id, suffix).text,
                 download->remote->address);
    error_hint(error, "delete it and push again, or push to a new remote");
    return -EBADMSG;
}

static int load_index(void *context, size_t number, struct error *error)
{
    struct download *download = context;
    struct buf *index = &download->indexes.items[number];
    int r = index_fetch(download->remote, pack_id(download, number), index, error);
    TRY(r == -EBADMSG && !*error->message ? fail_in_pack(download, number, INDEX_SUFFIX, error)
                                          : r);
    download->index_bytes += index->length;
    return atomic_load(&download->index_bytes) > INDEXES_LIMIT
               ? FAIL(error, -E2BIG, "a pull reads up to %zu MiB of indexes", INDEXES_LIMIT / MIB)
               : 0;
}

static int place_objects(struct download *download, struct error *error)
{
    size_t count = download->packs->count;
    if (download->indexes.count == 0) {
        for (size_t i = 0; i < count; i++)
            TRY(ARRAY_PUSH(&download->indexes, (struct buf){0}));
        TRY(worker_pool_run(download->remote, count, load_index, download, error));
    }
    for (size_t i = 0; i < count; i++)
        index_place(&download->indexes.items[i], i, &download->objects);
    return 0;
}

/* The object is read, as it may be corrupt, or of another type than the link to it claims. */
static int check_in_store(void *context, size_t index)
{
    const struct download *download = context;
    struct object *object = objects_at(&download->objects, download->level_start + index);
    char bytes[OBJECT_MAX];
    object->present = store_get(download->remote->daemon->store, object_type_of(object),
                                &object->ref.name, bytes, sizeof(bytes)) >= 0;
    return 0;
}

static int compare_places(const void *left, const void *right)
{
    const struct object *a = *(struct object *const *)left, *b = *(struct object *const *)right;
    return compare_u64(a->pack, b->pack) ?: compare_u64(a->offset, b->offset);
}

static int plan_requests(struct download *download)
{
    ARRAY_SORT(&download->missing, compare_places);
    struct object **missing = download->missing.items;
    for (size_t i = 0; i < download->missing.count; i++) {
        const struct object *object = missing[i];
        if (!object->pack)
            return -EBADMSG;
        struct request *last = ARRAY_LAST(&download->requests);
        if (!last || missing[last->first]->pack != object->pack ||
            last->span.length > REQUEST_TARGET ||
            object->offset > last->span.offset + last->span.length + GAP_BRIDGED)
            TRY(ARRAY_PUSH(&download->requests, (struct request){i, i, {object->offset, 0}}));
        last = ARRAY_LAST(&download->requests);
        last->end = i + 1;
        last->span.length = object->offset + object->size - last->span.offset;
    }
    ARRAY_EACH (request, &download->requests)
        remote_expect(download->remote, request->span.length);
    return 0;
}

static int fetch(void *context, size_t number, struct error *error)
{
    const struct download *download = context;
    struct remote *remote = download->remote;
    const struct request *request = &download->requests.items[number];
    struct object **missing = download->missing.items;
    size_t pack = missing[request->first]->pack - 1;
    AUTO_BUF struct buf bytes = {0};
    int r = remote_get(remote, pack_key(pack_id(download, pack), PACK_SUFFIX).text, request->span,
                       &bytes, error);
    TRY(ok_if_missing(r));
    r = bytes.length == request->span.length ? 0 : -EBADMSG;
    for (size_t i = request->first; r == 0 && i < request->end; i++)
        r = pack_extract(remote->daemon->store, missing[i],
                         bytes.data + (missing[i]->offset - request->span.offset));
    TRY(r == -EBADMSG ? fail_in_pack(download, pack, PACK_SUFFIX, error) : r);
    return remote_advance(remote, request->end - request->first, bytes.length);
}

static int fetch_level(struct download *download, size_t end, struct error *error)
{
    download->missing.count = 0;
    download->requests.count = 0;
    TRY(parallel_for(end - download->level_start, check_in_store, download));
    for (size_t i = download->level_start; i < end; i++) {
        struct object *object = objects_at(&download->objects, i);
        TRY(object->present ? 0 : ARRAY_PUSH(&download->missing, object));
    }
    if (download->missing.count == 0)
        return 0;
    TRY(place_objects(download, error));
    TRY(plan_requests(download));
    return worker_pool_run(download->remote, download->requests.count, fetch, download, error);
}

int download_objects(struct remote *remote, const struct object_refs *roots,
                     const struct hashes *packs, struct error *error)
{
    AUTO(download_release) struct download download = {.remote = remote, .packs = packs};
    TRY(objects_add_roots(&download.objects, roots));
    for (size_t end; (end = objects_count(&download.objects)) > download.level_start;) {
        TRY(fetch_level(&download, end, error));
        for (; download.level_start < end; download.level_start++)
            TRY(objects_expand(&download.objects, engine_pool(remote->daemon->engine),
                               download.level_start));
    }
    return 0;
}

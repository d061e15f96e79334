#include "fs/fuse/handles.h"

enum {
    ROOT_NODE_ID = 1
};

static void enter(struct handles *handles, struct handle *handle, file_id id)
{
    *handle = (struct handle){.id = id, .shown = id};
    table_insert(&handles->by_id, &handle->link, id);
}

void handles_init(struct handles *handles, file_id root)
{
    *handles = (struct handles){0};
    enter(handles, &handles->root, root);
}

void handles_free(struct handles *handles)
{
    table_remove(&handles->by_id, &handles->root.link);
    table_clear(&handles->by_id, free);
    free(handles->spare);
}

struct handle *handle_of(struct handles *handles, uint64_t node_id)
{
    /* NOLINTNEXTLINE(performance-no-int-to-ptr): the kernel gives back only what it was given. */
    return node_id == ROOT_NODE_ID ? &handles->root : (struct handle *)(uintptr_t)node_id;
}

uint64_t handle_node_id(const struct handles *handles, const struct handle *handle)
{
    return handle == &handles->root ? ROOT_NODE_ID : (uintptr_t)handle;
}

struct handle *handle_find(const struct handles *handles, file_id id)
{
    return (struct handle *)table_find(&handles->by_id, id, NULL);
}

struct handle *handle_of_twin(const struct handles *handles, const struct twins *twins)
{
    struct handle *handle = NULL;
    TWINS_EACH (twin, twins)
        handle = handle ?: handle_find(handles, twin->id);
    return handle;
}

int handles_reserve(struct handles *handles)
{
    if (!handles->spare)
        handles->spare = malloc(sizeof(struct handle));
    return handles->spare ? 0 : -ENOMEM;
}

struct handle *handle_take(struct handles *handles, file_id id)
{
    struct handle *handle = handle_find(handles, id);
    if (!handle) {
        handle = STEAL(handles->spare);
        enter(handles, handle, id);
    }
    handle->lookups++;
    return handle;
}

void handle_forget(struct handles *handles, struct tree *tree, struct handle *handle,
                   uint64_t lookups)
{
    if (handle == &handles->root || (handle->lookups -= lookups) > 0)
        return;
    if (area_of(handle->id) == AREA_LIMBO)
        inode_purge(tree, handle->id); /* if this fails, the orphan goes at the unmount */
    table_remove(&handles->by_id, &handle->link);
    free(handle);
}

void handle_move(struct handles *handles, struct handle *handle, file_id id)
{
    table_remove(&handles->by_id, &handle->link);
    handle->id = id;
    table_insert(&handles->by_id, &handle->link, id);
}

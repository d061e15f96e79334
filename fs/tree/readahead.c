#include "fs/tree/readahead.h"

enum {
    NEAR = 8 /* in numbers: directories and empty files lie between those that are read */
};

/* Returns the size of a file that fits in one window, or else 0. */
static uint64_t load_small(const struct tree *tree, file_id id, struct window *out)
{
    struct inode inode;
    return inode_get(tree, id, &inode) == 0 && inode.size <= WINDOW &&
                   window_load(tree, id, 0, out) == 0
               ? inode.size
               : 0;
}

const char *readahead_find(const struct readahead *readahead, const struct tree *tree, file_id id,
                           size_t *length)
{
    AUTO_WINDOW struct window window;
    window.count = 0;
    *length = readahead->length;
    return *length && load_small(tree, id, &window) == *length &&
                   window_equal(&window, &readahead->window)
               ? readahead->bytes
               : NULL;
}

static bool is_stored(const struct window *window)
{
    for (unsigned i = 0; i < window->count; i++)
        if (window->extents[i].blob.part)
            return false;
    return true;
}

void readahead_advance(struct readahead *readahead, const struct tree *tree, file_id id)
{
    bool in_order = number_of(id) - number_of(readahead->last) <= NEAR;
    readahead->last = id;
    readahead->length = 0;
    AUTO_WINDOW struct window window;
    window.count = 0;
    uint64_t size =
        in_order && extent_next_owner(tree, &id) > 0 ? load_small(tree, id, &window) : 0;
    if (size && is_stored(&window) &&
        window_read(tree->pool, &window, 0, size, readahead->bytes) == 0) {
        readahead->window = window;
        readahead->length = size;
    }
}

#include "fs/fuse/read_history.h"

#include "fs/base/lock.h"

#include <xxhash.h>

enum {
    READS_KEPT = 1 << 16,
    INDEX_SLOTS = 2 * READS_KEPT,
    OTHER_READS_SKIPPED = 64, /* the reads of other projects lie in between */
};

struct read {
    file_id id;
    uint64_t generation;
};

static struct {
    struct mutex lock;
    uint64_t last; /* positions count from 1 */
    struct read ring[READS_KEPT];
    uint64_t index[INDEX_SLOTS]; /* positions, by hash; a later file takes the slot */
} history;

static const struct read *read_at(uint64_t position)
{
    return position && position <= history.last && history.last - position < READS_KEPT
               ? &history.ring[position % READS_KEPT]
               : NULL;
}

uint64_t read_history_note(const struct inode *file)
{
    struct read read = {file->id, file->generation};
    GUARD(&history.lock);
    uint64_t *slot = &history.index[XXH3_64bits(&read, sizeof(read)) % INDEX_SLOTS];
    const struct read *known = read_at(*slot);
    if (known && known->id == read.id && known->generation == read.generation)
        return *slot;
    *slot = ++history.last;
    history.ring[*slot % READS_KEPT] = read;
    return 0;
}

static struct read copy_read(uint64_t position)
{
    GUARD(&history.lock);
    const struct read *read = read_at(position);
    return read ? *read : (struct read){0};
}

bool read_history_next(const struct tree *tree, uint64_t *position, file_id *out)
{
    for (uint64_t at = *position + 1; at <= *position + OTHER_READS_SKIPPED; at++) {
        struct read read = copy_read(at);
        struct inode inode;
        if (!read.id)
            break;
        if (inode_get(tree, read.id, &inode) == 0 && inode.generation == read.generation) {
            *position = at;
            *out = read.id;
            return true;
        }
    }
    return false;
}

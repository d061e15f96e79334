/*
 * Pages dirtied through a shared mapping stay in the kernel until it writes them back, and on FUSE
 * syncfs() only queues them. But requests are read in order, so when a statfs() sent afterwards has
 * been answered, what was queued has arrived. A congested connection leaves files out, so this is
 * repeated until a round brings too few pages to have been congested.
 *
 * While a file is being truncated or fsynced, the kernel holds its pages back from the queue. Each
 * file recently seen in such a request gets an fsync() of its own, which does wait.
 */
#include "fs/base/clock.h"
#include "fs/fuse/internal.h"

#include <sys/vfs.h>

#define HELD_FOR (250 * MILLISECOND)
enum {
    FEW_WRITES = 64,
    MAX_ROUNDS = 32
};

/* Two generations bound the memory. Neither is dropped while a flush is in progress. */
void flush_note_held(struct mount *mount, file_id id)
{
    ASSERT(holds_rank(LOCK_VOLUME));
    int64_t now = clock_steady();
    if (now - mount->held_files_since > HELD_FOR && !mount->self_thread) {
        map_free(&mount->older_held_files);
        mount->older_held_files = mount->held_files;
        mount->held_files = (struct map){0};
        mount->held_files_since = now;
    }
    map_set(&mount->held_files, id, (uint64_t)now);
}

static uint64_t count_writebacks(struct mount *mount)
{
    LOCKED_TREE(tree, mount->volume);
    return mount->writebacks;
}

static int list_held_files(struct mount *mount, int64_t since, struct file_ids *ids)
{
    LOCKED_TREE(tree, mount->volume);
    const struct map *maps[] = {&mount->held_files, &mount->older_held_files};
    for (size_t age = 0; age < COUNT_OF(maps); age++) {
        for (size_t i = 0; i < maps[age]->capacity; i++) {
            const struct map_slot *slot = &maps[age]->slots[i];
            if (slot->key && (int64_t)slot->value >= since &&
                (age == 0 || !map_get(maps[0], slot->key)))
                TRY(ARRAY_PUSH(ids, slot->key));
        }
    }
    return 0;
}

static int flush(struct mount *mount, int root, void *context)
{
    (void)context;
    int64_t since = clock_steady() - HELD_FOR;
    AUTO_CLOSE int fd = self_open_name(root, "", O_RDONLY | O_DIRECTORY);
    TRY(fd);
    uint64_t seen = count_writebacks(mount);
    for (int round = 0; round < MAX_ROUNDS; round++) {
        struct statfs unused;
        syncfs(fd); /* its errors are those of earlier writes, and were reported to their writers */
        if (fstatfs(fd, &unused) < 0)
            return last_error();
        uint64_t before = seen;
        seen = count_writebacks(mount);
        if (seen - before < FEW_WRITES)
            break;
    }
    AUTO_ARRAY struct file_ids held_files = {0};
    TRY(list_held_files(mount, since, &held_files));
    ARRAY_EACH (id, &held_files) {
        AUTO_CLOSE int file = self_open(mount, root, *id, O_RDONLY | O_NONBLOCK);
        if (file >= 0)
            fsync(file);
    }
    return 0;
}

/* A mount that is gone, or whose root nobody may read, must not stop a snapshot of the rest. */
int mount_flush(struct mount *mount)
{
    int r = self_access_run(mount, flush, NULL);
    return r == -ESTALE || r == -EACCES ? 0 : r;
}

/*
 * Pages dirtied through a shared mapping stay in the kernel until it writes them back, and on FUSE
 * syncfs() only queues them. But requests are read in order, so when a statfs() sent afterwards has
 * been answered, what was queued has arrived. A congested connection leaves files out, so this is
 * repeated until a round brings too few pages to have been congested.
 *
 * While a file is being truncated or fsynced, the kernel holds its pages back from the queue. Files
 * lately seen in such requests are suspects, and get an fsync() of their own, which does wait.
 */
#include "fs/base/clock.h"
#include "fs/fuse/internal.h"

#include <sys/vfs.h>

#define LATELY (100 * MILLISECOND)
enum {
    FEW_WRITES = 64,
    MAX_ROUNDS = 32
};

void flush_suspect(struct mount *mount, file_id id)
{
    struct suspect *slot = mount->suspects;
    for (struct suspect *other = slot; other < mount->suspects + MAX_SUSPECTS && slot->id != id;
         other++)
        if (other->id == id || other->seen < slot->seen)
            slot = other;
    *slot = (struct suspect){id, clock_steady()};
}

static uint64_t observe(struct mount *mount, struct suspect *suspects)
{
    LOCKED_TREE(tree, mount->volume);
    memcpy(suspects, mount->suspects, sizeof(mount->suspects));
    return mount->writebacks;
}

static int flush(struct mount *mount, int root, void *context)
{
    (void)context;
    int64_t since = clock_steady() - LATELY;
    AUTO_CLOSE int fd = visit_open_name(root, "", O_RDONLY | O_DIRECTORY);
    TRY(fd);
    struct suspect suspects[MAX_SUSPECTS];
    uint64_t seen = observe(mount, suspects);
    for (int round = 0; round < MAX_ROUNDS; round++) {
        struct statfs unused;
        syncfs(fd); /* its errors are those of earlier writes, which their writers were given */
        if (fstatfs(fd, &unused) < 0)
            return last_error();
        uint64_t before = seen;
        seen = observe(mount, suspects);
        if (seen - before < FEW_WRITES)
            break;
    }
    for (const struct suspect *suspect = suspects; suspect < suspects + MAX_SUSPECTS; suspect++) {
        AUTO_CLOSE int file = suspect->id && suspect->seen >= since
                                  ? visit_open(mount, root, suspect->id, O_RDONLY | O_NONBLOCK)
                                  : -1;
        if (file >= 0)
            fsync(file);
    }
    return 0;
}

/* A mount that is gone, or whose root nobody may read, must not stop a snapshot of the rest. */
int mount_flush(struct mount *mount)
{
    int r = visit(mount, flush, NULL);
    return r == -ESTALE || r == -EACCES ? 0 : r;
}

#include "fs/store/internal.h"

#include <fcntl.h>

/* Not every filesystem that can hold a store has O_TMPFILE. */
int store_scratch_file(struct store *store)
{
    AUTO_BUF struct buf path = {0};
    TRY(buf_printf(&path, "%s/scratch-XXXXXX", store->path));
    AUTO_CLOSE int fd = mkostemp(path.data, O_CLOEXEC);
    return fd < 0 || unlink(path.data) < 0 ? last_error() : steal_fd(&fd);
}

#include "fs/text/spool.h"

#include "fs/base/bytes.h"
#include "fs/base/io.h"

#define MEMORY_LIMIT (512 * KIB)

void spool_release(struct spool *spool)
{
    close_fd(&spool->fd);
    buf_free(&spool->latest);
}

int spool_add(struct spool *spool, const void *bytes, size_t length)
{
    if (spool->latest.length + length <= MEMORY_LIMIT)
        return buf_add(&spool->latest, bytes, length);
    if (spool->fd < 0)
        TRY(spool->fd = store_scratch_file(spool->store));
    TRY(pwrite_all(spool->fd, spool->latest.data, spool->latest.length, spool->written));
    TRY(pwrite_all(spool->fd, bytes, length, spool_size(spool)));
    spool->written = spool_size(spool) + length;
    buf_resize(&spool->latest, 0);
    return 0;
}

ssize_t spool_read(const struct spool *spool, uint64_t offset, void *out, size_t length)
{
    size_t early = offset < spool->written ? min_u64(length, spool->written - offset) : 0;
    ssize_t n = pread_full(spool->fd, out, early, offset);
    if (n != (ssize_t)early || early == length)
        return n;
    memcpy((char *)out + early, spool->latest.data + (offset + early - spool->written),
           length - early);
    return (ssize_t)length;
}

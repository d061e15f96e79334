#include "fs/store/reserve.h"

#include "fs/base/cleanup.h"

#include <fcntl.h>
#include <sys/statvfs.h>

#define PACK_TARGET (64 * MIB) /* few files, yet cheap to rewrite when mostly garbage */
#define SMALL_RESERVE (256 * KIB)
#define PLENTY (2048 * MIB)
enum {
    PACKS_PER_DISK = 32
};

static int measure(const struct reserve *reserve, uint64_t *total, uint64_t *available)
{
    struct statvfs space;
    if (fstatvfs(reserve->fd, &space) < 0)
        return last_error();
    *total = (uint64_t)space.f_blocks * space.f_frsize;
    *available = (uint64_t)(geteuid() == 0 ? space.f_bfree : space.f_bavail) * space.f_frsize;
    return 0;
}

int reserve_open(struct reserve *reserve, int directory, size_t *pack_target)
{
    reserve->lock.rank = LOCK_STORE_RESERVE;
    reserve->fd = openat(directory, "reserve", O_RDWR | O_CREAT | O_CLOEXEC, 0600);
    uint64_t total = 0, available = 0;
    TRY(reserve->fd < 0 ? last_error() : measure(reserve, &total, &available));
    *pack_target =
        total ? max_u64(min_u64(total / PACKS_PER_DISK, PACK_TARGET), SMALL_RESERVE) : PACK_TARGET;
    reserve->full_size = *pack_target;
    off_t size = lseek(reserve->fd, 0, SEEK_END);
    reserve->spent = size <= 0;
    reserve->size = size > 0 ? (uint64_t)size : SMALL_RESERVE;
    reserve_tend(reserve);
    return 0;
}

void reserve_tend(struct reserve *reserve)
{
    GUARD(&reserve->lock);
    uint64_t total = 0, available = 0, held = reserve->spent ? 0 : reserve->size;
    if (measure(reserve, &total, &available) < 0)
        return;
    uint64_t wanted =
        available + held >= min_u64(PLENTY, total / 2) ? SMALL_RESERVE : reserve->full_size;
    /* Refilling with nothing to spare would take the room that it was spent to make. */
    if (wanted == held || (total && wanted > held && available + held < wanted + wanted / 4))
        return;
    if (wanted < held ? ftruncate(reserve->fd, (off_t)wanted) == 0
                      : posix_fallocate(reserve->fd, 0, (off_t)wanted) == 0) {
        reserve->size = wanted;
        reserve->spent = false;
    } else if (ftruncate(reserve->fd, (off_t)held) < 0) {
        reserve->spent = true;
    }
}

bool reserve_spend(struct reserve *reserve, int result)
{
    if (!is_for_lack_of_space(result))
        return false;
    GUARD(&reserve->lock);
    if (reserve->spent || ftruncate(reserve->fd, 0) < 0)
        return false;
    fsync(reserve->fd); /* some filesystems free the blocks only then */
    reserve->spent = true;
    return true;
}

int reserve_admit(struct reserve *reserve, enum claim claim)
{
    if (reserve->spent)
        reserve_tend(reserve);
    if (!reserve->spent)
        return 0;
    GUARD(&reserve->lock);
    uint64_t total = 0, available = 0;
    TRY(measure(reserve, &total, &available));
    if (reserve->borrowers)
        claim = CLAIM_URGENT;
    return claim && available > reserve->size / 4 * (4 - claim) ? 0 : -ENOSPC;
}

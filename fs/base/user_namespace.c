#include "fs/base/user_namespace.h"

#include "fs/base/cleanup.h"
#include "fs/base/phrase.h"

#include <fcntl.h>
#include <linux/nsfs.h>
#include <sys/ioctl.h>
#include <sys/stat.h>

static bool is_among(uint64_t number, const uint64_t *wanted, size_t count)
{
    while (count && wanted[count - 1] != number)
        count--;
    return count > 0;
}

uint64_t user_namespace_find(pid_t thread, const uint64_t *wanted, size_t count)
{
    struct phrase path = phrase("/proc/%d/ns/user", thread);
    struct stat own, above;
    if (stat(path.text, &own) < 0)
        return 0;
    AUTO_CLOSE int fd =
        !count || is_among(own.st_ino, wanted, count) ? -1 : open(path.text, O_RDONLY | O_CLOEXEC);
    while (fd >= 0) {
        AUTO_CLOSE int below = steal_fd(&fd);
        fd = ioctl(below, NS_GET_PARENT);
        if (fd >= 0 && fstat(fd, &above) == 0 && is_among(above.st_ino, wanted, count))
            return above.st_ino;
    }
    return own.st_ino;
}

#include "fs/fuse/private_mount.h"

#include "fs/base/cleanup.h"
#include "fs/base/error.h"
#include "fs/base/mount_table.h"
#include "fs/base/user_namespace.h"
#include "fs/fuse/attach.h"

#include <fcntl.h>
#include <sched.h>
#include <sys/mount.h>
#include <sys/stat.h>

struct making {
    const char *scratch;
    int *device, *mount_namespace;
};

static int make(void *context)
{
    const struct making *making = context;
    const char *point = &PRIVATE_MOUNT_PATH[1];
    if (unshare(CLONE_NEWNS) < 0 ||
        (*making->mount_namespace = open("/proc/self/ns/mnt", O_RDONLY | O_CLOEXEC)) < 0 ||
        (*making->device = open("/dev/fuse", O_RDWR | O_CLOEXEC)) < 0 ||
        mount("tmpfs", making->scratch, "tmpfs", 0, NULL) < 0 || chdir(making->scratch) < 0 ||
        mkdir(point, 0700) < 0)
        return last_error();
    return namespace_pivot_here() ?: attach_in_namespace(*making->device, point);
}

int private_mount_make(int user_namespace, const char *scratch, int *device, int *mount_namespace)
{
    return user_namespace_call(user_namespace, make,
                               &(struct making){scratch, device, mount_namespace});
}

struct visit {
    int mount_namespace;
    int (*work)(void *context);
    void *context;
};

static int enter_and_work(void *context)
{
    const struct visit *visit = context;
    return setns(visit->mount_namespace, CLONE_NEWNS) < 0 ? last_error()
                                                          : visit->work(visit->context);
}

int private_mount_visit(int mount_namespace, int (*work)(void *context), void *context)
{
    AUTO_CLOSE int owner = user_namespace_of(mount_namespace);
    return owner < 0 ? owner
                     : user_namespace_call(owner, enter_and_work,
                                           &(struct visit){mount_namespace, work, context});
}

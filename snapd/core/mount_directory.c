#include "snapd/core/mount_directory.h"

#include "fs/base/phrase.h"
#include "fs/fuse/attach.h"

#include <inttypes.h>
#include <string.h>
#include <sys/stat.h>
#include <xxhash.h>

/* Anybody can take a name in /tmp first. */
static bool make_private(const char *path)
{
    struct stat status;
    mkdir(path, 0700);
    return lstat(path, &status) == 0 && status.st_mode == (S_IFDIR | 0700) &&
           status.st_uid == geteuid();
}

/* The name follows from the store's, so that the next daemon finds what a dead one has left. */
int mount_directory_find(const char *store, struct buf *out)
{
    if (!attach_is_allowed(store)) {
        struct phrase path =
            phrase("/tmp/snapfs-%u-%016" PRIx64, geteuid(), XXH3_64bits(store, strlen(store)));
        if (make_private(path.text))
            return buf_printf(out, "%s", path.text);
    }
    return buf_printf(out, "%s/mnt", store);
}

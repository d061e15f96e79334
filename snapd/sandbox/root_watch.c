#include "snapd/sandbox/root_watch.h"

#include "fs/base/phrase.h"

#include <errno.h>
#include <pthread.h>
#include <sys/inotify.h>
#include <unistd.h>

static int inotify = -1; /* one for all sandboxes, as a user may have few */

static void open_inotify(void)
{
    inotify = inotify_init1(IN_NONBLOCK | IN_CLOEXEC);
}

int root_watch_begin(int devices)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, open_inotify);
    int watch = inotify_add_watch(inotify, phrase("/proc/self/fd/%d", devices).text,
                                  IN_DELETE_SELF | IN_MASK_CREATE);
    return watch < 0 ? 0 : watch;
}

/* The kernel removes a watch when its filesystem ends, and does not soon use its number again. */
bool root_watch_end(int watch)
{
    if (!watch)
        return false;
    bool is_gone = inotify_rm_watch(inotify, watch) < 0 && errno == EINVAL;
    char events[1024];
    while (read(inotify, events, sizeof(events)) > 0)
        continue;
    return is_gone;
}

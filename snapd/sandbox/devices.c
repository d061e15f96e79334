#include "snapd/sandbox/devices.h"

#include "fs/base/glob.h"

#include <fnmatch.h>
#include <glob.h>
#include <linux/major.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>

enum {
    FIRST_SERIAL_MINOR = 64, /* those below it are virtual consoles */
    MAX_NODES = 256,
};

static bool is_device(const struct stat *status)
{
    return S_ISCHR(status->st_mode) || S_ISBLK(status->st_mode);
}

/* Through one of these a run could read what the user types, or write on the user's screen. */
static bool is_terminal(const struct stat *status)
{
    unsigned kind = major(status->st_rdev);
    return S_ISCHR(status->st_mode) &&
           (kind == TTYAUX_MAJOR || kind == VCS_MAJOR ||
            (kind == TTY_MAJOR && minor(status->st_rdev) < FIRST_SERIAL_MINOR) ||
            (kind >= UNIX98_PTY_MASTER_MAJOR &&
             kind < UNIX98_PTY_SLAVE_MAJOR + UNIX98_PTY_MAJOR_COUNT));
}

static bool is_sandboxes_own(const char *path)
{
    return fnmatch("/dev/@(null|zero|full|random|urandom|tty|ptmx|pts|shm|fd|std*)", path,
                   FNM_EXTMATCH | FNM_PATHNAME | FNM_LEADING_DIR) == 0;
}

bool device_can_be_passed(const char *path)
{
    struct stat status;
    return starts_with(path, "/dev/") && !is_sandboxes_own(path) && stat(path, &status) == 0 &&
           is_device(&status) && !is_terminal(&status);
}

static int add_node(const char *path, const struct stat *status, struct strings *nodes,
                    struct error *error)
{
    if (is_terminal(status))
        return FAIL_HINT(error, -EINVAL, "a run on a terminal gets one of its own",
                         "--device cannot pass %s: it is a terminal of the host", path);
    if (nodes->count == MAX_NODES)
        return FAIL(error, -EINVAL, "--device cannot pass more than %d devices", MAX_NODES);
    return strings_add_once(nodes, path);
}

/* Returns how many it found. A directory is passed node by node, as it may also hold sockets. */
static int add_matches(const char *pattern, bool descends, struct strings *nodes,
                       struct error *error)
{
    AUTO(globfree) glob_t found = {0};
    int count = 0;
    /* NOLINTNEXTLINE(concurrency-mt-unsafe): that holds only with GLOB_TILDE. */
    TRY(glob(pattern, 0, NULL, &found) == GLOB_NOSPACE ? -ENOMEM : 0);
    for (size_t i = 0; i < found.gl_pathc; i++) {
        const char *path = found.gl_pathv[i];
        AUTO_BUF struct buf below = {0};
        struct stat status;
        if (is_sandboxes_own(path) || strstr(path, "/.") || stat(path, &status) < 0)
            continue;
        if (is_device(&status))
            count += TRY(add_node(path, &status, nodes, error) ?: 1);
        else if (S_ISDIR(status.st_mode) && descends)
            count += TRY(glob_add_literal(&below, path) ?: buf_printf(&below, "/*")
                             ?: add_matches(below.data, false, nodes, error));
    }
    return count;
}

int devices_find(const char *given, struct strings *nodes, struct error *error)
{
    struct stat status;
    if (!starts_with(given, "/dev/"))
        return FAIL_HINT(error, -EINVAL, "name one below /dev, such as /dev/kvm; --ro shows files",
                         "--device cannot pass %s", given);
    bool exists = stat(given, &status) == 0;
    if (is_sandboxes_own(given))
        return exists && is_device(&status) && !is_terminal(&status)
                   ? 0
                   : FAIL(error, -EINVAL, "--device cannot pass %s: the sandbox has its own",
                          given);
    if (exists && is_device(&status) && !is_terminal(&status) && access(given, R_OK) < 0 &&
        access(given, W_OK) < 0)
        return FAIL_HINT(error, -EACCES,
                         "join the group that owns it, log in again, and run: snapfs daemon stop",
                         "--device cannot pass %s: the daemon may not open it", given);
    return TRY(add_matches(given, true, nodes, error))
               ? 0
               : FAIL(error, -ENOENT, "--device cannot pass %s: the host has no such device",
                      given);
}

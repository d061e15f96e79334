/*
 * The daemon asks for a transient scope, as systemd-run --user --scope does for itself. Only the
 * daemon moves. Its watchdog stays in the login session, which keeps that session from closing, and
 * so keeps the user's systemd from ending the daemon at logout.
 */
#include "snapd/sandbox/cgroup_scope.h"

#include "fs/base/clock.h"
#include "fs/base/io.h"
#include "fs/base/phrase.h"
#include "fs/base/process.h"
#include "fs/base/random.h"

#include <fcntl.h>
#include <inttypes.h>
#include <string.h>

#define PATIENCE (3 * SECOND)

static bool is_in(const char *name)
{
    AUTO_BUF struct buf table = {0};
    read_file(AT_FDCWD, "/proc/self/cgroup", &table);
    return strstr(buf_text(&table), name);
}

/* Each run has a limit on its processes. One on the scope would let a run starve the daemon. */
static int request(char *unit, char *bus)
{
    struct phrase pid = phrase("%d", getpid()), unlimited = phrase("%" PRIu64, UINT64_MAX);
    /* clang-format off */
    char *argv[] = {
        "busctl", "--user", "--timeout=3", "call", "org.freedesktop.systemd1",
        "/org/freedesktop/systemd1", "org.freedesktop.systemd1.Manager", "StartTransientUnit",
        "ssa(sv)a(sa(sv))", unit, "fail", "5",
        "Description", "s", "snapfs workspaces",
        "PIDs", "au", "1", pid.text,
        "Delegate", "b", "true",
        "TasksMax", "t", unlimited.text,
        "CollectMode", "s", "inactive-or-failed",
        "0", NULL};
    /* clang-format on */
    AUTO_BUF struct buf address = {0}, said = {0};
    TRY(buf_printf(&address, "DBUS_SESSION_BUS_ADDRESS=unix:path=%s", bus));
    return process_run(argv, (char *[]){address.data, NULL}, -1, &said) == 0 ? 0 : -ENOTSUP;
}

/* A system service's processes stay in its unit, to be limited and stopped with it. */
int cgroup_scope_enter(void)
{
    AUTO_BUF struct buf bus = {0};
    TRY(buf_printf(&bus, "%s/bus",
                   getenv("XDG_RUNTIME_DIR") ?: phrase("/run/user/%u", geteuid()).text));
    if (access("/sys/fs/cgroup/cgroup.controllers", F_OK) < 0 || access(bus.data, W_OK) < 0 ||
        is_in("/system.slice/"))
        return -ENOTSUP;
    struct phrase unit = phrase("snapfsd-%016" PRIx64 ".scope", random_u64());
    TRY(request(unit.text, bus.data));
    for (int64_t deadline = clock_steady() + PATIENCE; !is_in(unit.text); clock_sleep(MILLISECOND))
        if (clock_steady() > deadline)
            return -ETIMEDOUT;
    return 0;
}

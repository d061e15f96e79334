/*
 * Version 2 enables controllers for children only in a cgroup that has no process in it. So the
 * daemon moves itself to a leaf first, which helps only if it has its cgroup to itself. It moves no
 * other program.
 */
#include "snapd/sandbox/cgroup_place.h"

#include "fs/base/directory.h"
#include "fs/base/io.h"
#include "fs/base/phrase.h"
#include "fs/base/proc_text.h"
#include "fs/base/random.h"

#include <fcntl.h>
#include <inttypes.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>

#define PREFIX "snapfs-"
#define DAEMON_LEAF "daemon"

static const char *const controller_names[CONTROLLERS] = {"memory", "pids", "cpu"};

/* Parses a list of controllers that commas or white space separate. */
static unsigned controllers_in(const char *words)
{
    unsigned found = 0;
    for (size_t length; *words; words += length + strspn(words + length, ", \n")) {
        length = strcspn(words, ", \n");
        for (unsigned i = 0; i < CONTROLLERS; i++)
            if (strlen(controller_names[i]) == length &&
                strncmp(words, controller_names[i], length) == 0)
                found |= 1U << i;
    }
    return found;
}

static unsigned controllers_of(int directory, const char *file)
{
    AUTO_BUF struct buf text = {0};
    read_file(directory, file, &text);
    return controllers_in(buf_text(&text));
}

static int open_directory(int directory, const char *name)
{
    return openat(directory, name, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
}

/* Opens a cgroup in the mount of version 1 that has `controllers`, or with 0 of version 2. */
static int open_cgroup(const char *path, unsigned controllers)
{
    AUTO_BUF struct buf table = {0};
    read_file(AT_FDCWD, "/proc/self/mountinfo", &table);
    for (char *rest = table.data, *line; (line = strsep(&rest, "\n"));) {
        char root[256], point[256], type[16], options[128];
        const char *tail = strstr(line, " - ");
        if (!tail || sscanf(line, "%*s %*s %*s %255s %255s", root, point) != 2 ||
            sscanf(tail, " - %15s %*s %127s", type, options) != 2 ||
            strcmp(type, controllers ? "cgroup" : "cgroup2") != 0 ||
            controllers_in(options) != controllers || !path_is_within(path, root))
            continue;
        AUTO_BUF struct buf whole = {0};
        return buf_printf(&whole, "%s/%s", point, path + strlen(root))
                   ?: open_directory(AT_FDCWD, whole.data);
    }
    return -1;
}

/* Only an empty cgroup can be removed, so this can harm no process. */
static void remove_with_children(int above, const char *name, int fd)
{
    AUTO_STRINGS struct strings children = {0};
    list_directory(fd, &children);
    ARRAY_EACH (child, &children) {
        AUTO_CLOSE int below = open_directory(fd, *child);
        if (below >= 0)
            remove_with_children(fd, *child, below);
    }
    unlinkat(above, name, AT_REMOVEDIR);
}

static void clear_abandoned(int above)
{
    AUTO_STRINGS struct strings names = {0};
    list_directory(above, &names);
    ARRAY_EACH (name, &names) {
        AUTO_CLOSE int fd = starts_with(*name, PREFIX) ? open_directory(above, *name) : -1;
        if (fd >= 0 && flock(fd, LOCK_EX | LOCK_NB) == 0)
            remove_with_children(above, *name, fd);
    }
}

/* Locking the parent keeps another daemon from removing ours as abandoned before it is locked. */
static int make_place(struct cgroup_place *place)
{
    if (place->above < 0 || faccessat(place->above, ".", W_OK, AT_EACCESS) < 0 ||
        flock(place->above, LOCK_EX) < 0)
        return -EACCES;
    clear_abandoned(place->above);
    snprintf(place->name, sizeof(place->name), PREFIX "%016" PRIx64, random_u64());
    bool made = mkdirat(place->above, place->name, 0755) == 0 &&
                (place->fd = open_directory(place->above, place->name)) >= 0 &&
                flock(place->fd, LOCK_EX) == 0;
    flock(place->above, LOCK_UN);
    return made ? 0 : -EACCES;
}

/* The daemon itself, or a helper that it has forked. */
static bool is_ours(long pid)
{
    return pid == getpid() || proc_status_pid((pid_t)pid, "PPid") == getpid();
}

/* Helpers come and go meanwhile. A process of another namespace is listed as 0. */
static bool has_other_processes(char *pids)
{
    for (char *line; (line = strsep(&pids, "\n")) && *line;) {
        long pid = strtol(line, NULL, 10);
        if (!is_ours(pid) && !(kill((pid_t)pid, 0) < 0 && errno == ESRCH))
            return true;
    }
    return false;
}

/* The daemon moves first, so that the second listing has every helper that is still outside. */
static int move_to_leaf(const struct cgroup_place *place)
{
    AUTO_BUF struct buf pids = {0}, left = {0};
    TRY(read_file(place->above, "cgroup.procs", &pids));
    TRY(has_other_processes(pids.data) ? -EBUSY : 0);
    TRY(mkdirat(place->fd, DAEMON_LEAF, 0755) < 0 ? last_error() : 0);
    TRY(write_setting(place->fd, DAEMON_LEAF "/cgroup.procs", "%d", getpid()));
    TRY(read_file(place->above, "cgroup.procs", &left));
    long pid;
    for (char *at = left.data; at && (pid = strtol(at, &at, 10));)
        if (is_ours(pid))
            write_setting(place->fd, DAEMON_LEAF "/cgroup.procs", "%ld", pid);
    return 0;
}

unsigned cgroup_enable_controllers(int directory)
{
    unsigned offered = controllers_of(directory, "cgroup.controllers");
    for (unsigned i = 0; i < CONTROLLERS; i++)
        if (offered & 1U << i)
            write_setting(directory, "cgroup.subtree_control", "+%s", controller_names[i]);
    return controllers_of(directory, "cgroup.subtree_control");
}

static int claim(struct cgroup_place *place, const char *path, unsigned controllers)
{
    *place = (struct cgroup_place){.above = open_cgroup(path, controllers),
                                   .fd = -1,
                                   .controllers = controllers,
                                   .unified = !controllers};
    if (place->unified && !controllers_of(place->above, "cgroup.controllers"))
        return -ENOTSUP;
    TRY(make_place(place));
    if (!place->unified)
        return 0;
    if (!controllers_of(place->above, "cgroup.subtree_control")) {
        TRY(move_to_leaf(place));
        cgroup_enable_controllers(place->above);
    }
    place->controllers = cgroup_enable_controllers(place->fd);
    return place->controllers ? 0 : -ENOTSUP;
}

/* Each line is NUMBER:CONTROLLERS:PATH. That of version 2 names none, and comes last. */
size_t cgroup_places_claim(struct cgroup_place *places)
{
    AUTO_BUF struct buf text = {0};
    size_t count = 0;
    read_file(AT_FDCWD, "/proc/self/cgroup", &text);
    for (char *rest = text.data, *line; (line = strsep(&rest, "\n")) && count < MAX_CGROUPS;) {
        strsep(&line, ":");
        const char *names = strsep(&line, ":");
        if (!line || (*names ? !controllers_in(names) : count > 0))
            continue;
        if (claim(&places[count], line, controllers_in(names)) == 0)
            count++;
        else
            cgroup_place_leave(&places[count]);
    }
    return count;
}

void cgroup_place_leave(struct cgroup_place *place)
{
    if (place->fd >= 0)
        remove_with_children(place->above, place->name, place->fd);
    close_fd(&place->fd);
    close_fd(&place->above);
}

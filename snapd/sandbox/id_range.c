#include "snapd/sandbox/id_range.h"

#include "fs/base/bytes.h"
#include "fs/base/channel.h"
#include "fs/base/clock.h"
#include "fs/base/io.h"
#include "fs/base/lock.h"
#include "fs/base/phrase.h"
#include "fs/base/process.h"
#include "snapd/sandbox/keeper.h"

#include <fcntl.h>
#include <pwd.h>
#include <string.h>

#define FAILURE_LASTS (5 * SECOND)

enum {
    /* Root's, unless it has one: above what useradd and systemd give out. */
    ROOT_FIRST = 1900000000,
    ROOT_COUNT = 1 << 24,
    MAX_COUNT = 1 << 30,
};

struct ids {
    const char *file, *mapper, *map;
    bool groups;
    uint32_t own, first, count;
};

static struct {
    struct mutex lock;
    struct id_range range;
    struct error failure;
    int result;
    int64_t failed_until;
} known;

static struct phrase user_name(void)
{
    struct passwd entry, *found = NULL;
    char storage[4096];
    getpwuid_r(geteuid(), &entry, storage, sizeof(storage), &found);
    return found ? phrase("%s", found->pw_name) : phrase("%u", geteuid());
}

static int run(char *const *argv, struct buf *line)
{
    return process_run(argv, (char *[]){"LC_ALL=C", NULL}, -1, line);
}

static int explain_no_program(const char *program, struct error *error)
{
    return FAIL_HINT(error, -ENOTSUP, "install the package uidmap", "%s is not on PATH", program);
}

/* A line is "0: USER FIRST COUNT". */
static bool parse_range(char *line, struct ids *ids)
{
    char *count = strrchr(line, ' ');
    if (!count)
        return false;
    *count++ = '\0';
    ids->first = (uint32_t)strtoul(strrchr(line, ' ') ?: "", NULL, 10);
    ids->count = (uint32_t)min_u64(strtoul(count, NULL, 10), MAX_COUNT);
    return ids->first && ids->count > 1;
}

static int find_range(struct ids *ids, struct error *error)
{
    struct phrase user = user_name();
    AUTO_BUF struct buf line = {0};
    int status = run(ids->groups ? (char *[]){"getsubids", "-g", user.text, NULL}
                                 : (char *[]){"getsubids", user.text, NULL},
                     &line);
    if (status == 0 && line.length && parse_range(line.data, ids))
        return 0;
    if (geteuid() == 0) {
        ids->first = ROOT_FIRST;
        ids->count = ROOT_COUNT;
        return 0;
    }
    if (status < 0)
        return explain_no_program("getsubids", error);
    error_format(error, 0, "%s has no range of ids in %s", user.text, ids->file);
    error_hint(error,
               "as root, with numbers that nobody has there, run: usermod --add-subuids "
               "200000-265535 --add-subgids 200000-265535 %s",
               user.text);
    return -ENOTSUP;
}

static int map_for_root(pid_t holder, struct ids *ids, struct error *error)
{
    int r = write_setting(AT_FDCWD, phrase("/proc/%d/%s", holder, ids->map).text,
                          "0 %u %u\n%u %u 1", ids->first, ids->count, ids->count, ids->own);
    ids->count--;
    if (r < 0) {
        error_format(error, r, "cannot use the ids from %u on", ids->first);
        error_hint(error, "in %s, give root a range of ids that this container has", ids->file);
    }
    return r;
}

static int map_for_user(pid_t holder, const struct ids *ids, struct error *error)
{
    struct phrase pid = phrase("%d", holder), own = phrase("%u", ids->own),
                  first = phrase("%u", ids->first), count = phrase("%u", ids->count);
    AUTO_BUF struct buf line = {0};
    int status = run((char *[]){(char *)ids->mapper, pid.text, "0", own.text, "1", "1", first.text,
                                count.text, NULL},
                     &line);
    if (status < 0)
        return explain_no_program(ids->mapper, error);
    return status ? FAIL_HINT(error, -ENOTSUP,
                              "run \"snapfs daemon stop\", then start it outside any sandbox",
                              "%s failed: %s", ids->mapper, buf_text(&line))
                  : 0;
}

static int map(pid_t holder, struct ids *ids, struct error *error)
{
    return geteuid() == 0 ? map_for_root(holder, ids, error) : map_for_user(holder, ids, error);
}

static int take_namespace(pid_t holder, struct ids *uids, struct ids *gids, struct id_range *out,
                          struct error *error)
{
    TRY(map(holder, uids, error) ?: map(holder, gids, error));
    int fd = open(phrase("/proc/%d/ns/user", holder).text, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return FAIL_ERRNO(error, last_error(), "cannot open a user namespace");
    *out = (struct id_range){fd, uids->count, gids->count};
    return 0;
}

/* snapfs-init makes the namespace, as it is the program that AppArmor allows to. */
static int make(struct id_range *out, struct error *error)
{
    struct ids uids = {"/etc/subuid", "newuidmap", "uid_map", .own = geteuid()},
               gids = {"/etc/subgid", "newgidmap", "gid_map", .groups = true, .own = getegid()};
    AUTO_BUF struct buf program = {0};
    AUTO_CLOSE int ours = -1, theirs = -1, error_output = -1, writer = -1;
    pid_t holder;
    TRY(find_range(&uids, error) ?: find_range(&gids, error));
    TRY(keeper_find_program(&program, error));
    TRY(make_packet_pair(&ours, &theirs) ?: make_pipe(&error_output, &writer));
    int fds[] = {-1, writer, writer, [FD_DAEMON] = theirs};
    TRY(process_start(&(struct process_spec){(char *[]){program.data, "hold", NULL},
                                             (char *[]){NULL}, fds, COUNT_OF(fds)},
                      &holder));
    close_fd(&theirs);
    int r = read_full(ours, &(char){0}, 1) == 1 ? take_namespace(holder, &uids, &gids, out, error)
                                                : keeper_explain(error_output, error);
    close_fd(&ours);
    process_wait(holder);
    return r;
}

int id_range_open(struct id_range *out, struct error *error)
{
    GUARD(&known.lock);
    if (!known.range.uids && clock_steady() >= known.failed_until) {
        known.failure = (struct error){0};
        known.result = make(&known.range, &known.failure);
        known.failed_until = clock_steady() + FAILURE_LASTS;
    }
    *out = known.range;
    if (known.result < 0)
        *error = known.failure;
    return known.result;
}

void id_range_forget_failure(void)
{
    GUARD(&known.lock);
    known.failed_until = 0;
}

#include "tests/faults/workload.h"

#include "fs/base/directory.h"
#include "fs/base/io.h"
#include "fs/tree/file.h"
#include "snapd/service/lifetime.h"
#include "snapd/workspace/workspace.h"
#include "tests/faults/disk.h"
#include "tests/faults/seam.h"

#include <fcntl.h>
#include <stdarg.h>
#include <stdio.h>

static char top[] = "/dev/shm/snapfs-faults-XXXXXX", store[64], copy[64];
static struct daemon *live;
char workload_place[128];

static int open_store(const char *unused)
{
    (void)unused;
    return live ? 0 : daemon_open(store, &live, &(struct error){0});
}

static void kill_store(void)
{
    seam.dead = true;
    daemon_close(STEAL(live));
    seam.dead = false;
}

static int kill_and_open(const char *unused)
{
    kill_store();
    return open_store(unused);
}

static int stop_and_open(const char *lost_file)
{
    daemon_close(STEAL(live));
    if (lost_file)
        unlink(lost_file);
    return open_store(NULL);
}

static int request(const char *fields)
{
    return ask(live, fields, NULL);
}

static int import(const char *name)
{
    char fields[128];
    snprintf(fields, sizeof(fields), "'verb': 'init', 'path': '%s/%s'", top, name);
    return request(fields);
}

/* `order` is a version and a workspace. */
static int put_b(const char *order)
{
    return put_version(live, order + 2, "b", *order);
}

/* What write() and fsync() on a mount come to. */
static int overwrite_a(const char *version)
{
    const struct buf *content = version_content(*version);
    AUTO_WORKSPACE struct workspace *workspace = NULL;
    TRY(workspace_open(CALLER(live), "ws", &workspace));
    TRY(workspace_open_volume(workspace));
    {
        LOCKED_TREE(tree, workspace->volume);
        struct inode inode;
        TRY(path_lookup(tree, in_project("a"), &inode));
        TRY(file_write(tree, inode.id, 0, content->data, content->length));
    }
    return workspace_sync(workspace);
}

static int checkpoint(const char *unused)
{
    (void)unused;
    return store_checkpoint(live->store);
}

static const char *const refs[] = {"ws", "ws@one", "ws@two", "child"};

#define COLLECT "'verb': 'gc', 'older_than': '0s'"

/* A state gives the versions of the files a and b in each of `refs`. */
static const struct {
    const char *state;
    int (*perform)(const char *argument);
    const char *argument;
} steps[] = {
    {"-- -- -- --", open_store, NULL},
    {"A- -- -- --", import, "ws"},
    {"A- A- -- --", request, "'verb': 'snapshot', 'workspace': 'ws', 'label': 'one'"},
    {"AB A- -- --", put_b, "B ws"},
    {"CB A- -- --", overwrite_a, "C"},
    {"CB A- -- --", checkpoint, NULL},
    {"CB A- -- CB", request, "'verb': 'fork', 'ref': 'ws', 'names': ['child']"},
    {"CB A- -- CD", put_b, "D child"},
    {"CB A- CB CD", request, "'verb': 'snapshot', 'workspace': 'ws', 'label': 'two'"},
    {"CB A- CB CD", kill_and_open, NULL},
    {"A- A- CB CD", request, "'verb': 'restore', 'workspace': 'ws', 'ref': 'ws@one'"},
    {"AE A- CB CD", put_b, "E ws"},
    {"AE A- CB --", request, "'verb': 'rm', 'targets': ['child']"},
    {"AE A- CB --", request, COLLECT},
    {"DE A- CB --", overwrite_a, "D"},
    {"DE A- CB --", stop_and_open, NULL},
    {"DB A- CB --", request,
     "'verb': 'restore', 'workspace': 'ws', 'ref': 'ws@two', 'paths': ['b']"},
    {"DB A- -- --", request, "'verb': 'rm', 'targets': ['ws@two']"},
    {"DB A- -- --", request, COLLECT},
    {"DF A- -- --", put_b, "F ws"},
    {"DF A- -- --", request, "'verb': 'fsck', 'repair': true"},
    {"DF A- -- --", stop_and_open, "store/index.mdb"},
    {"GF A- -- --", overwrite_a, "G"},
};

const size_t workload_steps = COUNT_OF(steps);

void workload_set_up(void)
{
    json_prepare();
    cr_assert(mkdtemp(top) && chdir(top) == 0 && mkdir("ws", 0700) == 0);
    snprintf(store, sizeof(store), "%s/store", top);
    snprintf(copy, sizeof(copy), "%s/copy", top);
    for (int version = 'Z'; version >= 'A'; version--)
        version_content((char)version);
    AUTO_CLOSE int origin = MUST(open("ws", O_RDONLY | O_CLOEXEC));
    MUST(replace_file(origin, "a", version_content('A')->data, version_content('A')->length));
}

void workload_tear_down(void)
{
    seam = (struct seam){0};
    daemon_close(STEAL(live));
    disk_forget();
    remove_tree(AT_FDCWD, top);
}

void workload_reset(void)
{
    seam = (struct seam){0};
    kill_store();
    disk_forget();
    remove_tree(AT_FDCWD, store);
    MUST(mkdir(store, 0700));
    disk_watch(store);
}

static int sync_workspace(struct workspace *workspace, void *context)
{
    (void)context;
    return workspace_sync(workspace);
}

int workload_perform(size_t step)
{
    seam.active = true;
    int r = steps[step].perform(steps[step].argument);
    seam.active = false;
    return r;
}

struct daemon *workload_daemon(void)
{
    return live;
}

bool workload_is_restore(size_t step)
{
    return steps[step].argument && strstr(steps[step].argument, "'restore'");
}

bool workload_is_changing_request(size_t step)
{
    return steps[step].perform == request && strcmp(steps[step].state, steps[step - 1].state) != 0;
}

int workload_settle(void)
{
    if (!live)
        workload_restart();
    seam.active = true;
    int r = workspaces_each_open(live, sync_workspace, NULL) ?: store_sync(live->store);
    seam.active = false;
    return r;
}

void workload_restart(void)
{
    seam.active = true;
    int r = kill_and_open(NULL);
    seam.active = false;
    CHECK(r == 0, "%s: no restart: %s", workload_place, error_text(r));
}

/* Gives 1 for the state after `last`, or else 0 for that after `first`. */
static int observe(struct daemon *daemon, size_t first, size_t last)
{
    char state[] = ".. .. .. ..";
    for (size_t i = 0; i < 2 * COUNT_OF(refs); i++) {
        int version = read_version(daemon, refs[i / 2], i % 2 ? "b" : "a");
        TRY(version);
        state[i / 2 * 3 + i % 2] = (char)version;
    }
    bool done = strcmp(state, steps[last].state) == 0;
    CHECK(done || strcmp(state, steps[first].state) == 0, "%s: found %s at step %zu",
          workload_place, state, last);
    return done;
}

int workload_observe(size_t step)
{
    if (!live)
        workload_restart();
    return observe(live, step ? step - 1 : 0, step);
}

void workload_check_cut(size_t first, size_t last, unsigned per_mille)
{
    disk_cut_power(copy, per_mille);
    struct daemon *daemon;
    struct error error = {0};
    CHECK(daemon_open(copy, &daemon, &error) == 0, "%s: %s", workload_place, error.message);
    int done = observe(daemon, first, last);
    CHECK(done >= 0 && is_sound(daemon), "%s: damage at step %zu", workload_place, last);
    CHECK(ask(daemon, COLLECT, NULL) == 0 && observe(daemon, first, last) == done,
          "%s: a collection after step %zu", workload_place, last);
    daemon_close(daemon);
    MUST(remove_tree(AT_FDCWD, copy));
}

void workload_describe(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(workload_place, sizeof(workload_place), format, arguments);
    va_end(arguments);
}

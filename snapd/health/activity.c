#include "snapd/health/inspect.h"

#include "fs/base/io.h"
#include "fs/fuse/request_stats.h"
#include "fs/store/upkeep.h"
#include "snapd/core/stats.h"
#include "snapd/runs/mount_pool.h"
#include "snapd/runs/run.h"

#include <fcntl.h>

struct totals {
    json_int_t workspaces, mounts, runs;
};

static int count_name(void *context, const struct change *entry)
{
    (void)entry;
    ((struct totals *)context)->workspaces++;
    return 0;
}

static int count_live(struct workspace *workspace, void *context)
{
    struct totals *totals = context;
    totals->mounts += workspace->mount != NULL;
    for (const struct run *run = workspace->runs; run; run = run->next)
        totals->runs++;
    return 0;
}

static json_int_t resident_bytes(void)
{
    AUTO_BUF struct buf text = {0};
    read_file(AT_FDCWD, "/proc/self/statm", &text);
    return strtoll(strchr(buf_text(&text), ' ') ?: "", NULL, 10) * sysconf(_SC_PAGESIZE);
}

static int put_count(void *object, const char *kind, uint64_t count)
{
    return json_put(object, kind, json_integer((json_int_t)count));
}

int inspect_activity(struct daemon *daemon, json_t **out)
{
    struct totals totals = {.mounts = (json_int_t)mount_pool_count(daemon->mount_pool)};
    uint64_t stored;
    AUTO_JSON json_t *counts = NULL, *fuse = json_object();
    TRY(request_stats_each(put_count, fuse));
    TRY(store_scan(daemon->store, KEY_NAME("").text, count_name, &totals));
    TRY(workspaces_each_open(daemon, count_live, &totals));
    TRY(store_size(daemon->store, &stored));
    TRY(stats_describe(daemon->stats, &counts));
    AUTO_JSON json_t *all = json_pack("{s:I, s:I, s:I, s:I, s:I}", "workspaces", totals.workspaces,
                                      "mounts", totals.mounts, "live_runs", totals.runs, "stored",
                                      (json_int_t)stored, "memory", resident_bytes());
    TRY(json_object_update(all, counts) < 0 ? -ENOMEM : 0);
    TRY(json_put(all, "fuse_requests", STEAL(fuse)));
    *out = STEAL(all);
    return 0;
}

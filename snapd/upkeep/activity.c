#include "snapd/upkeep/inspect.h"

#include "fs/base/io.h"
#include "fs/fuse/tally.h"
#include "fs/store/upkeep.h"
#include "snapd/history/stats.h"
#include "snapd/runs/run.h"

#include <fcntl.h>

struct census {
    json_int_t workspaces, mounts, runs;
};

static int count_name(void *context, const struct change *entry)
{
    (void)entry;
    ((struct census *)context)->workspaces++;
    return 0;
}

static int count_live(struct workspace *workspace, void *context)
{
    struct census *census = context;
    census->mounts += workspace->mount != NULL;
    for (const struct run *run = workspace->runs; run; run = run->next)
        census->runs++;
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

int inspect_activity(struct history *history, json_t **out)
{
    struct census census = {0};
    uint64_t stored;
    AUTO_JSON json_t *counts = NULL, *fuse = json_object();
    TRY(tally_each(put_count, fuse));
    TRY(store_scan(history->store, KEY_NAME("").text, count_name, &census));
    TRY(workspaces_each_open(history, count_live, &census));
    TRY(store_size(history->store, &stored));
    TRY(stats_describe(history->stats, &counts));
    AUTO_JSON json_t *all = json_pack("{s:I, s:I, s:I, s:I, s:I}", "workspaces", census.workspaces,
                                      "mounts", census.mounts, "live_runs", census.runs, "stored",
                                      (json_int_t)stored, "memory", resident_bytes());
    TRY(json_object_update(all, counts) < 0 ? -ENOMEM : 0);
    TRY(json_put(all, "fuse_requests", STEAL(fuse)));
    *out = STEAL(all);
    return 0;
}

/* A thread counts the directory while the import goes on. A short import ends before it starts. */
#include "snapd/import/estimate.h"

#include "fs/base/bytes.h"
#include "fs/base/clock.h"
#include "fs/base/map.h"
#include "fs/transfer/survey.h"

#include <fts.h>
#include <stdatomic.h>

#define HEAD_START (200 * MILLISECOND)

struct estimate {
    const struct import *import;
    struct progress *progress;
    struct progress outer; /* as it was given */
    int64_t began;
    pthread_t thread;
    bool tried, started;
    atomic_bool is_ready, is_unwanted;
    uint64_t files, bytes; /* the thread's, until it is ready */
};

/* Holes are not read, and a file with several names is read once. */
static uint64_t bytes_to_read(const struct stat *status)
{
    uint64_t stored = min_u64((uint64_t)status->st_size, (uint64_t)status->st_blocks * 512);
    return S_ISREG(status->st_mode) ? stored : 0;
}

static void count_entry(struct estimate *estimate, FTS *walk, FTSENT *entry, struct map *linked)
{
    const struct import *import = estimate->import;
    const struct stat *status = entry->fts_statp;
    if (import_leaves_out(import, entry->fts_path, entry->fts_path + strlen(import->source) + 1,
                          S_ISDIR(status->st_mode))) {
        fts_set(walk, entry, FTS_SKIP);
    } else if (!S_ISDIR(status->st_mode)) {
        estimate->files++;
        estimate->bytes += map_get(linked, status->st_ino + 1) ? 0 : bytes_to_read(status);
        if (status->st_nlink > 1)
            map_set(linked, status->st_ino + 1, 1);
    }
}

static void *count(void *argument)
{
    struct estimate *estimate = argument;
    AUTO_MAP struct map linked = {0};
    FTS *walk = fts_open((char *[]){(char *)estimate->import->source, NULL},
                         FTS_PHYSICAL | FTS_NOCHDIR, NULL);
    if (!walk)
        return NULL;
    for (FTSENT *entry; !estimate->is_unwanted && (entry = fts_read(walk));)
        if (entry->fts_level > FTS_ROOTLEVEL && entry->fts_info != FTS_DP &&
            entry->fts_info != FTS_NS && entry->fts_info != FTS_ERR)
            count_entry(estimate, walk, entry, &linked);
    fts_close(walk);
    estimate->is_ready = true;
    return NULL;
}

static int report(void *context, const struct progress *progress)
{
    struct estimate *estimate = context;
    if (!estimate->tried && clock_coarse() - estimate->began > HEAD_START) {
        estimate->tried = true;
        estimate->started = pthread_create(&estimate->thread, NULL, count, estimate) == 0;
    }
    if (estimate->is_ready) {
        estimate->progress->expected_files = estimate->outer.files + estimate->files;
        estimate->progress->expected_bytes = estimate->outer.bytes + estimate->bytes;
    }
    return estimate->outer.report ? estimate->outer.report(estimate->outer.context, progress) : 0;
}

int estimate_and_import(struct volume *volume, const struct import *import,
                        struct progress *progress, struct error *error)
{
    struct estimate estimate = {import, progress, *progress, .began = clock_coarse()};
    progress->report = report;
    progress->context = &estimate;
    int r = transfer_import(volume, import, progress, error);
    estimate.is_unwanted = true;
    if (estimate.started)
        pthread_join(estimate.thread, NULL);
    progress->report = estimate.outer.report;
    progress->context = estimate.outer.context;
    return r;
}

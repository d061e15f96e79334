#include "snapd/core/stats.h"

#include "fs/base/clock.h"
#include "fs/base/thread.h"

#include <string.h>

static const double bounds_ms[] = {0.25, 0.5, 1,   2.5,  5,    10,    25,    50,
                                   100,  250, 500, 1000, 2500, 10000, 60000, 600000};

struct series {
    const char *name;
    json_int_t count, failures;
    int64_t total, longest;
    json_int_t within[COUNT_OF(bounds_ms)]; /* each counts those of the bounds below it too */
};

DEFINE_ARRAY(series_list, struct series);

struct stats {
    struct mutex lock;
    int64_t since;
    struct series_list requests, runs; /* lock */
};

struct stats *stats_new(void)
{
    struct stats *stats = malloc(sizeof(*stats));
    if (stats)
        *stats = (struct stats){.since = clock_steady()};
    return stats;
}

void stats_free(struct stats *stats)
{
    if (!stats)
        return;
    ARRAY_FREE(&stats->requests);
    ARRAY_FREE(&stats->runs);
    free(stats);
}

static double in_ms(int64_t time)
{
    int64_t whole = time / MICROSECOND;
    return (double)whole / 1000;
}

static struct series *find_series(struct series_list *all, const char *name)
{
    ARRAY_EACH (series, all)
        if (strcmp(series->name, name) == 0)
            return series;
    return ARRAY_PUSH(all, (struct series){.name = name}) < 0 ? NULL : ARRAY_LAST(all);
}

static void note(struct stats *stats, struct series_list *all, const char *name, int64_t time,
                 bool failed)
{
    GUARD(&stats->lock);
    struct series *series = find_series(all, name);
    if (!series)
        return;
    series->count++;
    series->failures += failed;
    series->total += time;
    series->longest = time > series->longest ? time : series->longest;
    for (size_t i = 0; i < COUNT_OF(bounds_ms); i++)
        series->within[i] += in_ms(time) <= bounds_ms[i];
}

int64_t stats_uptime(const struct stats *stats)
{
    return clock_steady() - stats->since;
}

void stats_note_request(struct stats *stats, const char *verb, int64_t time, bool failed)
{
    note(stats, &stats->requests, verb, time, failed);
}

void stats_note_run(struct stats *stats, const char *reason, int64_t time)
{
    note(stats, &stats->runs, reason, time, false);
}

static int describe_series(struct stats *stats, const struct series_list *all, json_t *out)
{
    GUARD(&stats->lock);
    ARRAY_EACH (series, all) {
        AUTO_JSON json_t *buckets = json_array();
        for (size_t i = 0; i < COUNT_OF(bounds_ms); i++)
            TRY(json_push(buckets, json_pack("{s:f, s:I}", "up_to_ms", bounds_ms[i], "count",
                                             series->within[i])));
        TRY(json_put(out, series->name,
                     json_pack("{s:I, s:I, s:f, s:f, s:O}", "count", series->count, "errors",
                               series->failures, "total_ms", in_ms(series->total), "max_ms",
                               in_ms(series->longest), "buckets", buckets)));
    }
    return 0;
}

int stats_describe(struct stats *stats, json_t **out)
{
    AUTO_JSON json_t *requests = json_object(), *runs = json_object();
    TRY(describe_series(stats, &stats->requests, requests));
    TRY(describe_series(stats, &stats->runs, runs));
    *out =
        json_pack("{s:I, s:O, s:O}", "uptime_ms", (json_int_t)(stats_uptime(stats) / MILLISECOND),
                  "requests", requests, "runs", runs);
    return *out ? 0 : -ENOMEM;
}

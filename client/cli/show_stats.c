/* snapfs stats, as tables or in Prometheus's text format. */
#include "client/cli/request.h"
#include "client/cli/show.h"

/* The client formats the result; the daemon never sees the format. */
int request_stats(const struct invocation *invocation, json_t **answer)
{
    (void)invocation;
    return call_verb(answer, "stats", "{}");
}

static void show_gauges(const json_t *result, bool prometheus)
{
    static const struct gauge {
        const char *field, *metric;
        json_int_t divisor;
    } gauges[] = {
        {"uptime_ms", "uptime_seconds", 1000},
        {"workspaces", "workspaces", 1},
        {"mounts", "mounts", 1},
        {"live_runs", "live_runs", 1},
        {"stored", "stored_bytes", 1},
        {"memory", "resident_bytes", 1},
    };
    for (const struct gauge *gauge = gauges; gauge < gauges + COUNT_OF(gauges); gauge++) {
        if (prometheus)
            printf("# TYPE snapfs_%s gauge\nsnapfs_", gauge->metric);
        printf("%-*s %lld\n", prometheus ? 0 : 15, gauge->metric,
               json_number(result, gauge->field) / gauge->divisor);
    }
}

static double real(const json_t *object, const char *key)
{
    return json_number_value(json_object_get(object, key));
}

static void show_histograms(const char *metric, const char *label, json_t *all)
{
    const char *name;
    json_t *series;
    printf("# TYPE snapfs_%s_seconds histogram\n", metric);
    json_object_foreach (all, name, series) {
        json_int_t count = json_number(series, "count");
        JSON_EACH (bucket, json_object_get(series, "buckets"))
            printf("snapfs_%s_seconds_bucket{%s=\"%s\",le=\"%g\"} %lld\n", metric, label, name,
                   real(bucket, "up_to_ms") / 1000, json_number(bucket, "count"));
        printf("snapfs_%s_seconds_bucket{%s=\"%s\",le=\"+Inf\"} %lld\n", metric, label, name,
               count);
        printf("snapfs_%s_seconds_sum{%s=\"%s\"} %.6f\n", metric, label, name,
               real(series, "total_ms") / 1000);
        printf("snapfs_%s_seconds_count{%s=\"%s\"} %lld\n", metric, label, name, count);
    }
}

static void show_prometheus(json_t *requests, json_t *runs)
{
    const char *name;
    json_t *series;
    show_histograms("request", "verb", requests);
    show_histograms("run", "reason", runs);
    puts("# TYPE snapfs_request_errors_total counter");
    json_object_foreach (requests, name, series)
        printf("snapfs_request_errors_total{verb=\"%s\"} %lld\n", name,
               json_number(series, "errors"));
}

static void show_latencies(const char *heading, json_t *all)
{
    const char *name;
    json_t *series;
    if (json_object_size(all))
        printf("\n%-10s %8s %8s %12s %12s\n", heading, "COUNT", "ERRORS", "MEAN MS", "MAX MS");
    json_object_foreach (all, name, series)
        printf("%-10s %8lld %8lld %12.2f %12.2f\n", name, json_number(series, "count"),
               json_number(series, "errors"), real(series, "total_ms") / real(series, "count"),
               real(series, "max_ms"));
}

static void show_fuse_requests(json_t *counts, bool prometheus)
{
    const char *kind;
    json_t *count;
    if (prometheus)
        puts("# TYPE snapfs_fuse_requests_total counter");
    else if (json_object_size(counts))
        printf("\n%-15s %12s\n", "FUSE REQUEST", "COUNT");
    json_object_foreach (counts, kind, count)
        printf(prometheus ? "snapfs_fuse_requests_total{kind=\"%s\"} %lld\n" : "%-15s %12lld\n",
               kind, json_integer_value(count));
}

void show_stats(const json_t *result, const json_t *request)
{
    json_t *requests = json_object_get(result, "requests"), *runs = json_object_get(result, "runs");
    show_gauges(result, json_flag(request, "prometheus"));
    if (json_flag(request, "prometheus")) {
        show_prometheus(requests, runs);
    } else {
        show_latencies("REQUEST", requests);
        show_latencies("RUN", runs);
    }
    show_fuse_requests(json_object_get(result, "fuse_requests"), json_flag(request, "prometheus"));
}

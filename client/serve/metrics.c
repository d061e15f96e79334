/* What a sandbox uses now. */
#include "client/serve/bounds.h"
#include "client/serve/guest.h"
#include "client/serve/routes.h"

static int add_sample(struct request *request, json_t *samples)
{
    AUTO_JSON json_t *usage = NULL;
    int64_t now = clock_wall();
    TRY(guest_call(request, STRING_LIST("usage", "."), &usage));
    json_int_t cpus = bounds_cpu_count(), disk = guest_number(usage, "disk");
    return json_push(
        samples,
        json_pack("{s:s, s:I, s:I, s:f, s:I, s:I, s:i, s:I, s:I}", "timestamp",
                  clock_text(now).text, "timestampUnix", (json_int_t)(now / SECOND), "cpuCount",
                  cpus, "cpuUsedPct", (double)guest_number(usage, "millicpus") / 10 / (double)cpus,
                  "memUsed", guest_number(usage, "memory"), "memTotal", bounds_memory(), "memCache",
                  0, "diskUsed", disk - guest_number(usage, "disk_free"), "diskTotal", disk));
}

/* No history is kept. The SDKs round a range that ends now to the second. */
static int get_metrics(struct request *request)
{
    int64_t now = clock_wall() / SECOND, start = 0, end = now;
    AUTO_JSON json_t *samples = json_array();
    TRY(routes_find_sandbox(request));
    TRY(http_query_number(request, "start", INT64_MAX, &start)
            ?: http_query_number(request, "end", INT64_MAX, &end));
    if (start <= now + 1 && end >= now - 1 && sandbox_is_running(request->sandbox))
        TRY(add_sample(request, samples));
    return http_reply_json(request, MHD_HTTP_OK, STEAL(samples));
}

const struct route metrics_routes[] = {
    {"GET", "/sandboxes/*/metrics", get_metrics},
    {0},
};

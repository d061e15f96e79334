/* Lists of sandboxes and snapshots. A page's token is the start of its last entry. */
#include "client/serve/api.h"
#include "client/serve/encoding.h"
#include "client/serve/routes.h"

enum {
    PAGE_DEFAULT = 100
};

struct filter {
    bool snapshots, ascending;
    const char *states, *template_name, *source, *name; /* NULL for any */
    json_t *metadata;
    int64_t started_after, limit, after;
};

static bool is_or_any(const char *wanted, const char *text)
{
    return !wanted || (text && strcmp(wanted, text) == 0);
}

static bool passes(const struct filter *filter, const struct sandbox *sandbox)
{
    const struct sandbox_record *record = &sandbox->record;
    const char *name;
    json_t *value;
    json_object_foreach (filter->metadata, name, value) {
        if (!text_is(record->metadata, name, json_string_value(value)))
            return false;
    }
    return (!filter->after || (filter->ascending ? record->started > filter->after
                                                 : record->started < filter->after)) &&
           record->started >= filter->started_after &&
           (!filter->states ||
            strstr(filter->states, sandbox_is_running(sandbox) ? "running" : "paused")) &&
           is_or_any(filter->template_name, record->template_name) &&
           is_or_any(filter->source, record->source) &&
           (is_or_any(filter->name, record->name) || is_or_any(filter->name, record->id));
}

static int reply_page(struct request *request, struct filter *filter)
{
    AUTO_SANDBOXES struct sandbox_list list = {0};
    AUTO_JSON json_t *page = json_array();
    TRY(http_query_number(request, "limit", INT32_MAX, &filter->limit));
    TRY(http_query_number(request, "nextToken", INT64_MAX, &filter->after));
    TRY(sandboxes_list(filter->snapshots, &list));
    json_int_t last = 0;
    bool has_more = false;
    for (size_t i = 0; i < list.count && !has_more; i++) {
        const struct sandbox *sandbox = list.items[filter->ascending ? i : list.count - 1 - i];
        if (!passes(filter, sandbox) ||
            (has_more = json_array_size(page) == (size_t)(filter->limit ?: PAGE_DEFAULT)))
            continue;
        TRY(json_push(page, api_describe(sandbox)));
        last = sandbox->record.started;
    }
    struct MHD_Response *response = http_json(STEAL(page));
    if (response && has_more)
        MHD_add_response_header(response, "X-Next-Token", phrase("%lld", last).text);
    return http_reply(request, MHD_HTTP_OK, response);
}

/* The SDKs send several states with commas between them, or each on its own. */
static enum MHD_Result add_state(void *states, enum MHD_ValueKind kind, const char *name,
                                 const char *value)
{
    (void)kind;
    if (value && strcmp(name, "state") == 0)
        buf_printf(states, "%s,", value);
    return MHD_YES;
}

static int list_sandboxes(struct request *request)
{
    AUTO_JSON json_t *metadata = json_object();
    AUTO_BUF struct buf states = {0};
    bool is_paged = starts_with(request->path, "/v2/");
    MHD_get_connection_values(request->connection, MHD_GET_ARGUMENT_KIND, add_state, &states);
    struct filter filter = {.ascending = strcmp(http_query(request, "order") ?: "", "asc") == 0,
                            .states = is_paged ? states.data : "running",
                            .template_name = http_query(request, "template"),
                            .metadata = metadata,
                            .limit = is_paged ? PAGE_DEFAULT : INT32_MAX};
    const char *started_after = http_query(request, "startedAfter");
    if (started_after && time_read(started_after, &filter.started_after) < 0)
        return FAIL(&request->error, -EINVAL, "startedAfter is not an RFC 3339 time");
    if (filter_read(http_query(request, "metadata") ?: "", metadata) < 0)
        return FAIL(&request->error, -EINVAL, "the metadata must be written like a=b&c=d");
    return reply_page(request, &filter);
}

static int list_snapshots(struct request *request)
{
    return reply_page(request, &(struct filter){.snapshots = true,
                                                .source = http_query(request, "sandboxID"),
                                                .name = http_query(request, "name")});
}

const struct route listing_routes[] = {
    {"GET", "/sandboxes", list_sandboxes},
    {"GET", "/v2/sandboxes", list_sandboxes},
    {"GET", "/snapshots", list_snapshots},
    {0},
};

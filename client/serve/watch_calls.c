/* Watching a directory: as a stream, or through a watcher that the client polls. */
#include "client/serve/encoding.h"
#include "client/serve/guest.h"
#include "client/serve/routes.h"
#include "client/serve/rpc.h"
#include "client/serve/sandboxes.h"

#include <ctype.h>

enum {
    EVENTS_PER_POLL = 10000
};

static int make_run(struct request *request, json_t **out)
{
    const char *path = "";
    int recursive = false;
    TRY(http_unpack(request, "{s?s, s?b}", "path", &path, "recursive", &recursive));
    return guest_make_run(request, STRING_LIST("watch", path, recursive ? "recursive" : NULL), out);
}

static json_t *event_of(json_t *record, bool with_entry)
{
    struct phrase type = phrase("EVENT_TYPE_%s", json_text(record, "event") ?: "");
    for (char *letter = type.text; *letter; letter++)
        *letter = (char)toupper((unsigned char)*letter);
    return json_pack("{s:s*, s:s, s:o*}", "name", json_text(record, "name"), "type", type.text,
                     "entry", with_entry && json_text(record, "path") ? guest_entry(record) : NULL);
}

static int fill_events(struct request *request, struct buf *out)
{
    AUTO_JSON json_t *record = NULL;
    int patience = rpc_patience_ms(request);
    int r = patience < 0 ? patience : guest_next(request, request->state, patience, &record);
    if (r == -ETIMEDOUT)
        return envelope_add(out, 0, json_pack("{s:{}}", "keepalive")) ?: 1;
    if (r <= 0)
        return r == NOT_RUNNING || r == CLIENT_GONE ? r : rpc_add_end(out, r, &request->error);
    json_t *event = event_of(record, json_flag(request->message, "includeEntry"));
    return envelope_add(out, 0, json_pack("{s:o}", "filesystem", event)) ?: 1;
}

static int watch_directory(struct request *request)
{
    AUTO_JSON json_t *run = NULL, *start = NULL;
    struct job *job = NULL;
    TRY(make_run(request, &run) ?: job_start(STEAL(run), &job));
    job_give(job, request);
    TRY(guest_next(request, job, -1, &start));
    TRY(envelope_add(&request->pending, 0, json_pack("{s:{}}", "start")));
    return rpc_reply_stream(request, fill_events);
}

static int create_watcher(struct request *request)
{
    AUTO_JSON json_t *run = NULL, *start = NULL;
    AUTO_RESIDENT struct resident *watcher = NULL;
    TRY(make_run(request, &run));
    TRY(resident_add(request, &request->sandbox->residents, RESIDENT_WATCHER,
                     json_pack("{s:o, s:b}", "id", resident_new_id(), "with_entry",
                               json_flag(request->message, "includeEntry")),
                     STEAL(run), &watcher));
    const char *id = json_text(watcher->description, "id");
    int r = guest_next(request, watcher->job, -1, &start);
    if (r < 0)
        resident_end(&request->sandbox->residents, watcher);
    return r < 0 ? r : rpc_reply(request, json_pack("{s:s}", "watcherId", id));
}

static int no_watcher(struct request *request, const char *id)
{
    return FAIL(&request->error, -ENOENT, "watcher \"%s\" not found", id);
}

/* Events wait in the job's socket, and behind that in the kernel's queue. */
static int get_events(struct request *request)
{
    const char *id;
    AUTO_RESIDENT struct resident *watcher = NULL;
    AUTO_JSON json_t *events = json_array(), *record = NULL;
    TRY(http_unpack(request, "{s:s}", "watcherId", &id));
    int r = resident_take(request, &request->sandbox->residents, RESIDENT_WATCHER, id, &watcher);
    TRY(r == -ENOENT ? no_watcher(request, id) : r);
    while (json_array_size(events) < EVENTS_PER_POLL &&
           (r = guest_next(request, watcher->job, 0, &record)) > 0)
        TRY(json_push(events, event_of(record, json_flag(watcher->description, "with_entry"))));
    TRY(r == -ETIMEDOUT || json_array_size(events) ? 0 : r);
    return rpc_reply(request, json_pack("{s:O}", "events", events));
}

static int remove_watcher(struct request *request)
{
    const char *id;
    TRY(http_unpack(request, "{s:s}", "watcherId", &id));
    AUTO_JSON json_t *removed = resident_remove(&request->sandbox->residents, RESIDENT_WATCHER, id);
    return removed ? rpc_reply(request, json_object()) : no_watcher(request, id);
}

const struct route watch_routes[] = {
    {"POST", "/filesystem.Filesystem/WatchDir", watch_directory},
    {"POST", "/filesystem.Filesystem/CreateWatcher", create_watcher},
    {"POST", "/filesystem.Filesystem/GetWatcherEvents", get_events},
    {"POST", "/filesystem.Filesystem/RemoveWatcher", remove_watcher},
    {0},
};

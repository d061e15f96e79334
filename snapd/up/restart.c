#include "snapd/up/restart.h"

#include "client/proto/wire.h"
#include "fs/base/bytes.h"

static int await_ready(struct readiness *readiness, const struct cancellation *cancellation,
                       struct error *error)
{
    while (!TRY(readiness_check(readiness, error)))
        TRY(pause_briefly(readiness->daemon, cancellation));
    return 0;
}

static int put_log(struct daemon *daemon, json_int_t run, json_t *object)
{
    AUTO_BUF struct buf log = {0};
    return log_tail(daemon, run, &log)
               ?: json_put(object, "log", json_stringn_nocheck(buf_text(&log), log.length));
}

/* Gives 0 if the service is not live. */
static int find_live(struct daemon *daemon, const struct run_record *record, json_int_t *out)
{
    AUTO_WORKSPACE struct workspace *workspace = NULL;
    TRY(workspace_open_id(daemon, record->workspace, &workspace));
    const struct run *run = live_service(workspace, record->service.name);
    *out = run ? run->number : 0;
    return 0;
}

int restart_and_wait(const struct caller *caller, const struct run_record *previous,
                     const struct cancellation *cancellation, json_int_t *number, json_t **failure)
{
    struct daemon *daemon = caller->daemon;
    const char *name = previous->service.name;
    if (!name)
        return run_restart(caller, previous, number);
    AUTO_TURN struct turn turn = {0};
    json_int_t live;
    TRY(turn_take(daemon, previous->workspace, cancellation, &turn));
    if (find_live(daemon, previous, &live) == 0 && live && live != previous->number)
        return FAIL(caller->error, -EBUSY, "%s is running as r%lld now", name, live);
    TRY(run_restart(caller, previous, number));
    TRY(roster_note_run(daemon->store, previous->workspace, name, *number));
    AUTO(readiness_release)
    struct readiness readiness = {daemon, previous->workspace, .run = *number};
    int r = await_ready(&readiness, cancellation, caller->error);
    if (r != -ESERVICE)
        return r;
    *failure = json_pack("{s:o, s:o}", "message", json_bytes(caller->error->message), "hint",
                         json_bytes(caller->error->hint));
    return put_log(daemon, *number, *failure);
}

/* One of the runs that are started again. The services go together, where the oldest was. */
struct restart {
    const struct rerun *rerun;
    json_int_t place;
    struct readiness readiness;
    int result;
    struct error *error;
};

DEFINE_ARRAY(restarts, struct restart);

static void restarts_free(struct restarts *all)
{
    ARRAY_EACH (each, all)
        readiness_release(&each->readiness);
    ARRAY_FREE_OWNING(all, error);
}

static int compare_stages(const struct restart *a, const struct restart *b)
{
    return compare_u64((uint64_t)a->place, (uint64_t)b->place)
               ?: compare_u64((uint64_t)a->rerun->record.service.rank,
                              (uint64_t)b->rerun->record.service.rank);
}

static int in_order(const void *a, const void *b)
{
    const struct restart *left = a, *right = b;
    return compare_stages(left, right)
               ?: compare_u64((uint64_t)left->rerun->record.number,
                              (uint64_t)right->rerun->record.number);
}

static int arrange(struct daemon *daemon, const struct reruns *reruns, struct restarts *out)
{
    json_int_t oldest_service = INT64_MAX;
    ARRAY_EACH (rerun, reruns)
        if (rerun->record.service.name && rerun->record.number < oldest_service)
            oldest_service = rerun->record.number;
    ARRAY_EACH (rerun, reruns) {
        const struct run_record *record = &rerun->record;
        TRY(ARRAY_PUSH_OWNING(
            out, error,
            (struct restart){rerun,
                             record->service.name ? oldest_service : record->number,
                             {daemon, .workspace = record->workspace},
                             0,
                             calloc(1, sizeof(struct error))}));
    }
    ARRAY_SORT(out, in_order);
    return 0;
}

/* An `up` may have started a service since it was stopped. */
static int start(struct restart *restart)
{
    struct readiness *readiness = &restart->readiness;
    struct daemon *daemon = readiness->daemon;
    const struct run_record *record = &restart->rerun->record;
    const char *name = record->service.name;
    TRY(name ? find_live(daemon, record, &readiness->run) : 0);
    if (!readiness->run)
        TRY(rerun_start(daemon, restart->rerun, &readiness->run, restart->error));
    if (!name)
        return 0;
    TRY(roster_note_run(daemon->store, record->workspace, name, readiness->run));
    return readiness_check(readiness, restart->error);
}

static int conclude(struct restart *restart, json_t *rows)
{
    const struct run_record *record = &restart->rerun->record;
    struct readiness *readiness = &restart->readiness;
    int r = restart->result;
    if (r == 0 && record->service.name)
        r = await_ready(readiness, NULL, restart->error);
    AUTO_JSON json_t *row = json_pack(
        "{s:o, s:o, s:n, s:s*}", "previous", run_name_json(record->number), "run",
        run_name_json(r < 0 ? 0 : readiness->run), "error", "service", record->service.name);
    if (r < 0 && json_object_update_new(row, wire_error(r, restart->error)) < 0)
        return -ENOMEM;
    TRY(r == -ESERVICE ? put_log(readiness->daemon, readiness->run, row) : 0);
    return json_push(rows, STEAL(row));
}

int restart_all(struct daemon *daemon, const struct reruns *reruns, json_t *rows)
{
    AUTO_TURN struct turn turn = {0};
    AUTO(restarts_free) struct restarts all = {0};
    TRY(arrange(daemon, reruns, &all));
    TRY(all.count ? turn_take(daemon, all.items->readiness.workspace, NULL, &turn) : 0);
    struct restart *waiting = all.items;
    ARRAY_EACH (each, &all) {
        for (; compare_stages(waiting, each) < 0; waiting++)
            TRY(conclude(waiting, rows));
        each->result = start(each);
    }
    for (; all.count && waiting < all.items + all.count; waiting++)
        TRY(conclude(waiting, rows));
    return 0;
}

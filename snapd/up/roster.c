#include "snapd/up/roster.h"

#include "fs/base/clock.h"

#define POLL_INTERVAL (5 * MILLISECOND)

/* clang-format off */
static const struct schema entry_schema = SCHEMA(struct roster_entry,
    FIELD(struct roster_entry, name),
    FIELD(struct roster_entry, run));

const struct schema roster_schema = SCHEMA(struct roster,
    RECORDS_FIELD(struct roster, services, &entry_schema),
    RECORDS_FIELD(struct roster, ports, &published_schema));
/* clang-format on */

static struct mutex turns_lock;
static struct ids turns; /* turns_lock */

int roster_load(struct store *store, struct id workspace, struct roster *out)
{
    return ok_if_missing(catalog_load(store, KEY_SERVICES(workspace), &roster_schema, out));
}

static struct roster_entry *find_entry(const struct roster *roster, const char *name)
{
    ARRAY_EACH (entry, &roster->services)
        if (strcmp(entry->name ?: "", name) == 0)
            return entry;
    return NULL;
}

json_int_t roster_run(const struct roster *roster, const char *name)
{
    const struct roster_entry *entry = find_entry(roster, name);
    return entry ? entry->run : 0;
}

int roster_save(struct store *store, struct id workspace, const struct roster *roster)
{
    AUTO_BUF struct buf batch = {0};
    return catalog_save(&batch, KEY_SERVICES(workspace), &roster_schema, roster)
               ?: store_apply(store, &batch);
}

int roster_note_run(struct store *store, struct id workspace, const char *name, json_int_t run)
{
    AUTO_ROSTER struct roster roster = {0};
    TRY(roster_load(store, workspace, &roster));
    struct roster_entry *entry = find_entry(&roster, name);
    if (entry)
        entry->run = run;
    else
        TRY(ARRAY_PUSH_OWNING(&roster.services, name, (struct roster_entry){strdup(name), run}));
    return roster_save(store, workspace, &roster);
}

int pause_briefly(const struct daemon *daemon, const struct cancellation *cancellation)
{
    clock_sleep(POLL_INTERVAL);
    return (cancellation && cancellation->is_requested(cancellation->context)) || daemon->closing
               ? -ECANCELED
               : 0;
}

/* Returns 1 if it was free. */
static int try_turn(struct id workspace)
{
    GUARD(&turns_lock);
    return ids_contain(&turns, workspace) ? 0 : ARRAY_PUSH(&turns, workspace) ?: 1;
}

int turn_take(struct daemon *daemon, struct id workspace, const struct cancellation *cancellation,
              struct turn *out)
{
    ASSERT(may_take(LOCK_ORIGIN));
    while (!TRY(try_turn(workspace)))
        TRY(pause_briefly(daemon, cancellation));
    out->workspace = workspace;
    return 0;
}

void turn_release(struct turn *turn)
{
    GUARD(&turns_lock);
    for (size_t i = turns.count; i-- > 0;)
        if (id_equal(turns.items[i], turn->workspace))
            ARRAY_REMOVE(&turns, i, 1);
}

struct run *live_service(const struct workspace *workspace, const char *name)
{
    ASSERT(holds_mutex(&workspace->lock));
    struct run *run = workspace->runs;
    while (run && strcmp(run->record.service.name ?: "", name) != 0)
        run = run->next;
    return run;
}

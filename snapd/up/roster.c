#include "snapd/up/roster.h"

/* clang-format off */
static const struct schema entry_schema = SCHEMA(struct roster_entry,
    FIELD(struct roster_entry, name),
    FIELD(struct roster_entry, run));

const struct schema roster_schema = SCHEMA(struct roster,
    RECORDS_FIELD(struct roster, services, &entry_schema),
    RECORDS_FIELD(struct roster, ports, &published_schema));
/* clang-format on */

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

struct run *live_service(const struct workspace *workspace, const char *name)
{
    ASSERT(holds_mutex(&workspace->lock));
    struct run *run = workspace->runs;
    while (run && strcmp(run->record.service.name ?: "", name) != 0)
        run = run->next;
    return run;
}

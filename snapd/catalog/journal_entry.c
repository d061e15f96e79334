#include "snapd/catalog/journal_entry.h"

/* clang-format off */
static const struct schema live_run_schema = SCHEMA(struct live_run,
    FIELD(struct live_run, run),
    FIELD(struct live_run, marks));

const struct schema journal_entry_schema = SCHEMA(struct journal_entry,
    ENUM_FIELD(struct journal_entry, kind, kind_names, .flags = IN_LOG),
    FIELD(struct journal_entry, time),
    ID_FIELD(struct journal_entry, previous),
    ID_FIELD(struct journal_entry, snapshot),
    FIELD(struct journal_entry, since),
    FIELD(struct journal_entry, client),
    FIELD(struct journal_entry, label, .flags = IN_LOG),
    FIELD(struct journal_entry, message, .flags = IN_LOG),
    FIELD(struct journal_entry, from, .flags = IN_LOG),
    FIELD(struct journal_entry, paths, .flags = IN_LOG),
    FIELD(struct journal_entry, undone, .flags = IN_LOG),
    FIELD(struct journal_entry, exploration, .flags = IN_LOG),
    FIELD(struct journal_entry, kept),
    FIELD(struct journal_entry, partner),
    FIELD(struct journal_entry, run),
    FIELD(struct journal_entry, overlapped),
    FIELD(struct journal_entry, unsaved),
    FIELD(struct journal_entry, undoes),
    FIELD(struct journal_entry, passes),
    FIELD(struct journal_entry, continues),
    FIELD(struct journal_entry, marks),
    RECORDS_FIELD(struct journal_entry, beside, &live_run_schema));
/* clang-format on */

int journal_entry_load(struct store *store, struct id workspace, json_int_t number,
                       struct journal_entry *out)
{
    return catalog_load(store, KEY_STEP(workspace, number), &journal_entry_schema, out);
}

struct journal_scan {
    journal_visitor *visit;
    void *context;
};

static int visit_entry(void *context, const char *key, void *entry)
{
    const struct journal_scan *scan = context;
    return scan->visit(scan->context, (json_int_t)strtoull(key, NULL, 16), entry);
}

int journal_entries_each(struct store *store, struct id workspace, journal_visitor *visit,
                         void *context)
{
    return catalog_scan(store, KEY_JOURNAL(workspace), &journal_entry_schema, visit_entry,
                        &(struct journal_scan){visit, context});
}

bool kind_is_undoable(enum step_kind kind)
{
    return kind == KIND_RUN || kind == KIND_RESTORE || kind == KIND_MERGE || kind == KIND_UPDATE ||
           kind == KIND_PATCH || kind == KIND_PROTECT || kind == KIND_EDIT;
}

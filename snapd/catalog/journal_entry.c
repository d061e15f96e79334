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

/* A scan also goes through all of the store's recent changes. That is too much for each idle fork.
 */
static int list_numbers(struct store *store, struct journal journal, struct key_numbers *out)
{
    enum {
        SHORT_JOURNAL = 16
    };
    if (journal.last > SHORT_JOURNAL)
        return catalog_list_numbers(store, KEY_JOURNAL(journal.workspace), out);
    for (json_int_t number = 1;; number++) {
        if (TRY(catalog_has(store, KEY_STEP(journal.workspace, number))))
            TRY(ARRAY_PUSH(out, number));
        else if (number > journal.last)
            return 0;
    }
}

int journal_newest_each(struct store *store, struct journal journal, size_t count,
                        journal_visitor *visit, void *context)
{
    AUTO_ARRAY struct key_numbers numbers = {0};
    TRY(list_numbers(store, journal, &numbers));
    int r = 0;
    for (size_t i = numbers.count - min_u64(count, numbers.count); i < numbers.count && r == 0;
         i++) {
        AUTO_JOURNAL_ENTRY struct journal_entry entry = {0};
        if (TRY(was_found(journal_entry_load(store, journal.workspace, numbers.items[i], &entry))))
            r = visit(context, numbers.items[i], &entry);
    }
    return r;
}

int journal_entries_each(struct store *store, struct journal journal, journal_visitor *visit,
                         void *context)
{
    return journal_newest_each(store, journal, SIZE_MAX, visit, context);
}

bool kind_is_undoable(enum step_kind kind)
{
    return kind == KIND_RUN || kind == KIND_RESTORE || kind == KIND_MERGE || kind == KIND_UPDATE ||
           kind == KIND_PATCH || kind == KIND_PROTECT || kind == KIND_EDIT;
}

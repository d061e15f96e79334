#include "snapd/catalog/origin_record.h"

#include "fs/base/map.h"

enum {
    APPLIES_LIMIT = 200 /* the record is rewritten at each scan */
};

static const char *const unfinished_words[] = {"", "apply", "revert", NULL};

/* clang-format off */
const struct schema conflict_record_schema = SCHEMA(struct conflict_record,
    FIELD(struct conflict_record, path),
    FIELD(struct conflict_record, kind));

const struct schema apply_record_schema = SCHEMA(struct apply_record,
    FIELD(struct apply_record, ref),
    ID_FIELD(struct apply_record, workspace),
    ID_FIELD(struct apply_record, source),
    ID_FIELD(struct apply_record, before),
    ID_FIELD(struct apply_record, planned),
    ID_FIELD(struct apply_record, merge),
    FIELD(struct apply_record, time),
    ENUM_FIELD(struct apply_record, unfinished, unfinished_words),
    NAMED_FIELD("paths", struct apply_record, scope.paths, &texts_type),
    NAMED_FIELD("except", struct apply_record, scope.except, &texts_type),
    ID_FIELD(struct apply_record, rules),
    ID_FIELD(struct apply_record, reached),
    RECORDS_FIELD(struct apply_record, conflicts, &conflict_record_schema));

static const struct schema rewind_record_schema = SCHEMA(struct rewind_record,
    ID_FIELD(struct rewind_record, before),
    ID_FIELD(struct rewind_record, planned),
    ENUM_FIELD(struct rewind_record, kind, kind_names),
    FIELD(struct rewind_record, command));

const struct schema origin_record_schema = SCHEMA(struct origin_record,
    ID_FIELD(struct origin_record, tip),
    FIELD(struct origin_record, scanned),
    FIELD(struct origin_record, excludes),
    RECORDS_FIELD(struct origin_record, applies, &apply_record_schema),
    FIELD(struct origin_record, reverted),
    RECORD_FIELD(struct origin_record, apply, &apply_record_schema),
    RECORD_FIELD(struct origin_record, rewind, &rewind_record_schema),
    FIELD(struct origin_record, tracked),
    ID_FIELD(struct origin_record, edit_from));
/* clang-format on */

void applies_remove(struct applies *applies, size_t index)
{
    apply_record_release(&applies->items[index]);
    ARRAY_REMOVE(applies, index, 1);
}

int origin_record_add_apply(struct origin_record *origin, const struct apply_record *apply)
{
    struct apply_record finished = {.ref = strdup(apply->ref ?: ""),
                                    .workspace = apply->workspace,
                                    .source = apply->source,
                                    .before = apply->before,
                                    .planned = apply->planned,
                                    .merge = apply->merge,
                                    .time = apply->time};
    if (origin->applies.count >= APPLIES_LIMIT)
        applies_remove(&origin->applies, 0);
    return ARRAY_PUSH_OWNING(&origin->applies, ref, finished);
}

/* Returns 1 if the apply's snapshots all have their files. */
static int is_usable(struct store *store, const struct apply_record *apply)
{
    const struct id needed[] = {apply->before, apply->planned, apply->reached};
    for (size_t i = 0; i < COUNT_OF(needed); i++) {
        struct snapshot snapshot = {0};
        int r = id_is_set(needed[i]) ? snapshot_load(store, needed[i], &snapshot) : 0;
        if (r < 0 || snapshot.removed)
            return ok_if_missing(r);
    }
    return 1;
}

int origin_record_load(struct store *store, struct id root, struct origin_record *out)
{
    TRY(catalog_load(store, KEY_ORIGIN(root), &origin_record_schema, out));
    /* Format 1 kept its one finished apply where an unfinished one is kept. */
    if (id_is_set(out->apply.planned) && !out->apply.unfinished)
        TRY(origin_record_add_apply(out, &out->apply));
    int usable = TRY(out->apply.unfinished ? is_usable(store, &out->apply) : 0);
    if (!usable)
        apply_record_release(&out->apply);
    for (size_t i = out->applies.count; i-- > 0;) {
        TRY(usable = is_usable(store, &out->applies.items[i]));
        if (!usable)
            applies_remove(&out->applies, i);
    }
    return 0;
}

static int add_snapshots(const struct apply_record *apply, struct ids *out)
{
    const struct id ids[] = {apply->before, apply->planned, apply->reached, apply->source};
    return ARRAY_APPEND(out, ids, COUNT_OF(ids));
}

/* Returns 1 the first time that it is asked about a workspace which exists. */
static int is_first_of_living(struct store *store, struct map *seen, struct id workspace)
{
    if (!id_is_set(workspace) || map_get(seen, id_number(workspace)))
        return 0;
    TRY(map_set(seen, id_number(workspace), 1));
    AUTO_RECORD struct workspace_record record = {0};
    int r = record_load(store, workspace, &record);
    return r == -ENOENT ? 0 : r < 0 ? r : !record.removed;
}

int origin_record_list_snapshots(struct store *store, const struct origin_record *origin,
                                 json_int_t since, struct ids *out)
{
    AUTO_MAP struct map seen = {0};
    for (size_t i = origin->applies.count; i-- > 0;) {
        const struct apply_record *apply = &origin->applies.items[i];
        int is_last = TRY(is_first_of_living(store, &seen, apply->workspace));
        if (is_last || i + 1 == origin->applies.count || apply->time > since)
            TRY(add_snapshots(apply, out));
    }
    const struct id others[] = {origin->tip, origin->rewind.before, origin->rewind.planned,
                                origin->edit_from};
    return add_snapshots(&origin->apply, out) ?: ARRAY_APPEND(out, others, COUNT_OF(others));
}

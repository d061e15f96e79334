#include "snapd/catalog/applies.h"

#include "fs/base/map.h"

enum {
    APPLIES_LIMIT = 200 /* the record is rewritten at each scan */
};

struct applied applied_from_json(const json_t *json)
{
    return (struct applied){.workspace = id_parse(json_text(json, "workspace")),
                            .source = id_parse(json_text(json, "source")),
                            .before = id_parse(json_text(json, "before")),
                            .planned = id_parse(json_text(json, "planned")),
                            .merge = id_parse(json_text(json, "merge")),
                            .time = json_number(json, "time"),
                            .ref = phrase("%s", json_text(json, "ref") ?: "")};
}

json_t *applied_json(const struct applied *applied)
{
    return json_pack("{s:o, s:o, s:o, s:o, s:o, s:o, s:I}", "ref", json_bytes(applied->ref.text),
                     "workspace", id_json(applied->workspace), "source", id_json(applied->source),
                     "before", id_json(applied->before), "planned", id_json(applied->planned),
                     "merge", id_json(applied->merge), "time", applied->time);
}

static int has_files(struct store *store, struct id id)
{
    struct snapshot snapshot;
    int r = snapshot_load(store, id, &snapshot);
    return r == -ENOENT ? 0 : r < 0 ? r : !snapshot.removed;
}

static int add_if_usable(struct store *store, const json_t *json, struct applies *out)
{
    struct applied applied = applied_from_json(json);
    int usable = has_files(store, applied.before);
    if (usable > 0)
        usable = has_files(store, applied.planned);
    return usable > 0 ? ARRAY_PUSH(out, applied) : usable;
}

/* Format 1 remembered one apply, where an unfinished one is kept. */
static bool has_lone_apply(const json_t *origin)
{
    const json_t *apply = json_object_get(origin, "apply");
    return apply && !json_text(apply, "unfinished");
}

int applies_load(struct store *store, const json_t *origin, struct applies *out)
{
    size_t i;
    const json_t *json;
    json_array_foreach (json_object_get(origin, "applies"), i, json)
        TRY(add_if_usable(store, json, out));
    return has_lone_apply(origin) ? add_if_usable(store, json_object_get(origin, "apply"), out) : 0;
}

int applies_put(json_t *origin, const struct applies *applies)
{
    AUTO_JSON json_t *list = json_array();
    size_t count = applies->count;
    for (size_t i = count - min_u64(count, APPLIES_LIMIT); i < count; i++)
        TRY(json_push(list, applied_json(&applies->items[i])));
    if (has_lone_apply(origin))
        json_object_del(origin, "apply");
    return json_put(origin, "applies", STEAL(list));
}

static int add_id(struct ids *ids, const json_t *record, const char *key)
{
    struct id id = id_parse(json_text(record, key));
    return id_is_set(id) ? ARRAY_PUSH(ids, id) : 0;
}

static int add_snapshots(struct ids *ids, const json_t *apply)
{
    static const char *const keys[] = {"before", "planned", "reached", "source"};
    for (size_t i = 0; i < COUNT_OF(keys); i++)
        TRY(add_id(ids, apply, keys[i]));
    return 0;
}

/* Gives 1 the first time that it is asked about a workspace which exists. */
static int is_first_of_living(struct store *store, struct map *seen, struct id workspace)
{
    if (!id_is_set(workspace) || map_get(seen, id_number(workspace)))
        return 0;
    TRY(map_set(seen, id_number(workspace), 1));
    AUTO_RECORD struct workspace_record record = {0};
    int r = record_load(store, workspace, &record);
    return r == -ENOENT ? 0 : r < 0 ? r : !record.removed;
}

int applies_list_held(struct store *store, const json_t *origin, json_int_t since, struct ids *out)
{
    const json_t *list = json_object_get(origin, "applies");
    AUTO_MAP struct map seen = {0};
    for (size_t i = json_array_size(list); i-- > 0;) {
        const json_t *json = json_array_get(list, i);
        struct applied applied = applied_from_json(json);
        int is_last = is_first_of_living(store, &seen, applied.workspace);
        TRY(is_last);
        if (is_last || i + 1 == json_array_size(list) || applied.time > since)
            TRY(add_snapshots(out, json));
    }
    return add_snapshots(out, json_object_get(origin, "apply")) ?: add_id(out, origin, "tip");
}

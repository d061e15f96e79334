#include "fs/store/upkeep.h"
#include "fs/tree/check.h"
#include "snapd/health/inspect.h"
#include "snapd/images/cache.h"
#include "snapd/workspace/refs.h"

enum {
    PATHS_SHOWN = 100 /* for each damaged state */
};

struct examination {
    struct daemon *daemon;
    struct checker checker;
    struct snapshots snapshots;
    json_t *damaged;
};

static void examination_release(struct examination *examination)
{
    checker_release(&examination->checker);
    ARRAY_FREE(&examination->snapshots);
    json_decref(examination->damaged);
}

static int note_path(void *context, struct tree_path where)
{
    struct strings *paths = context;
    AUTO_BUF struct buf text = {0};
    TRY(buf_printf(&text, "%s%s", user_path_prefix(where.area), *where.path ? where.path : "."));
    TRY(strings_add_once(paths, text.data));
    return paths->count > PATHS_SHOWN;
}

/* An empty `snapshot` stands for the workspace as it is now. */
static int examine(struct examination *examination, const struct tree_state *state,
                   struct id workspace, struct id snapshot)
{
    AUTO_STRINGS struct strings paths = {0};
    if (!TRY(check_state(&examination->checker, state, note_path, &paths)))
        return 0;
    bool truncated = paths.count > PATHS_SHOWN;
    if (truncated)
        strings_pop(&paths);
    return json_push(examination->damaged,
                     json_pack("{s:o, s:o, s:o, s:b}", "workspace",
                               record_name_json(examination->daemon->store, workspace), "snapshot",
                               id_as_ref(snapshot), "paths", json_strings(&paths), "truncated",
                               truncated));
}

static int examine_head(void *examination, const struct change *entry)
{
    struct tree_state state;
    TRY(tree_state_decode(entry->value, entry->length, &state));
    return examine(examination, &state, id_parse(entry->key + strlen(KEY_ALL_HEADS.text)),
                   (struct id){""});
}

static int list_snapshot(void *snapshots, const struct snapshot *snapshot)
{
    return snapshot->removed ? 0 : ARRAY_PUSH((struct snapshots *)snapshots, *snapshot);
}

/* Neighbours in this order differ little, and only the differences are checked. */
static int compare_snapshots(const void *left, const void *right)
{
    const struct snapshot *a = left, *b = right;
    return strcmp(a->workspace.text, b->workspace.text)
               ?: compare_u64((uint64_t)a->time, (uint64_t)b->time);
}

static int accept_entry(void *context, const struct change *entry)
{
    (void)context;
    (void)entry;
    return 0;
}

static int examine_all(struct examination *examination)
{
    struct store *store = examination->daemon->store;
    TRY(store_scan(store, "", accept_entry, NULL)); /* which verifies the catalog's checksums */
    TRY(snapshots_each(store, list_snapshot, &examination->snapshots));
    ARRAY_SORT(&examination->snapshots, compare_snapshots);
    ARRAY_EACH (snapshot, &examination->snapshots)
        TRY(examination->daemon->closing
                ? -ECANCELED
                : examine(examination, &snapshot->state, snapshot->workspace, snapshot->id));
    return store_scan(store, KEY_ALL_HEADS.text, examine_head, examination);
}

int inspect_damage(struct daemon *daemon, bool repair, json_t **out)
{
    GUARD(&daemon->upkeep_lock);
    if (repair)
        TRY(store_repair(daemon->store));
    AUTO(examination_release)
    struct examination examination = {
        .daemon = daemon, .checker.pool = engine_pool(daemon->engine), .damaged = json_array()};
    TRY(workspaces_save_all(daemon));
    int r = examine_all(&examination);
    bool catalog_ok = r != -EBADMSG;
    TRY(catalog_ok ? r : 0);
    /* Importing an image again must read its layers, to heal what they share with the damage. */
    if (catalog_ok && json_array_size(examination.damaged))
        image_cache_clear(daemon, &(json_int_t){0});
    const struct checker *checker = &examination.checker;
    *out =
        json_pack("{s:b, s:b, s:I, s:I, s:I, s:O, s:b}", "ok",
                  catalog_ok && json_array_size(examination.damaged) == 0, "catalog_ok", catalog_ok,
                  "objects", (json_int_t)checker->objects, "bytes", (json_int_t)checker->bytes,
                  "damaged_objects", (json_int_t)checker->damaged.count, "damaged",
                  examination.damaged, "repaired", repair);
    return 0;
}

/* Each object is charged to the one workspace that keeps it, or else to none. */
#include "fs/base/directory.h"
#include "fs/store/upkeep.h"
#include "fs/tree/reach.h"
#include "snapd/gc/retention.h"
#include "snapd/health/inspect.h"
#include "snapd/images/cache.h"
#include "snapd/workspace/history.h"

#include <fcntl.h>
#include <sys/stat.h>

struct ledger {
    struct daemon *daemon;
    struct retention retention;
    struct map owners;  /* by position: a workspace, or HELD_BY_SEVERAL */
    struct map charges; /* bytes, by the same */
    struct map sizes;   /* for reach_logical_size() */
    uint64_t holder;    /* of the state being walked */
    uint64_t needed, logical;
    json_t *rows;
    struct ids ids; /* of the workspace in each row */
};

static void ledger_release(struct ledger *ledger)
{
    retention_release(&ledger->retention);
    map_free(&ledger->owners);
    map_free(&ledger->charges);
    map_free(&ledger->sizes);
    json_decref(ledger->rows);
    ARRAY_FREE(&ledger->ids);
}

/* An object has one owner and then several, so the walk goes below it twice at most. */
static int charge_object(void *context, struct location where)
{
    struct ledger *ledger = context;
    uint64_t owner = map_get(&ledger->owners, where.position), charged = owner ?: ledger->holder;
    if (where.size == 0 || owner == ledger->holder || owner == HELD_BY_SEVERAL)
        return 0;
    uint64_t charge = map_get(&ledger->charges, charged);
    TRY(map_set(&ledger->charges, charged, owner ? charge - where.size : charge + where.size));
    ledger->needed += owner ? 0 : where.size;
    return map_set(&ledger->owners, where.position, owner ? HELD_BY_SEVERAL : ledger->holder) ?: 1;
}

/* `logical`, unless NULL, gains the sizes of the files. */
static int charge_state(struct ledger *ledger, const struct tree_state *state, uint64_t holder,
                        uint64_t *logical)
{
    struct pool *pool = engine_pool(ledger->daemon->engine);
    AUTO_ARRAY struct object_refs roots = {0};
    TRY(reach_state_roots(state, &roots));
    ledger->holder = holder;
    ARRAY_EACH (root, &roots) {
        TRY(reach_walk(pool, root, charge_object, ledger));
        if (logical)
            TRY(reach_logical_size(pool, root, &ledger->sizes, logical));
    }
    return 0;
}

static int charge_snapshot(void *context, const struct snapshot *snapshot)
{
    struct ledger *ledger = context;
    uint64_t holder = map_get(&ledger->retention.held_by, id_number(snapshot->id));
    return holder ? charge_state(ledger, &snapshot->state, holder, NULL) : 0;
}

static int charge_workspace(void *context, const struct workspace_record *record)
{
    struct ledger *ledger = context;
    struct tree_state state;
    uint64_t logical = 0;
    int r = volume_read_head(ledger->daemon->store, KEY_HEAD(record->id).text, &state);
    if (r < 0)
        return ok_if_missing(r); /* removed just now */
    TRY(charge_state(ledger, &state, id_number(record->id), &logical));
    ledger->logical += logical;
    TRY(ARRAY_PUSH(&ledger->ids, record->id));
    return json_push(ledger->rows, json_pack("{s:s, s:I}", "name", record->name, "logical",
                                             (json_int_t)min_u64(logical, INT64_MAX)));
}

static int fill_ledger(struct ledger *ledger)
{
    struct daemon *daemon = ledger->daemon;
    TRY(workspaces_save_all(daemon));
    {
        GUARD_SHARED(&daemon->removal_lock);
        TRY(retention_plan(daemon, &(struct retention_policy){.older_than = -1},
                           &ledger->retention));
    }
    TRY(snapshots_each(daemon->store, charge_snapshot, ledger));
    TRY(records_each(daemon->store, charge_workspace, ledger));
    for (size_t i = 0; i < ledger->ids.count; i++) {
        uint64_t charge = map_get(&ledger->charges, id_number(ledger->ids.items[i]));
        uint64_t history = map_get(&ledger->charges, id_number(history_id(ledger->ids.items[i])));
        json_t *row = json_array_get(ledger->rows, i);
        TRY(json_put(row, "exclusive", json_integer((json_int_t)charge)));
        TRY(json_put(row, "checkpoints", json_integer((json_int_t)history)));
    }
    return 0;
}

/* What the files of a directory take on disk, of those whose names start with `prefix`. */
static int add_disk_use(json_t *usage, const char *field, int parent, const char *path,
                        const char *prefix)
{
    AUTO_CLOSE int directory = openat(parent, path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    AUTO_STRINGS struct strings names = {0};
    TRY(directory < 0 ? last_error() : list_directory(directory, &names));
    json_int_t bytes = 0;
    struct stat status;
    ARRAY_EACH (name, &names)
        if (starts_with(*name, prefix) &&
            fstatat(directory, *name, &status, AT_SYMLINK_NOFOLLOW) == 0)
            bytes += status.st_blocks * S_BLKSIZE;
    return json_put(usage, field, json_integer(bytes));
}

int inspect_usage(struct daemon *daemon, json_t **out)
{
    GUARD(&daemon->upkeep_lock);
    AUTO(ledger_release) struct ledger ledger = {.daemon = daemon, .rows = json_array()};
    uint64_t stored;
    struct statvfs space;
    TRY(fill_ledger(&ledger));
    TRY(store_size(daemon->store, &stored));
    TRY(store_statvfs(daemon->store, &space));
    AUTO_JSON json_t *usage = json_pack(
        "{s:I, s:I, s:I, s:I, s:O}", "logical", (json_int_t)min_u64(ledger.logical, INT64_MAX),
        "stored", (json_int_t)stored, "reclaimable",
        (json_int_t)(stored - min_u64(stored, ledger.needed)), "available",
        (json_int_t)space.f_bavail * (json_int_t)space.f_frsize, "workspaces", ledger.rows);
    TRY(add_disk_use(usage, "index", AT_FDCWD, daemon->path, "index."));
    TRY(add_disk_use(usage, "output", daemon->logs, ".", ""));
    TRY(json_put(usage, "images", json_integer((json_int_t)image_cache_size(daemon))));
    *out = STEAL(usage);
    return 0;
}

#include "snapd/remote/push.h"

#include "fs/base/clock.h"
#include "snapd/git/identity.h"
#include "snapd/remote/admit.h"
#include "snapd/remote/home.h"
#include "snapd/remote/left_out.h"
#include "snapd/remote/logs.h"
#include "snapd/remote/transport.h"
#include "snapd/runs/run_report.h"
#include "snapd/workspace/refs.h"

struct shipment {
    const struct caller *caller;
    struct push_manifest manifest;
    struct volume *anchors[MANIFEST_TREES]; /* keep a collection off the trees */
    struct volume *scrubbed[TREE_LOGS];
    struct masking masking;
    struct earlier_runs earlier;
    struct id workspace;
    json_int_t run;  /* or 0 */
    bool has_origin; /* or else the project's path was chosen by a remote */
};

static void shipment_release(struct shipment *shipment)
{
    push_manifest_release(&shipment->manifest);
    for (size_t i = 0; i < MANIFEST_TREES; i++)
        volume_close(shipment->anchors[i]);
    for (size_t i = 0; i < TREE_LOGS; i++)
        volume_close(shipment->scrubbed[i]);
    strings_free(&shipment->masking.variables);
    strings_free(&shipment->masking.values);
    earlier_runs_release(&shipment->earlier);
}

/* The caller holds the removal_lock. */
static int take_snapshot(struct shipment *shipment, const char *ref, enum push_manifest_tree which)
{
    struct engine *engine = shipment->caller->daemon->engine;
    struct snapshot snapshot;
    TRY(ref_snapshot(shipment->caller, ref, &snapshot, &shipment->workspace));
    shipment->manifest.ids[which] = snapshot.id;
    shipment->manifest.trees[which] = snapshot.state;
    AUTO_TREE struct tree tree;
    tree_open(engine_pool(engine), &snapshot.state, &tree);
    return volume_open_anchor(engine, &tree, &shipment->anchors[which]);
}

/* A replay has no recording of its own, so it stands for the run that it repeated. */
static int find_run(struct shipment *shipment, const char *id)
{
    json_t **record = &shipment->manifest.run;
    TRY(run_lookup(shipment->caller, id, &shipment->run, record));
    json_int_t original = json_number(*record, "replay_of");
    if (!original)
        return 0;
    json_decref(STEAL(*record));
    return find_run(shipment, run_name(original).text);
}

static int take_run(struct shipment *shipment, const char *id)
{
    struct push_manifest *manifest = &shipment->manifest;
    TRY(find_run(shipment, id));
    if (!json_text(manifest->run, "after"))
        return FAIL_HINT(shipment->caller->error, -EBUSY, "wait for it, or kill it",
                         "r%lld is still running", shipment->run);
    json_object_del(manifest->run, "git_environment"); /* it is for replays on this machine */
    if (json_number(manifest->run, "marks"))
        TRY(json_put(manifest->run, "other_writers", json_true())); /* marks do not travel */
    TRY(take_snapshot(shipment, phrase("r%lld@before", shipment->run).text, TREE_BEFORE));
    return take_snapshot(shipment, phrase("r%lld@after", shipment->run).text, TREE_SNAPSHOT);
}

static int take_logs(struct shipment *shipment)
{
    struct push_manifest *manifest = &shipment->manifest;
    TRY(volume_open(shipment->caller->daemon->engine, NULL, &shipment->anchors[TREE_LOGS]));
    return logs_gather(shipment->caller, shipment->run, manifest->run, &shipment->masking,
                       shipment->anchors[TREE_LOGS], &manifest->trees[TREE_LOGS]);
}

/* A run's logs are deleted after its record, so they were whole if that is still there. */
static int check_not_expired(const struct shipment *shipment)
{
    AUTO_JSON json_t *record = NULL;
    return run_lookup(shipment->caller, run_name(shipment->run).text, &(json_int_t){0}, &record);
}

static int withhold(struct shipment *shipment, const struct push_request *request)
{
    struct engine *engine = shipment->caller->daemon->engine;
    struct push_manifest *manifest = &shipment->manifest;
    TRY(admit_left_out(json_object_get(manifest->run, "left_out"), &manifest->left_out));
    json_object_del(manifest->run, "left_out");
    TRY(request->with_home ? 0 : home_withhold(engine_pool(engine), manifest));
    return request->with_secrets ? 0
                                 : left_out_take(engine, manifest, &shipment->earlier,
                                                 shipment->scrubbed, &shipment->masking);
}

static int gather(struct shipment *shipment, const struct push_request *request)
{
    const char *source = request->source;
    struct daemon *daemon = shipment->caller->daemon;
    struct push_manifest *manifest = &shipment->manifest;
    GUARD_SHARED(&daemon->removal_lock);
    TRY(name_is_run(source, NULL) ? take_run(shipment, source)
                                  : take_snapshot(shipment, source, TREE_SNAPSHOT));
    AUTO_RECORD struct workspace_record record = {0};
    TRY(record_load(daemon->store, shipment->workspace, &record));
    if (record_project(&record) && hash_is_null(&manifest->trees[TREE_SNAPSHOT].roots[AREA_ROOT]))
        manifest->project = json_bytes(record_project(&record));
    shipment->has_origin = record_origin(&record);
    manifest->config = json_is_object(record.config) ? json_incref(record.config) : NULL;
    TRY(lineage_trace(daemon->store, manifest->ids[shipment->run ? TREE_BEFORE : TREE_SNAPSHOT],
                      manifest->ids[TREE_SNAPSHOT], &manifest->lineage));
    return request->with_secrets
               ? 0
               : earlier_runs_find(daemon, &manifest->lineage, &shipment->earlier);
}

/* It is the one that a replay would get here. A run in an image has it among its variables. */
static int add_git_identity(const struct shipment *shipment)
{
    const struct push_manifest *manifest = &shipment->manifest;
    json_t *options = json_object_get(manifest->run, "options");
    if (!options || !manifest->project || json_flag(options, "pulled"))
        return 0;
    AUTO_STRINGS struct strings environment = {0};
    AUTO_BUF struct buf config = {0};
    TRY(json_to_strings(json_object_get(manifest->run, "environment"), &environment));
    TRY(git_identity_config(strings_array(&environment),
                            shipment->has_origin ? json_string_value(manifest->project) : "/",
                            &config));
    return config.length ? json_put(options, "git_config", json_bytes(config.data)) : 0;
}

/* Finds out here what a pull will leave out, or refuse. */
static int preview(const struct push_manifest *manifest, json_t *dropped)
{
    AUTO_JSON json_t *config = NULL, *run = NULL;
    TRY(admit_config(NULL, manifest->config, dropped, &config));
    return manifest->run ? admit_run(NULL, manifest->run, dropped, &run) : 0;
}

static int mark_pushed(struct store *store, struct id id, struct buf *batch)
{
    struct snapshot snapshot;
    TRY(snapshot_load(store, id, &snapshot));
    snapshot.pushed = clock_wall();
    return snapshot.removed ? 0 : snapshot_put(batch, &snapshot);
}

/* Work that comes back is merged from it. A store that takes no more writes still pushes. */
static int keep_pushed(const struct shipment *shipment)
{
    struct daemon *daemon = shipment->caller->daemon;
    const struct id *ids = shipment->manifest.ids;
    AUTO_BUF struct buf batch = {0};
    GUARD_SHARED(&daemon->removal_lock);
    for (size_t i = 0; i < TREE_LOGS && id_is_set(ids[i]); i++)
        TRY(mark_pushed(daemon->store, ids[i], &batch));
    TRY(snapshot_put_taken(&batch, shipment->workspace, ids[TREE_SNAPSHOT]));
    return store_apply(daemon->store, &batch) ?: store_sync(daemon->store);
}

int push(const struct caller *caller, struct remote *remote, const struct push_request *request,
         json_t **out)
{
    struct daemon *daemon = caller->daemon;
    AUTO(shipment_release) struct shipment shipment = {.caller = caller};
    struct push_manifest *manifest = &shipment.manifest;
    AUTO_JSON json_t *dropped = json_array();
    AUTO_ARRAY struct object_refs roots = {0};
    TRY(remote_check_name(request->name, caller->error));
    TRY(gather(&shipment, request) ?: store_sync(daemon->store));
    TRY(admit_sizes(manifest->config, manifest->run, caller->error));
    TRY(add_git_identity(&shipment) ?: withhold(&shipment, request));
    TRY(shipment.run ? take_logs(&shipment) ?: check_not_expired(&shipment) : 0);
    TRY(preview(manifest, dropped) ?: push_manifest_roots(manifest, &roots));

    TRY(remote_open(caller, remote));
    TRY(upload_objects(remote, &roots, &manifest->packs, caller->error));
    TRY(push_manifest_write(remote, request->name, manifest, caller->error));
    keep_pushed(&shipment);
    *out = json_pack("{s:s, s:o, s:o, s:b, s:O, s:O, s:I}", "name", request->name, "snapshot",
                     id_as_ref(manifest->ids[TREE_SNAPSHOT]), "run", run_name_json(shipment.run),
                     "needs_home", manifest->needs_home, "dropped", dropped, "left_out",
                     manifest->left_out, "overwritten", (json_int_t)manifest->overwritten);
    return 0;
}

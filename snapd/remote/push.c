#include "snapd/remote/push.h"

#include "fs/base/clock.h"
#include "snapd/git/identity.h"
#include "snapd/remote/admit.h"
#include "snapd/remote/home.h"
#include "snapd/remote/left_out.h"
#include "snapd/remote/logs.h"
#include "snapd/remote/transport.h"
#include "snapd/runs/fingerprint.h"
#include "snapd/workspace/refs.h"

struct push_state {
    const struct caller *caller;
    struct push_manifest manifest;
    struct volume *anchors[MANIFEST_TREES]; /* protect the trees from a collection */
    struct volume *redacted[TREE_LOGS];
    struct masking masking;
    struct earlier_runs earlier;
    struct id workspace;
    json_int_t run;  /* or 0 */
    bool has_origin; /* or else the project's path was chosen by a remote */
};

static void push_state_release(struct push_state *state)
{
    push_manifest_release(&state->manifest);
    for (size_t i = 0; i < MANIFEST_TREES; i++)
        volume_close(state->anchors[i]);
    for (size_t i = 0; i < TREE_LOGS; i++)
        volume_close(state->redacted[i]);
    strings_free(&state->masking.variables);
    strings_free(&state->masking.values);
    earlier_runs_release(&state->earlier);
}

/* The caller holds the removal_lock. */
static int add_snapshot(struct push_state *state, const char *ref, enum push_manifest_tree which)
{
    struct engine *engine = state->caller->daemon->engine;
    struct snapshot snapshot;
    TRY(ref_snapshot(state->caller, ref, &snapshot, &state->workspace));
    state->manifest.trees[which].id = snapshot.id;
    state->manifest.trees[which].state = snapshot.state;
    STORED_TREE(tree, engine_pool(engine), &snapshot.state);
    return volume_open_anchor(engine, &tree, &state->anchors[which]);
}

static int add_run(struct push_state *state, const char *id)
{
    struct run_record *run = &state->manifest.run;
    TRY(run_lookup_original(state->caller, id, run));
    state->manifest.has_run = true;
    state->run = run->number;
    if (!id_is_set(run->after))
        return FAIL_HINT(state->caller->error, -EBUSY, "wait for it, or kill it",
                         "r%lld is still running", run->number);
    strings_free(&run->git_environment);   /* it is for replays on this machine */
    run->other_writers |= run->marks != 0; /* marks do not travel */
    TRY(add_snapshot(state, phrase("r%lld@before", state->run).text, TREE_BEFORE));
    return add_snapshot(state, phrase("r%lld@after", state->run).text, TREE_SNAPSHOT);
}

static int add_logs(struct push_state *state)
{
    struct push_manifest *manifest = &state->manifest;
    TRY(volume_open(state->caller->daemon->engine, NULL, &state->anchors[TREE_LOGS]));
    return logs_to_tree(state->caller, &manifest->run, &state->masking, state->anchors[TREE_LOGS],
                        &manifest->trees[TREE_LOGS].state);
}

/* A run's logs are deleted after its record, so they were whole if that is still there. */
static int check_not_expired(const struct push_state *state)
{
    AUTO_RUN_RECORD struct run_record record = {0};
    return run_lookup(state->caller, run_name(state->run).text, &record);
}

static int leave_out_private(struct push_state *state, const struct push_request *request)
{
    struct engine *engine = state->caller->daemon->engine;
    struct push_manifest *manifest = &state->manifest;
    manifest->left_out = manifest->run.left_out;
    manifest->run.left_out = (struct left_out_list){0};
    TRY(request->with_home ? 0 : home_leave_out(engine_pool(engine), manifest));
    return request->with_secrets ? 0
                                 : left_out_remove(engine, manifest, &state->earlier,
                                                   state->redacted, &state->masking);
}

static int find_source(struct push_state *state, const struct push_request *request)
{
    const char *source = request->source;
    struct daemon *daemon = state->caller->daemon;
    struct push_manifest *manifest = &state->manifest;
    GUARD_SHARED(&daemon->removal_lock);
    TRY(name_is_run(source, NULL) ? add_run(state, source)
                                  : add_snapshot(state, source, TREE_SNAPSHOT));
    AUTO_RECORD struct workspace_record record = {0};
    TRY(record_load(daemon->store, state->workspace, &record));
    if (record_project(&record) &&
        hash_is_null(&manifest->trees[TREE_SNAPSHOT].state.roots[AREA_ROOT]))
        TRY(text_set(&manifest->path, record_project(&record)));
    state->has_origin = record.origin;
    manifest->config = config_hold(record.config);
    TRY(lineage_trace(daemon->store, manifest->trees[state->run ? TREE_BEFORE : TREE_SNAPSHOT].id,
                      manifest->trees[TREE_SNAPSHOT].id, &manifest->lineage));
    return request->with_secrets ? 0
                                 : earlier_runs_find(daemon, &manifest->lineage, &state->earlier);
}

/*
 * This is the identity that a replay would get here. A run in an image has it among its variables.
 */
static int add_git_identity(struct push_state *state)
{
    struct push_manifest *manifest = &state->manifest;
    if (!manifest->has_run || !manifest->path || manifest->run.options.pulled)
        return 0;
    AUTO_BUF struct buf config = {0};
    TRY(git_identity_config(strings_array(&manifest->run.environment),
                            state->has_origin ? manifest->path : "/", &config));
    return config.length ? text_set(&manifest->run.options.git_config, config.data) : 0;
}

/* Finds out here what a pull will leave out, or refuse. */
static int preview(const struct push_manifest *manifest, struct strings *dropped)
{
    AUTO_PUSH_MANIFEST struct push_manifest admitted = {0};
    return admit(NULL, manifest, &admitted, dropped);
}

static int mark_pushed(struct store *store, struct id id, struct buf *batch)
{
    struct snapshot snapshot;
    TRY(snapshot_load(store, id, &snapshot));
    snapshot.pushed = clock_wall();
    return snapshot.removed ? 0 : snapshot_put(batch, &snapshot);
}

/*
 * The snapshot is kept as the merge base for work that comes back. A failure here does not fail the
 * push.
 */
static int keep_pushed(const struct push_state *state)
{
    struct daemon *daemon = state->caller->daemon;
    const struct pushed_tree *trees = state->manifest.trees;
    AUTO_BUF struct buf batch = {0};
    GUARD_SHARED(&daemon->removal_lock);
    for (size_t i = 0; i < TREE_LOGS && id_is_set(trees[i].id); i++)
        TRY(mark_pushed(daemon->store, trees[i].id, &batch));
    TRY(snapshot_put_taken(&batch, state->workspace, trees[TREE_SNAPSHOT].id));
    return store_apply(daemon->store, &batch) ?: store_sync(daemon->store);
}

int push(const struct caller *caller, struct remote *remote, const struct push_request *request,
         json_t **out)
{
    struct daemon *daemon = caller->daemon;
    AUTO(push_state_release)
    struct push_state state = {.caller = caller, .manifest.version = REMOTE_VERSION};
    struct push_manifest *manifest = &state.manifest;
    AUTO_STRINGS struct strings dropped = {0};
    AUTO_ARRAY struct object_refs roots = {0};
    TRY(remote_check_name(request->name, caller->error));
    TRY(find_source(&state, request) ?: store_sync(daemon->store));
    TRY(admit_sizes(manifest, caller->error));
    if (!manifest->run.options.pulled)
        fingerprint_make_portable(&manifest->run.toolchain);
    TRY(add_git_identity(&state) ?: leave_out_private(&state, request));
    TRY(state.run ? add_logs(&state) ?: check_not_expired(&state) : 0);
    TRY(preview(manifest, &dropped) ?: push_manifest_roots(manifest, &roots));

    TRY(remote_open(caller, remote));
    TRY(upload_objects(remote, &roots, &manifest->packs, caller->error));
    TRY(push_manifest_write(remote, request->name, manifest, caller->error));
    keep_pushed(&state);
    *out = json_pack("{s:s, s:o, s:o, s:b, s:o, s:o, s:I}", "name", request->name, "snapshot",
                     id_as_ref(manifest->trees[TREE_SNAPSHOT].id), "run", run_name_json(state.run),
                     "needs_home", manifest->needs_home, "dropped", json_strings(&dropped),
                     "left_out", push_manifest_left_out(manifest), "overwritten",
                     (json_int_t)manifest->overwritten);
    return 0;
}

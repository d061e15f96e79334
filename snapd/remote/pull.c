/*
 * Nothing refers to the pulled objects until all are here and checked, so a collection may free
 * some. Blocking collections for a whole download would hold up gc, df and fsck too. So the
 * download takes no lock. In the rare case that a collection ran meanwhile, it is repeated under
 * the upkeep_lock, which is held until the workspace exists.
 */
#include "snapd/remote/pull.h"

#include "fs/base/clock.h"
#include "fs/image/config.h"
#include "snapd/remote/admit.h"
#include "snapd/remote/home.h"
#include "snapd/remote/inspect.h"
#include "snapd/remote/lineage_join.h"
#include "snapd/remote/logs.h"
#include "snapd/remote/transport.h"
#include "snapd/workspace/create.h"

/* For this long after a failure, what was downloaded is not collected. */
#define RESUME_WITHIN (600 * SECOND)

enum {
    NAMES_SHOWN = 8
};

struct pull_state {
    const struct caller *caller;
    struct remote *remote;
    struct buf name, workspace;
    struct push_manifest manifest;
    struct strings dropped;
    json_int_t run; /* its number here, or 0 */
};

static void pull_state_release(struct pull_state *state)
{
    buf_free(&state->name);
    buf_free(&state->workspace);
    push_manifest_release(&state->manifest);
    strings_free(&state->dropped);
}

struct name_list {
    size_t count;
    struct buf shown;
};

static int note_name(void *context, const char *name, uint64_t size)
{
    (void)size;
    struct name_list *names = context;
    struct error unused;
    if (remote_check_name(name, &unused) < 0)
        return 0;
    return names->count++ < NAMES_SHOWN
               ? buf_printf(&names->shown, "%s%s", names->shown.length ? ", " : "", name)
               : 0;
}

/*
 * If no name was given and the remote has one, chooses that. Otherwise fails, and lists the names.
 */
static int list_names(struct pull_state *state)
{
    struct error *error = state->caller->error;
    const char *address = state->remote->address;
    struct name_list names = {0};
    int r = remote_list(state->remote, NAMES_FOLDER, note_name, &names, error);
    AUTO_BUF struct buf shown = names.shown;
    TRY(state->name.length ? 0 : r);
    if (!state->name.length && names.count == 1)
        return buf_printf(&state->name, "%s", shown.data);
    if (state->name.length)
        error_format(error, 0, "%s has no \"%s\"", address, state->name.data);
    else
        error_format(error, 0, names.count ? "%s has several names" : "%s has no names", address);
    if (names.count > NAMES_SHOWN)
        error_hint(error, "it has %zu, such as %s", names.count, shown.data);
    else if (names.count)
        error_hint(error, "it has %s", shown.data);
    return state->name.length || !names.count ? -ENOENT : -EINVAL;
}

static int choose_workspace(struct pull_state *state, const char *wanted)
{
    const struct caller *caller = state->caller;
    TRY(wanted ? buf_printf(&state->workspace, "%s", wanted)
               : name_from_path(phrase("/%s", state->name.data).text, &state->workspace));
    TRY(name_check(state->workspace.data, caller->error));
    int r = name_check_free(caller, state->workspace.data);
    if (r == -EEXIST)
        error_hint(caller->error, "choose another with --name");
    return r;
}

static int admit_manifest(struct pull_state *state)
{
    struct push_manifest *manifest = &state->manifest;
    TRY(admit_sizes(manifest, state->caller->error));
    AUTO_PUSH_MANIFEST struct push_manifest given = {
        .config = STEAL(manifest->config), .has_run = manifest->has_run, .run = manifest->run};
    manifest->run = (struct run_record){0};
    return admit(state->caller->daemon->cgroups, &given, manifest, &state->dropped);
}

static int check_image(struct pool *pool, const struct tree_state *state)
{
    AUTO_TREE struct tree tree;
    AUTO_IMAGE_CONFIG struct image_config config = {0};
    struct error unused;
    tree_open(pool, state, &tree);
    int r = image_is_present(&tree) ? image_config_load(&tree, &config, &unused) : 0;
    return r < 0 && r != -ENOMEM ? -EBADMSG : r;
}

static int fetch(struct pull_state *state)
{
    const struct push_manifest *manifest = &state->manifest;
    AUTO_ARRAY struct object_refs roots = {0};
    TRY(push_manifest_roots(manifest, &roots));
    TRY(download_objects(state->remote, &roots, &manifest->packs, state->caller->error));
    AUTO_CHECKER struct checker checker = {.pool = engine_pool(state->caller->daemon->engine)};
    for (size_t i = 0; i < MANIFEST_TREES; i++)
        TRY(inspect_state(&checker, &manifest->trees[i].state)
                ?: check_image(checker.pool, &manifest->trees[i].state));
    return 0;
}

/*
 * The number is made durable before the logs are written, so that no later run gets it and finds
 * them.
 */
static int place_logs(struct pull_state *state)
{
    struct daemon *daemon = state->caller->daemon;
    TRY(logs_check(daemon, &state->manifest.trees[TREE_LOGS].state, state->caller->error));
    {
        GUARD(&daemon->lock);
        AUTO_BUF struct buf batch = {0};
        TRY(catalog_put_number(&batch, KEY_LAST_RUN, daemon->last_run + 1));
        TRY(store_apply(daemon->store, &batch));
        state->run = ++daemon->last_run;
    }
    return store_sync(daemon->store)
               ?: logs_from_tree(daemon, &state->manifest.trees[TREE_LOGS].state, state->run);
}

/* The run becomes the workspace's second step, as if it had been made here. */
static int add_run(struct pull_state *state, struct step *first)
{
    struct run_record run = state->manifest.run; /* borrowed */
    AUTO_STEP struct step step =
        step_begin_at(first->store, &first->record, (struct journal_entry){.kind = KIND_RUN});
    step.record.current = state->manifest.trees[TREE_SNAPSHOT].id;
    run.number = state->run;
    run.left_out = state->manifest.left_out;
    run.workspace = step.record.id;
    run.before = step.record.base;
    run.after = step.record.current;
    step.entry.run = run.number;
    step.entry.kept = true; /* the workspace exists for the sake of this run */
    step.entry.overlapped = run.overlapped || run.other_writers;
    TRY(run_record_put(&step.batch, &run) ?: step_finish(&step));
    return buf_add(&first->batch, step.batch.data, step.batch.length);
}

static int publish(struct pull_state *state)
{
    struct daemon *daemon = state->caller->daemon;
    struct push_manifest *manifest = &state->manifest;
    GUARD_SHARED(&daemon->removal_lock);
    struct id id = id_random();
    TRY(lineage_join(daemon->store, manifest, id));
    AUTO_STEP struct step step = step_begin_at(
        daemon->store,
        &(struct workspace_record){
            .id = id, .project = manifest->path, .config = manifest->config, .root = id},
        (struct journal_entry){.kind = KIND_PULL, .from = state->name.data});
    step.record.current = manifest->trees[manifest->has_run ? TREE_BEFORE : TREE_SNAPSHOT].id;
    TRY(create_add_workspace(&step, state->workspace.data, &manifest->trees[TREE_SNAPSHOT].state));
    TRY(manifest->has_run ? add_run(state, &step) : 0);
    return create_publish(state->caller, (char *[]){state->workspace.data, NULL}, &step.batch);
}

static int download_and_publish(struct pull_state *state)
{
    struct daemon *daemon = state->caller->daemon;
    struct error *error = state->caller->error;
    unsigned collections = daemon->collections;
    int r = fetch(state);
    TRY(r == -EBADMSG && !*error->message ? 0 : r);
    GUARD(&daemon->upkeep_lock);
    TRY(daemon->collections == collections ? r : fetch(state));
    TRY(home_recreate(engine_pool(daemon->engine), &state->manifest, error));
    TRY(state->manifest.has_run ? place_logs(state) : 0);
    return publish(state);
}

static int receive(struct pull_state *state)
{
    struct daemon *daemon = state->caller->daemon;
    struct error *error = state->caller->error;
    int r = push_manifest_read(state->remote, state->name.data, &state->manifest, error);
    TRY(r == -ENOENT && !*error->message ? list_names(state) : r ?: admit_manifest(state));
    daemon->pulls++;
    r = download_and_publish(state);
    if (r < 0 && r != -EBADMSG && state->remote->meter.objects)
        daemon->spare_until = clock_steady() + RESUME_WITHIN;
    daemon->pulls--;
    return r;
}

int pull(const struct caller *caller, struct remote *remote, const struct pull_request *request,
         json_t **out)
{
    AUTO(pull_state_release)
    struct pull_state state = {.caller = caller, .remote = remote};
    if (request->name)
        TRY(remote_check_name(request->name, caller->error)
                ?: buf_printf(&state.name, "%s", request->name));
    TRY(remote_open(caller, remote));
    TRY(request->name ? 0 : list_names(&state));
    TRY(choose_workspace(&state, request->workspace));
    int r = receive(&state);
    if (r == -EBADMSG && !*caller->error->message)
        return FAIL_HINT(caller->error, r, "push it again", "%s in %s is damaged", state.name.data,
                         remote->address);
    TRY(r);
    *out = json_pack(
        "{s:s, s:s, s:o, s:o, s:b, s:o, s:o}", "name", state.name.data, "workspace",
        state.workspace.data, "snapshot", id_as_ref(state.manifest.trees[TREE_SNAPSHOT].id), "run",
        run_name_json(state.run), "needs_home", state.manifest.needs_home, "dropped",
        json_strings(&state.dropped), "left_out", push_manifest_left_out(&state.manifest));
    return 0;
}

/*
 * Nothing names what is pulled until all of it is here and has passed inspection, so a collection
 * may take some of it. Holding collections off for a whole download would hold up gc, df and fsck
 * too. So the work is done with no lock, and in the rare case that a collection came between, once
 * more under the upkeep_lock, which is kept until the workspace exists.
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

#define RESUME_WITHIN (600 * SECOND) /* of a failure, and what had come is not yet collected */

enum {
    NAMES_SHOWN = 8
};

struct arrival {
    const struct caller *caller;
    struct remote *remote;
    struct buf name, workspace;
    struct push_manifest manifest;
    json_t *dropped;
    json_int_t run; /* its number here, or 0 */
};

static void arrival_release(struct arrival *arrival)
{
    buf_free(&arrival->name);
    buf_free(&arrival->workspace);
    push_manifest_release(&arrival->manifest);
    json_decref(arrival->dropped);
}

struct roll {
    size_t count;
    struct buf shown;
};

static int note_name(void *context, const char *name, uint64_t size)
{
    (void)size;
    struct roll *roll = context;
    struct error unused;
    if (remote_check_name(name, &unused) < 0)
        return 0;
    return roll->count++ < NAMES_SHOWN
               ? buf_printf(&roll->shown, "%s%s", roll->shown.length ? ", " : "", name)
               : 0;
}

/* With no name, takes the only one. Otherwise fails, and says which there are. */
static int consult_names(struct arrival *arrival)
{
    struct error *error = arrival->caller->error;
    const char *address = arrival->remote->address;
    struct roll roll = {0};
    int r = remote_list(arrival->remote, NAMES_FOLDER, note_name, &roll, error);
    AUTO_BUF struct buf shown = roll.shown;
    TRY(arrival->name.length ? 0 : r);
    if (!arrival->name.length && roll.count == 1)
        return buf_printf(&arrival->name, "%s", shown.data);
    if (arrival->name.length)
        error_format(error, 0, "%s has no \"%s\"", address, arrival->name.data);
    else
        error_format(error, 0, roll.count ? "%s has several names" : "%s has no names", address);
    if (roll.count > NAMES_SHOWN)
        error_hint(error, "it has %zu, such as %s", roll.count, shown.data);
    else if (roll.count)
        error_hint(error, "it has %s", shown.data);
    return arrival->name.length || !roll.count ? -ENOENT : -EINVAL;
}

static int choose_workspace(struct arrival *arrival, const char *wanted)
{
    const struct caller *caller = arrival->caller;
    TRY(wanted ? buf_printf(&arrival->workspace, "%s", wanted)
               : name_from_path(phrase("/%s", arrival->name.data).text, &arrival->workspace));
    TRY(name_check(arrival->workspace.data, caller->error));
    int r = name_check_free(caller, arrival->workspace.data);
    if (r == -EEXIST)
        error_hint(caller->error, "choose another with --name");
    return r;
}

static int admit(struct arrival *arrival)
{
    struct cgroups *cgroups = arrival->caller->daemon->cgroups;
    struct push_manifest *manifest = &arrival->manifest;
    AUTO_JSON json_t *config = STEAL(manifest->config), *run = STEAL(manifest->run),
                     *left_out = STEAL(manifest->left_out);
    TRY(admit_left_out(left_out, &manifest->left_out));
    TRY(admit_sizes(config, run, arrival->caller->error));
    TRY(admit_config(cgroups, config, arrival->dropped, &manifest->config));
    return run ? admit_run(cgroups, run, arrival->dropped, &manifest->run) : 0;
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

static int fetch(struct arrival *arrival)
{
    const struct push_manifest *manifest = &arrival->manifest;
    AUTO_ARRAY struct object_refs roots = {0};
    TRY(push_manifest_roots(manifest, &roots));
    TRY(download_objects(arrival->remote, &roots, &manifest->packs, arrival->caller->error));
    AUTO_CHECKER struct checker checker = {.pool = engine_pool(arrival->caller->daemon->engine)};
    for (size_t i = 0; i < MANIFEST_TREES; i++)
        TRY(inspect_state(&checker, &manifest->trees[i])
                ?: check_image(checker.pool, &manifest->trees[i]));
    return 0;
}

/* The number is durable before any file has it, so that no later run finds them for its own. */
static int place_logs(struct arrival *arrival)
{
    struct daemon *daemon = arrival->caller->daemon;
    TRY(logs_check(daemon, &arrival->manifest.trees[TREE_LOGS], arrival->caller->error));
    {
        GUARD(&daemon->lock);
        AUTO_BUF struct buf batch = {0};
        TRY(catalog_put(&batch, KEY_LAST_RUN, json_integer(daemon->last_run + 1)));
        TRY(store_apply(daemon->store, &batch));
        arrival->run = ++daemon->last_run;
    }
    return store_sync(daemon->store)
               ?: logs_scatter(daemon, &arrival->manifest.trees[TREE_LOGS], arrival->run);
}

/* The run becomes the workspace's second step, as if it had been made here. */
static int add_run(struct arrival *arrival, struct step *first)
{
    json_t *run = arrival->manifest.run;
    AUTO_STEP struct step step;
    step_begin(&step, first->store, &first->record, "run");
    const struct workspace_record *record = &step.record;
    step.record.current = arrival->manifest.ids[TREE_SNAPSHOT];
    if (json_array_size(arrival->manifest.left_out))
        TRY(json_put(run, "left_out", json_incref(arrival->manifest.left_out)));
    TRY(json_put(run, "workspace", id_json(record->id)));
    TRY(json_put(run, "before", id_json(record->base))
            ?: json_put(run, "after", id_json(record->current)));
    TRY(json_put(step.details, "run", json_integer(arrival->run)));
    TRY(json_put(step.details, "kept", json_true())); /* the workspace is there for its sake */
    bool overlapped = json_flag(run, "overlapped") || json_flag(run, "other_writers");
    TRY(json_put(step.details, "overlapped", json_boolean(overlapped)));
    TRY(catalog_put(&step.batch, KEY_RUN(arrival->run), json_incref(run)) ?: step_finish(&step));
    return buf_add(&first->batch, step.batch.data, step.batch.length);
}

static int publish(struct arrival *arrival)
{
    struct daemon *daemon = arrival->caller->daemon;
    struct push_manifest *manifest = &arrival->manifest;
    GUARD_SHARED(&daemon->removal_lock);
    struct id id = id_random();
    TRY(lineage_join(daemon->store, manifest, id));
    AUTO_STEP struct step step;
    step_begin(&step, daemon->store,
               &(struct workspace_record){.id = id,
                                          .origin = json_null(),
                                          .project = manifest->project,
                                          .config = manifest->config,
                                          .root = id},
               "pull");
    step.record.current = manifest->ids[manifest->run ? TREE_BEFORE : TREE_SNAPSHOT];
    TRY(json_put(step.details, "from", json_string(arrival->name.data)));
    TRY(create_add_workspace(&step, arrival->workspace.data, &manifest->trees[TREE_SNAPSHOT]));
    TRY(manifest->run ? add_run(arrival, &step) : 0);
    return create_publish(arrival->caller, (char *[]){arrival->workspace.data, NULL}, &step.batch);
}

static int bring_in(struct arrival *arrival)
{
    struct daemon *daemon = arrival->caller->daemon;
    struct error *error = arrival->caller->error;
    unsigned collections = daemon->collections;
    int r = fetch(arrival);
    TRY(r == -EBADMSG && !*error->message ? 0 : r);
    GUARD(&daemon->upkeep_lock);
    TRY(daemon->collections == collections ? r : fetch(arrival));
    TRY(home_supply(engine_pool(daemon->engine), &arrival->manifest, error));
    TRY(arrival->manifest.run ? place_logs(arrival) : 0);
    return publish(arrival);
}

static int receive(struct arrival *arrival)
{
    struct daemon *daemon = arrival->caller->daemon;
    struct error *error = arrival->caller->error;
    int r = push_manifest_read(arrival->remote, arrival->name.data, &arrival->manifest, error);
    TRY(r == -ENOENT && !*error->message ? consult_names(arrival) : r ?: admit(arrival));
    daemon->pulls++;
    r = bring_in(arrival);
    if (r < 0 && r != -EBADMSG && arrival->remote->meter.objects)
        daemon->spare_until = clock_steady() + RESUME_WITHIN;
    daemon->pulls--;
    return r;
}

int pull(const struct caller *caller, struct remote *remote, const struct pull_request *request,
         json_t **out)
{
    AUTO(arrival_release)
    struct arrival arrival = {.caller = caller, .remote = remote, .dropped = json_array()};
    if (request->name)
        TRY(remote_check_name(request->name, caller->error)
                ?: buf_printf(&arrival.name, "%s", request->name));
    TRY(remote_open(caller, remote));
    TRY(request->name ? 0 : consult_names(&arrival));
    TRY(choose_workspace(&arrival, request->workspace));
    int r = receive(&arrival);
    if (r == -EBADMSG && !*caller->error->message)
        return FAIL_HINT(caller->error, r, "push it again", "%s in %s is damaged",
                         arrival.name.data, remote->address);
    TRY(r);
    *out = json_pack("{s:s, s:s, s:o, s:o, s:b, s:O, s:O}", "name", arrival.name.data, "workspace",
                     arrival.workspace.data, "snapshot",
                     id_as_ref(arrival.manifest.ids[TREE_SNAPSHOT]), "run",
                     run_name_json(arrival.run), "needs_home", arrival.manifest.needs_home,
                     "dropped", arrival.dropped, "left_out", arrival.manifest.left_out);
    return 0;
}

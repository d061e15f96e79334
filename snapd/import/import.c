#include "snapd/import/import.h"

#include "fs/base/clock.h"
#include "fs/base/directory.h"
#include "snapd/catalog/origin_metadata.h"
#include "snapd/catalog/origin_record.h"
#include "snapd/core/hostpath.h"
#include "snapd/directory/tracker.h"
#include "snapd/git/command.h"
#include "snapd/import/estimate.h"
#include "snapd/import/image.h"
#include "snapd/import/links.h"
#include "snapd/import/named_image.h"
#include "snapd/runs/plan.h"
#include "snapd/workspace/create.h"

static int make_areas(const struct caller *caller, struct volume *volume, const char *origin)
{
    AUTO_PLAN struct plan plan = {0};
    TRY(plan_layout(caller, origin, &no_options, &plan));
    LOCKED_TREE(tree, volume);
    TRY(inode_make_root(tree, AREA_PROJECT, 0755));
    TRY(inode_make_root(tree, AREA_HOME, 0700));
    TRY(inode_make_root(tree, AREA_TMP, 01777));
    return layout_prepare(&plan.layout, tree, caller->error);
}

static int import_home(const struct caller *caller, struct volume *volume, const char *origin,
                       const char *path, struct progress *progress)
{
    AUTO_BUF struct buf source = {0}, relative = {0};
    AUTO_STRINGS struct strings skipped = {0};
    TRY(host_path_in_home(caller, path, &source, &relative));
    if (origin && path_is_within(source.data, origin))
        return FAIL_HINT(caller->error, -EINVAL, "it is imported with the project",
                         "--home %s is in the project", path);
    TRY(host_paths_forbidden(caller->daemon, &skipped));
    TRY(origin ? strings_add(&skipped, origin) : 0);
    struct import import = {source.data, (char *[]){NULL}, strings_array(&skipped), NULL};
    return transfer_import_at(volume, &import, (struct tree_path){AREA_HOME, buf_text(&relative)},
                              progress, caller->error);
}

static int fill(const struct caller *caller, struct volume *volume, const char *origin,
                const struct init_request *request, struct progress *progress)
{
    AUTO_STRINGS struct strings skipped = {0};
    TRY(host_paths_forbidden(caller->daemon, &skipped));
    TRY(init_has_image(request) ? image_import(caller, request, origin, volume, progress)
                                : make_areas(caller, volume, origin ?: request->project));
    for (char *const *path = request->homes; path && *path; path++)
        TRY(import_home(caller, volume, origin, *path, progress));
    if (origin)
        TRY(estimate_and_import(
            volume, &(struct import){origin, request->excludes, strings_array(&skipped), NULL},
            progress, caller->error));
    return 0;
}

/* Such a workspace has neither an origin nor an image, and its runs see the host's system. */
static bool is_empty(const struct init_request *request)
{
    return !init_has_image(request) && !request->directory && request->project;
}

static int check_request(const struct init_request *request, struct error *error)
{
    if (is_empty(request))
        return request->name && starts_with(request->project, "/home/") &&
                       !strstr(request->project, "/.") && !request->max_size
                   ? 0
                   : FAIL_HINT(error, -EINVAL,
                               "an empty workspace needs --name, and a project below /home",
                               "--project needs --image");
    const struct build_request *build = &request->build;
    const char *for_build = build->context                          ? "--context"
                            : build->target                         ? "--target"
                            : build->arguments && *build->arguments ? "--build-arg"
                            : build->no_cache                       ? "--no-cache"
                                                                    : NULL;
    if (request->image && build->dockerfile)
        return FAIL(error, -EINVAL, "give only one of --image and --dockerfile");
    if (request->no_image && init_has_image(request))
        return FAIL(error, -EINVAL, "--no-image cannot be used with --image or --dockerfile");
    if (for_build && !build->dockerfile)
        return FAIL(error, -EINVAL, "%s needs --dockerfile", for_build);
    if (!init_has_image(request) && !request->directory)
        return FAIL_HINT(error, -EINVAL, "give the project's directory, --image or --dockerfile",
                         "init needs DIR");
    return !init_has_image(request) && (request->project || request->max_size)
               ? FAIL(error, -EINVAL, "%s needs --image",
                      request->project ? "--project" : "--max-size")
               : 0;
}

static int choose_name(const struct caller *caller, const struct init_request *request,
                       const char *origin, struct buf *out)
{
    AUTO_BUF struct buf stem = {0};
    if (request->name)
        return buf_printf(out, "%s", request->name);
    TRY(origin ? 0 : image_stem(caller, request, &stem));
    return name_from_path(origin ?: stem.data, out);
}

static int add_origin(struct step *step, json_int_t scanned, const struct init_request *request,
                      const struct outside *outside)
{
    AUTO_ORIGIN_RECORD struct origin_record origin = {
        .tip = step->record.base, .scanned = scanned, .tracked = request->track};
    for (char *const *glob = request->excludes; *glob; glob++)
        TRY(strings_add(&origin.excludes, *glob));
    TRY(catalog_save(&step->batch, KEY_OUTSIDE(step->record.root), &outside_schema, outside));
    return catalog_save(&step->batch, KEY_ORIGIN(step->record.root), &origin_record_schema,
                        &origin);
}

static int create(const struct caller *caller, const struct init_request *request, char *origin,
                  struct progress *progress, json_t **out)
{
    AUTO_BUF struct buf name = {0};
    TRY(choose_name(caller, request, origin, &name));
    char *names[] = {name.data, NULL};
    TRY(names_check_new(caller, names));
    /* Until the workspace is published, only its being open keeps a collection off the data. */
    AUTO(volume_closep) struct volume *volume = NULL;
    struct tree_state state;
    json_int_t began = clock_wall();
    TRY(volume_open(caller->daemon->engine, NULL, &volume));
    AUTO_OUTSIDE struct outside outside = {0};
    AUTO_JSON json_t *unseen = NULL;
    TRY(fill(caller, volume, origin, request, progress));
    TRY(init_has_image(request) || !origin
            ? 0
            : import_links(caller, volume, origin, &outside, &unseen));
    int r = volume_save(volume, &state);
    if (r < 0)
        return FAIL_ERRNO(caller->error, r, "cannot store %s", origin ?: request->image ?: "the image");

    struct workspace_record record = {.id = id_random(), .origin = origin};
    record.root = record.id;
    record.project = is_empty(request) ? (char *)request->project : NULL;
    AUTO_STEP struct step step =
        step_begin_at(caller->daemon->store, &record, (struct journal_entry){.kind = KIND_INIT});
    TRY(step_reach(&step, &state));
    if (origin)
        TRY(origin_place_save(step.store, (struct head_reader){git_head_ref, caller->environment},
                              origin, &step.made.place)
                ?: snapshot_put(&step.batch, &step.made));
    TRY(create_add_workspace(&step, name.data, &state));
    if (origin)
        TRY(add_origin(&step, began, request, &outside));
    TRY(create_publish(caller, names, &step.batch));
    bool tracked = origin && request->track;
    TRY(tracked ? tracker_set(caller, record.id, true) : 0);
    *out = json_pack("{s:s, s:o, s:o, s:I, s:I, s:b, s:o}", "workspace", name.data, "snapshot",
                     id_as_ref(step.record.base), "origin", json_bytes(origin), "files",
                     (json_int_t)progress->files, "bytes", (json_int_t)progress->bytes, "tracked",
                     tracked, "outside", STEAL(unseen) ?: json_array());
    return *out ? 0 : -ENOMEM;
}

int import_workspace(const struct caller *caller, const struct init_request *request,
                     struct progress *progress, json_t **out)
{
    AUTO_BUF struct buf origin = {0};
    AUTO_NAMED_IMAGE struct named_image named = {0};
    struct init_request whole = *request;
    TRY(whole.directory ? host_path_project(caller, whole.directory, &origin) : 0);
    if (origin.data && !init_has_image(&whole) && !whole.no_image)
        TRY(named_image_choose(caller, origin.data, &whole, &named));
    TRY(check_request(&whole, caller->error));
    int r = create(caller, &whole, origin.data, progress, out);
    if (r < 0 && r != -EEXIST && init_has_image(&whole) && !init_has_image(request)) {
        struct phrase hint = phrase("%s", caller->error->hint);
        error_hint(caller->error, "%s%sinit --no-image skips the image of %s", hint.text,
                   *hint.text ? "; " : "", named.wanted.file);
    }
    return r ?: json_put(*out, "notices", json_strings(&named.notices));
}

#include "snapd/project/project.h"

#include "fs/base/directory.h"
#include "fs/base/io.h"
#include "fs/image/config.h"
#include "fs/tree/file.h"
#include "snapd/project/devcontainer.h"
#include "snapd/project/trust.h"
#include "snapd/workspace/refs.h"

#include <fcntl.h>
#include <linux/openat2.h>

#define FILE_LIMIT MIB
#define IMAGE_SERVICE "main"

void project_release(struct project *project)
{
    project_file_release(&project->file);
    project_file_release(&project->granting);
    strings_free(&project->trusted);
    record_release(&project->record);
}

static int make_room(mode_t mode, uint64_t size, struct buf *out)
{
    return !S_ISREG(mode) ? -EISDIR : size > FILE_LIMIT ? -EFBIG : buf_reserve(out, size + 1);
}

static int read_from_tree(const struct tree *tree, const char *name, struct buf *out)
{
    struct inode inode;
    TRY(path_lookup_following(tree, (struct tree_path){AREA_PROJECT, name}, &inode));
    TRY(make_room(inode.mode, inode.size, out));
    buf_resize(out, (size_t)TRY(file_read(tree, inode.id, 0, out->data, inode.size)));
    return 0;
}

/* A symlink out of the directory could put the user's other files into an error message. */
static int read_from_host(const char *path, const char *name, struct buf *out)
{
    struct stat status;
    AUTO_CLOSE int directory = open(path, O_PATH | O_DIRECTORY | O_CLOEXEC);
    if (directory < 0)
        return -ENOENT;
    AUTO_CLOSE int fd = open_resolving(directory, name, O_RDONLY | O_NONBLOCK, RESOLVE_BENEATH);
    TRY(fd == -ENOTDIR ? -ENOENT : fd < 0 ? fd : fstat(fd, &status) < 0 ? last_error() : 0);
    TRY(make_room(status.st_mode, (uint64_t)status.st_size, out));
    buf_resize(out, (size_t)TRY(read_full(fd, out->data, (size_t)status.st_size)));
    return 0;
}

/* Returns 1 if the file exists. Without a tree, it is in the host's directory. */
static int read_text(const struct tree *tree, const char *directory, const char *name,
                     struct buf *out, struct error *error)
{
    int r =
        was_found(tree ? read_from_tree(tree, name, out) : read_from_host(directory, name, out));
    if (r == -EISDIR || r == -EFBIG || r == -EXDEV)
        return FAIL(error, -EINVAL, "%s is %s", name,
                    r == -EISDIR  ? "not a regular file"
                    : r == -EFBIG ? "over 1 MiB"
                                  : "a symlink that leads out of the project");
    return r < 0 ? FAIL_ERRNO(error, r == -ENOMEM ? r : -EINVAL, "%s cannot be read", name) : r;
}

static int add_image_service(const struct caller *caller, const struct tree *tree,
                             struct project_file *file)
{
    AUTO_IMAGE_COMMAND struct image_command command = {0};
    TRY(image_command_load(tree, &command));
    if (!command.entrypoint.count && !command.cmd.count)
        return 0;
    file->exists = true;
    file->services_from = "the image";
    TRY(project_file_add_service(file, IMAGE_SERVICE, 1, caller->error));
    struct service *service = file->services.items;
    struct project_setting start = {service->name, run_option_named("cwd"), .line = 1};
    service->is_of_image = true;
    TRY(strings_add_all(&service->command, &command.entrypoint));
    TRY(strings_add_all(&service->command, &command.cmd));
    return project_file_add_setting(caller, file, start, command.workdir.data ?: "/")
               ?: project_file_link(file, caller->error);
}

static int read_files(const struct caller *caller, const struct tree *tree,
                      enum project_parts parts, struct project_file *out)
{
    AUTO_BUF struct buf yaml = {0}, procfile = {0};
    if (TRY(read_text(tree, out->directory, PROJECT_FILE, &yaml, caller->error)))
        TRY(project_file_parse_yaml(caller, &yaml, out));
    if (parts == WITH_PROCFILE && !out->services_from &&
        TRY(read_text(tree, out->directory, PROCFILE, &procfile, caller->error)))
        TRY(project_file_parse_procfile(caller, &procfile, out));
    return parts == WITH_PROCFILE && !out->services_from && tree && image_is_present(tree)
               ? add_image_service(caller, tree, out)
               : 0;
}

int project_read_image(const struct caller *caller, const char *directory,
                       struct project_image *out)
{
    AUTO_PROJECT_FILE struct project_file file = {.directory = directory};
    AUTO_BUF struct buf text = {0};
    if (TRY(read_text(NULL, directory, PROJECT_FILE, &text, caller->error))) {
        int r = project_file_parse_image(caller, &text, &file);
        *out = file.image;
        file.image = (struct project_image){0};
        return r;
    }
    for (const char *const *name = devcontainer_files; *name; name++)
        if (TRY(read_text(NULL, directory, *name, &text, caller->error)))
            return devcontainer_parse(caller, directory, *name, &text, out);
    return 0;
}

int project_read_directory(const struct caller *caller, enum project_parts parts,
                           struct project_file *out)
{
    int r = read_files(caller, NULL, parts, out);
    if (r == -EINVAL) {
        struct error problem = *caller->error;
        error_format(caller->error, 0, "%s/%s", out->directory, problem.message);
        error_hint(caller->error, "%s", problem.hint);
    }
    return r;
}

/* `out` has its record. A remote chose the path of a pulled project, so only an origin counts. */
static int load_from(const struct caller *caller, const struct tree *tree, enum project_parts parts,
                     struct project *out)
{
    const char *origin = out->file.directory = out->granting.directory = out->record.origin;
    int r = read_files(caller, tree, parts, &out->file);
    out->file_is_wrong = r == -EINVAL;
    TRY(r);
    TRY(origin ? project_read_directory(caller, parts, &out->granting) : 0);
    return out->granting.exists ? trust_load(caller->daemon->store, origin, &out->trusted) : 0;
}

int project_load(const struct caller *caller, const char *ref, enum project_parts parts,
                 struct project *out)
{
    AUTO_REF struct opened_ref opened = {0};
    TRY(ref_open(caller, ref, &opened));
    TRY(schema_copy(&workspace_record_schema, &opened.record, &out->record));
    return load_from(caller, &opened.tree, parts, out);
}

int project_grants(const struct project *project, const struct project_setting *setting)
{
    AUTO_BUF struct buf text = {0};
    return setting->is_grant
               ? setting_describe(setting, &text) ?: strings_contain(&project->trusted, text.data)
               : 0;
}

/* Only `up` knows which ports of the host a workspace's services are to have. */
static int apply_part(const struct project *project, const char *service,
                      const struct run_options *defaults, struct run_options *out,
                      struct error *error)
{
    AUTO_RUN_OPTIONS struct run_options given = {0};
    ARRAY_EACH (setting, &project->granting.settings)
        if (setting_is_for(setting, service) && !(service && setting_is_port(setting)) &&
            TRY(project_grants(project, setting)))
            TRY(setting_put(setting, &given));
    ARRAY_EACH (setting, &project->file.settings)
        if (setting_is_for(setting, service) && !setting->is_grant)
            TRY(setting_put(setting, &given));
    return options_merge(defaults, &given, NULL, out, error);
}

/* The timeout at the top is for commands that end. */
int project_options(const struct project *project, const char *service, struct run_options *out,
                    struct error *error)
{
    AUTO_RUN_OPTIONS struct run_options common = {0};
    TRY(apply_part(project, NULL, &no_options, service ? &common : out, error));
    free(STEAL(common.timeout));
    return service ? apply_part(project, service, &common, out, error) : 0;
}

static bool passes(const struct setting_filter *filter, const struct project_setting *setting)
{
    return setting->is_grant &&
           (filter ? filter->matters(filter->context, setting) : !setting->service);
}

int project_check_trust(const struct project *project, const struct setting_filter *filter,
                        struct error *error)
{
    AUTO_BUF struct buf list = {0};
    ARRAY_EACH (setting, &project->granting.settings)
        if (passes(filter, setting) && !setting->is_optional &&
            !TRY(project_grants(project, setting)))
            TRY(buf_printf(&list, "%s", list.length ? ", " : "")
                    ?: setting_describe(setting, &list));
    if (!list.length)
        return 0;
    error_format(error, 0, PROJECT_FILE " asks for what you have not trusted: %s", list.data);
    error_hint(error, "to grant that, run snapfs trust in %s", project->record.origin);
    return -EUNTRUSTED;
}

static const struct project_setting *find_twin(const struct project_file *file,
                                               const struct project_setting *setting)
{
    ARRAY_EACH (other, &file->settings)
        if (other->option == setting->option && strcmp(other->value, setting->value) == 0 &&
            setting_is_for(other, setting->service))
            return other;
    return NULL;
}

int project_list_withheld(const struct project *project, const struct setting_filter *filter,
                          struct strings *out)
{
    ARRAY_EACH (setting, &project->file.settings) {
        AUTO_BUF struct buf text = {0};
        if (!passes(filter, setting))
            continue;
        const struct project_setting *twin = find_twin(&project->granting, setting);
        if (twin && TRY(project_grants(project, twin)))
            continue;
        TRY(setting_describe(setting, &text));
        TRY(strings_printf(out, "%s:%zu: %s is left out%s", setting_file(&project->file, setting),
                           setting->line, text.data,
                           twin ? " until you run snapfs trust"
                                : ", since only the file in your own directory can grant it"));
    }
    return 0;
}

/* The view of a volume lacks what is only in mapped pages, but spares every run a flush. */
static int load_present(const struct caller *caller, struct workspace *workspace,
                        struct project *out)
{
    AUTO_TREE struct tree view = {0};
    TRY(workspace_open_volume(workspace));
    volume_view(workspace->volume, &view);
    TRY(schema_copy(&workspace_record_schema, &workspace->record, &out->record));
    return load_from(caller, &view, WITHOUT_PROCFILE, out);
}

static int describe_missing_grants(const struct project *project, struct buf *problem)
{
    struct error error = {0};
    AUTO_STRINGS struct strings withheld = {0};
    int r = project_check_trust(project, NULL, &error);
    if (r == -EUNTRUSTED)
        return buf_printf(problem, "%s; %s", error.message, error.hint);
    TRY(r ?: project_list_withheld(project, NULL, &withheld));
    return withheld.count ? buf_printf(problem, "%s", *withheld.items) : 0;
}

int project_run_defaults(const struct caller *caller, const char *workspace, const char *at,
                         struct run_options *out, struct buf *problem)
{
    struct error error = {0};
    struct caller quiet = *caller;
    quiet.error = &error;
    AUTO_PROJECT struct project project = {0};
    AUTO_RUN_OPTIONS struct run_options of_file = {0};
    AUTO_WORKSPACE struct workspace *opened = NULL;
    int r = at ? project_load(&quiet, at, WITHOUT_PROCFILE, &project) : 0;
    TRY(workspace_open(caller, workspace, &opened));
    r = r ?: at ? 0 : load_present(&quiet, opened, &project);
    r = r ?: project_options(&project, NULL, &of_file, &error);
    if (r == -ENOMEM)
        return r;
    TRY(r == -EINVAL ? buf_printf(problem, PROJECT_FILE " was ignored: %s", error.message)
        : r == 0     ? describe_missing_grants(&project, problem)
                     : 0);
    const struct run_options *config = config_options(opened->record.config);
    return r < 0 || schema_is_empty(&run_options_schema, &of_file)
               ? schema_copy(&run_options_schema, config, out)
               : options_merge(&of_file, config, NULL, out, caller->error);
}

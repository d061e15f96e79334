#include "snapd/project/trust.h"

#include "fs/base/directory.h"
#include "fs/base/hex.h"
#include "snapd/core/hostpath.h"
#include "snapd/project/project.h"
#include "snapd/workspace/workspace.h"

#include <limits.h>
#include <openssl/sha.h>
#include <sys/param.h>
#include <sys/stat.h>

/* A path may be longer than a key. */
static struct catalog_key key_of(const char *directory)
{
    unsigned char digest[SHA256_DIGEST_LENGTH];
    char text[2 * sizeof(digest) + 1];
    SHA256((const unsigned char *)directory, strlen(directory), digest);
    hex_write(digest, sizeof(digest), text);
    return KEY_TRUST(text);
}

int trust_load(struct store *store, const char *directory, struct strings *out)
{
    return ok_if_missing(catalog_get_strings(store, key_of(directory), out));
}

/* Returns 1 if a directory has a project file, or is the top of a repository. */
static int is_top(const char *directory)
{
    for (const char *const *name =
             STRING_LIST(PROJECT_FILE, PROCFILE, ".devcontainer", ".devcontainer.json", ".git");
         *name; name++) {
        AUTO_BUF struct buf path = {0};
        TRY(buf_printf(&path, "%s/%s", directory, *name));
        if (access(path.data, F_OK) == 0)
            return 1;
    }
    return 0;
}

static int add_origin(const struct caller *caller, struct id workspace, struct buf *out)
{
    AUTO_RECORD struct workspace_record record = {0};
    TRY(record_load(caller->daemon->store, workspace, &record));
    return record.origin
               ? buf_printf(out, "%s", record.origin)
               : FAIL(caller->error, -EINVAL, "%s has no directory to trust", record.name);
}

/* A word that is no directory may name a workspace. */
static int find_top(const struct caller *caller, const char *path, struct buf *out)
{
    AUTO_BUF struct buf given = {0};
    struct stat status;
    struct id id;
    TRY(host_path_resolve(caller, path, &given));
    struct error ignored = {0};
    struct caller there = {.daemon = caller->daemon, .directory = given.data, .error = &ignored};
    if (stat(given.data, &status) < 0 || !S_ISDIR(status.st_mode))
        return workspace_find(&there, path, &id) == 0
                   ? add_origin(caller, id, out)
                   : FAIL_HINT(caller->error, -ENOENT, "name the directory that has " PROJECT_FILE,
                               "%s is not a directory", path);
    if (workspace_find_in_origin(&there, ".", &id))
        return add_origin(caller, id, out);
    TRY(buf_printf(out, "%s", given.data));
    while (out->length > 1 && !TRY(is_top(out->data)))
        buf_resize(out, (size_t)(strrchr(out->data, '/') - out->data));
    return out->length ? 0 : buf_printf(out, "%s", given.data);
}

/*
 * Returns 1 if a name on the way to a path, by way of any symlink, is looked up in the directory.
 * That is known by identity, as a symlink such as the home's may give it another name.
 */
static int passes_through(const char *path, const struct stat *top, int *links_left)
{
    AUTO_BUF struct buf way = {0};
    TRY(buf_printf(&way, "%s", path));
    for (const char *slash; (slash = strrchr(way.data, '/'));) {
        AUTO_BUF struct buf next = {0};
        char target[PATH_MAX] = "";
        struct stat status;
        bool is_link = readlink(way.data, target, sizeof(target) - 1) > 0 && (*links_left)-- > 0;
        buf_resize(&way, (size_t)(slash - way.data));
        if (stat(way.data, &status) == 0 && status.st_dev == top->st_dev &&
            status.st_ino == top->st_ino)
            return 1;
        TRY(*target == '/' ? buf_printf(&next, "%s", target)
                           : buf_printf(&next, "%s/%s", way.data, target));
        if (is_link && TRY(passes_through(next.data, top, links_left)))
            return 1;
    }
    return 0;
}

static int is_in_project(const char *path, const char *directory)
{
    struct stat top;
    return stat(directory, &top) < 0 ? last_error()
                                     : passes_through(path, &top, &(int){MAXSYMLINKS * 2});
}

int trust_check_path(const char *directory, const char *path, const char *resolved,
                     struct error *error)
{
    return !path_is_within(resolved, directory) && TRY(is_in_project(path, directory))
               ? FAIL_HINT(error, -EINVAL, "to use that, give it to snapfs init yourself",
                           "%s leads out of the project, to %s", path, resolved)
               : 0;
}

/* The repository could make such a path a symlink to anywhere, before or after it is trusted. */
static int refuse_own_paths(const struct project_file *file, struct error *error)
{
    ARRAY_EACH (setting, &file->settings)
        if (setting->option->syntax == SYNTAX_HOST_PATH &&
            TRY(is_in_project(setting->value, file->directory)))
            return FAIL_HINT(error, -EINVAL, "if it is a symlink, name what it leads to",
                             "%s:%zu: %s %s is in the project, and so cannot be granted",
                             setting_file(file, setting), setting->line, setting->option->flag,
                             setting->value);
    return 0;
}

static int list_grants(const struct project_file *file, const struct strings *trusted,
                       struct strings *out, json_t *rows)
{
    ARRAY_EACH (setting, &file->settings) {
        AUTO_BUF struct buf text = {0};
        TRY(setting_describe(setting, &text));
        if (!setting->is_grant || strings_contain(out, text.data))
            continue;
        TRY(strings_add(out, text.data));
        TRY(json_push(
            rows,
            json_pack("{s:o, s:s?, s:s, s:o, s:s, s:I, s:b}", "grant", json_bytes(text.data),
                      "service", setting->service, "option", setting->option->field.name, "value",
                      json_bytes(setting->value), "file", setting_file(file, setting), "line",
                      (json_int_t)setting->line, "new", !strings_contain(trusted, text.data))));
    }
    return 0;
}

static int list_image(const struct project_image *image, const struct strings *trusted,
                      struct strings *out, json_t *rows)
{
    AUTO_BUF struct buf text = {0};
    TRY(project_image_describe(image, &text) ?: strings_add(out, text.data));
    return json_push(rows, json_pack("{s:o, s:n, s:s, s:o, s:s, s:I, s:b}", "grant",
                                     json_bytes(text.data), "service", "option",
                                     image->image ? "image" : "dockerfile", "value",
                                     json_bytes(image->image ?: image->dockerfile), "file",
                                     image->file, "line", (json_int_t)(image->line ?: 1), "new",
                                     !strings_contain(trusted, text.data)));
}

static int save(struct store *store, const char *directory, const struct strings *grants)
{
    AUTO_BUF struct buf batch = {0};
    TRY(grants->count ? catalog_put_strings(&batch, key_of(directory), grants)
                      : catalog_delete(&batch, key_of(directory)));
    return store_apply(store, &batch) ?: store_sync(store);
}

int trust_directory(const struct caller *caller, const struct trust_request *request, json_t **out)
{
    struct store *store = caller->daemon->store;
    AUTO_BUF struct buf top = {0};
    AUTO_STRINGS struct strings trusted = {0}, grants = {0};
    AUTO_JSON json_t *rows = json_array(), *dropped = json_array();
    TRY(find_top(caller, request->path, &top) ?: trust_load(store, top.data, &trusted));
    AUTO_PROJECT_FILE struct project_file file = {.directory = top.data};
    TRY(request->revoke ? 0 : project_read_directory(caller, WITH_PROCFILE, &file));
    AUTO_PROJECT_IMAGE struct project_image image = {0};
    int r = request->revoke ? 0 : project_read_image(caller, top.data, &image);
    TRY(r == -EINVAL && file.exists && !image.file ? 0 : r); /* a Procfile needs no image */
    if (!request->revoke && !file.exists && !image.file)
        return FAIL(caller->error, -ENOENT, "%s has no " PROJECT_FILE " and no " PROCFILE,
                    top.data);
    TRY(refuse_own_paths(&file, caller->error));
    TRY(list_grants(&file, &trusted, &grants, rows));
    TRY(image.file ? list_image(&image, &trusted, &grants, rows) : 0);
    ARRAY_EACH (grant, &trusted)
        TRY(strings_contain(&grants, *grant) ? 0 : json_push(dropped, json_bytes(*grant)));
    TRY(request->dry_run ? 0 : save(store, top.data, &grants));
    *out = json_pack("{s:o, s:O, s:O}", "directory", json_bytes(top.data), "grants", rows,
                     "dropped", dropped);
    return 0;
}

#include "fs/image/setup.h"

#include "fs/base/directory.h"
#include "fs/image/rooted.h"
#include "fs/image/user.h"
#include "fs/tree/file.h"
#include "fs/tree/image_ids.h"

#define SPARE_PROJECT "/workspace"

/* "snapfs" is the name that a sandbox has for itself. */
#define HOSTS "127.0.0.1 localhost snapfs\n::1 localhost\n"

/* apt downloads as a user of its own, and a run may have only one. */
#define APT_SETTINGS "APT::Sandbox::User \"root\";\n"

/* Replaces an existing entry, unless it is of the same type. */
static int ensure_entry(struct tree *tree, struct place place, mode_t mode, struct inode *out)
{
    int r = entry_lookup(tree, place.directory, place.name, out);
    if (r == 0 && (out->mode & S_IFMT) == (mode & S_IFMT))
        return 0;
    TRY(r == -ENOENT ? 0 : r ?: path_remove_all(tree, place));
    struct new_file file = own_file(tree, mode);
    return name_create(tree, place, &file, out);
}

static int append_lines(struct tree *tree, struct place place, const char *lines)
{
    struct inode file;
    char last = '\n';
    TRY(ensure_entry(tree, place, S_IFREG | 0644, &file));
    TRY(file.size && *lines ? file_read(tree, file.id, file.size - 1, &last, 1) : 0);
    TRY(file_write(tree, file.id, file.size, "\n", last != '\n'));
    return file_write(tree, file.id, file.size + (last != '\n'), lines, strlen(lines));
}

/* What an image has in /proc and /dev would never be seen. */
static int make_empty_directory(struct tree *tree, const char *name)
{
    struct place place = {area_root(AREA_ROOT), name};
    return ok_if_missing(path_remove_all(tree, place))
               ?: ensure_entry(tree, place, S_IFDIR | 0755, &(struct inode){0});
}

static int add_system_files(struct tree *tree)
{
    file_id top = area_root(AREA_ROOT);
    struct inode directory;
    TRY(make_empty_directory(tree, "proc") ?: make_empty_directory(tree, "dev"));
    TRY(make_empty_directory(tree, "sys"));
    TRY(ensure_entry(tree, (struct place){top, "tmp"}, S_IFDIR | 01777, &directory));
    if (rooted_lookup(tree, "etc", &directory) < 0 || !S_ISDIR(directory.mode))
        TRY(ensure_entry(tree, (struct place){top, "etc"}, S_IFDIR | 0755, &directory));
    TRY(append_lines(tree, (struct place){directory.id, "hosts"}, HOSTS));
    TRY(append_lines(tree, (struct place){directory.id, "resolv.conf"}, ""));
    if (rooted_lookup(tree, "etc/apt/apt.conf.d", &directory) < 0 || !S_ISDIR(directory.mode))
        return 0;
    return append_lines(tree, (struct place){directory.id, "00snapfs"}, APT_SETTINGS);
}

/* Replaces `out` with a path that is absolute and free of symlinks. */
static int resolve(const struct tree *tree, const char *path, struct buf *out)
{
    AUTO_BUF struct buf real = {0};
    TRY(rooted_resolve(tree, NULL, path, FOLLOW_LAST, &real));
    buf_resize(out, 0);
    return buf_printf(out, "/%s", real.data);
}

/* One that the image lacks is its USER's. */
static int make_directory(struct tree *tree, const char *path, struct inode *out)
{
    struct tree_path where = {AREA_ROOT, path + 1};
    bool is_new = path_lookup(tree, where, out) == -ENOENT;
    TRY(path_make_directories(tree, where, out));
    if (!is_new)
        return 0;
    out->uid = tree->pool->uid;
    out->gid = tree->pool->gid;
    return inode_put(tree, out);
}

/* Layers need not list the top directory, whose owner says that the image keeps its owners. */
static int give_top_to_root(struct tree *tree)
{
    struct inode top;
    if (image_keeps_owners(tree))
        return 0;
    TRY(inode_get(tree, area_root(AREA_ROOT), &top));
    top.uid = top.gid = image_id(0);
    return inode_put(tree, &top);
}

/* An area is put here only when the user asks for that. */
static bool belongs_to_system(const char *path)
{
    static const char *const wholly[] = {"/bin", "/sbin",    "/lib",      "/lib64",   "/etc",
                                         "/sys", "/usr/bin", "/usr/sbin", "/usr/lib", "/usr/lib64"};
    static const char *const itself[] = {"/usr", "/usr/local", "/var", "/opt",
                                         "/run", "/home",      "/tmp"};
    for (size_t i = 0; i < COUNT_OF(wholly); i++)
        if (path_is_within(path, wholly[i]))
            return true;
    for (size_t i = 0; i < COUNT_OF(itself); i++)
        if (strcmp(path, itself[i]) == 0)
            return true;
    return !image_can_mount_at(path);
}

static int choose_home(struct tree *tree, struct image_config *config, struct error *error)
{
    AUTO_IMAGE_USER struct image_user image_user = {0};
    TRY(image_user_find(tree, buf_text(&config->user), &image_user, error));
    const char *home = image_user.home.data;
    ARRAY_EACH (variable, &config->env)
        if (starts_with(*variable, "HOME="))
            home = *variable + strlen("HOME=");
    if (resolve(tree, home, &config->home) < 0 || belongs_to_system(config->home.data) ||
        make_directory(tree, config->home.data, &(struct inode){0}) < 0)
        buf_resize(&config->home, 0);
    return 0;
}

/* Docker makes a missing WORKDIR too. A WORKDIR of "/" is dropped. */
static int settle_workdir(struct tree *tree, struct image_config *config, struct error *error)
{
    AUTO_BUF struct buf real = {0};
    const char *workdir = buf_text(&config->workdir);
    int r = resolve(tree, workdir, &real) ?: make_directory(tree, real.data, &(struct inode){0});
    if (r < 0)
        return FAIL_ERRNO(error, r, "the image's WORKDIR, %.500s, cannot be used", workdir);
    buf_resize(&config->workdir, 0);
    return real.length > 1 ? buf_printf(&config->workdir, "%s", real.data) : 0;
}

static int choose_project(const struct tree *tree, const char *asked, struct image_config *config,
                          struct error *error)
{
    const char *workdir = buf_text(&config->workdir);
    bool in_workdir = !belongs_to_system(workdir) && strcmp(workdir, buf_text(&config->home)) != 0;
    const char *path = asked ?: in_workdir ? workdir : SPARE_PROJECT;
    int r = resolve(tree, path, &config->project);
    if (r < 0)
        return FAIL_ERRNO(error, r, "the project cannot be at %.500s in the image", path);
    return image_can_mount_at(config->project.data)
               ? 0
               : FAIL_HINT(error, -EINVAL, "name another directory with --project",
                           "the project cannot be at %s in the image", config->project.data);
}

/* The project's files leave the root area, where a mount point remains. */
static int split_project_off(struct tree *tree, const struct image_setup_options *setup,
                             const char *path, struct error *error)
{
    struct tree_path where = {AREA_ROOT, path + 1};
    struct inode directory;
    if (setup->project && !setup->from_host && path_lookup(tree, where, &directory) == -ENOENT)
        return FAIL_HINT(error, -ENOENT, "to put a directory of yours there, give it as DIR",
                         "the image has no directory %s", setup->project);
    int r = make_directory(tree, path, &directory);
    if (r < 0) {
        error_format(error, r, "the project cannot be at %s in the image", path);
        error_hint(error, "name another directory with --project");
        return r;
    }
    TRY(setup->from_host ? inode_make_root(tree, AREA_PROJECT, 0755)
                         : image_copy_to_area(tree, directory.id, AREA_PROJECT));
    AUTO_STRINGS struct strings names = {0};
    TRY(entry_names(tree, directory.id, &names));
    ARRAY_EACH (name, &names)
        TRY(path_remove_all(tree, (struct place){directory.id, *name}));
    return 0;
}

int image_setup(struct tree *tree, const struct image_setup_options *setup,
                struct image_config *config, struct error *error)
{
    TRY(give_top_to_root(tree) ?: add_system_files(tree));
    TRY(choose_home(tree, config, error));
    TRY(settle_workdir(tree, config, error));
    TRY(image_command_store(tree, config, error));
    TRY(choose_project(tree, setup->project, config, error));
    TRY(split_project_off(tree, setup, config->project.data, error));
    if (setup->from_host) /* runs start in the user's project, as they do without an image */
        buf_resize(&config->workdir, 0);
    return image_config_store(tree, config, error) ?: image_seed_areas(tree);
}

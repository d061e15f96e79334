/*
 * A directory on PATH is rarely enough: its programs need the rest of their package, or of their
 * version manager. But the directories above those hold credentials, the user's other projects and
 * the store. So only three things are shown: the directory itself; an installation prefix, known by
 * its lib directory; and the parts of a version manager that managers.c lists.
 *
 * `apply` can write any symlink in the origin, so none of those is followed (trace.h).
 */
#include "fs/base/absolute_path.h"
#include "fs/base/directory.h"
#include "fs/base/glob.h"
#include "snapd/sandbox/environment.h"
#include "snapd/toolchains/internal.h"
#include "snapd/toolchains/trace.h"

#include <limits.h>

enum {
    MAX_LINKS = 16
};

static bool has(const char *directory, const char *name)
{
    AUTO_BUF struct buf path = {0};
    return buf_printf(&path, "%s/%s", directory, name) == 0 && access(path.data, F_OK) == 0;
}

void finder_release(struct finder *finder)
{
    strings_free(&finder->roots);
    strings_free(&finder->targets);
}

int search_list(const char *path, struct strings *names)
{
    AUTO(closedirp) DIR *directory = opendir(path);
    for (struct dirent *entry; directory && (entry = readdir(directory));)
        if (strcmp(entry->d_name, ".") != 0 && strcmp(entry->d_name, "..") != 0)
            TRY(strings_add(names, entry->d_name));
    return 0;
}

static bool is_forbidden(const struct finder *finder, const char *path)
{
    static const char *const never[] = {"/proc", "/dev", "/sys", "/etc"};
    for (size_t i = 0; i < COUNT_OF(never); i++)
        if (path_is_within(path, never[i]))
            return true;
    for (char *const *top = finder->search->forbidden; *top; top++)
        if (path_is_within(path, *top))
            return true;
    return false;
}

static bool is_in_origin(const struct finder *finder, const char *path)
{
    return finder->search->origin && path_is_within(path, finder->search->origin);
}

static bool is_too_broad(const struct finder *finder, const char *path)
{
    static const char *const machine[] = {"/tmp",  "/run", "/var/tmp", "/var/lib",
                                          "/home", "/opt", "/srv",     "/mnt"};
    static const char *const personal[] = {"",        "/.local/share", "/.local/state", "/.config",
                                           "/.cache", "/.cargo",       "/.ssh",         "/.gnupg"};
    const char *home = finder->search->home, *origin = finder->search->origin;
    for (size_t i = 0; i < COUNT_OF(machine); i++)
        if (path_is_within(machine[i], path))
            return true;
    for (size_t i = 0; i < COUNT_OF(personal); i++) {
        AUTO_BUF struct buf place = {0};
        if (buf_printf(&place, "%s%s", home, personal[i]) < 0 || path_is_within(place.data, path))
            return true;
    }
    return origin && path_is_within(origin, path);
}

static bool may_show(const struct finder *finder, const char *path)
{
    return !is_forbidden(finder, path) && !is_in_origin(finder, path) &&
           !is_too_broad(finder, path);
}

/* Returns 1 if both the path and its resolved target are harmless. */
static int resolve(const struct finder *finder, const char *path, struct buf *real)
{
    return may_show(finder, path) && access(path, F_OK) == 0 &&
           TRY(trace_path(path, finder->search->origin, real)) == TRACED_ON_HOST &&
           may_show(finder, real->data);
}

/* A carried link leads to something that is shown. */
static bool is_linked(const struct finder *finder, const char *path)
{
    if (finder->out)
        ARRAY_EACH (file, &finder->out->carried.files)
            if (file->is_link && path_is_within(path, file->path))
                return true;
    return false;
}

static int add_both(const struct finder *finder, const char *path, const char *real)
{
    path = is_linked(finder, path) ? real : path;
    return host_mounts_add_resolved(finder->host_mounts, path, real, finder->kind) ?: 1;
}

int search_show(const struct finder *finder, const char *path)
{
    AUTO_BUF struct buf real = {0};
    if (host_mounts_contain(finder->host_mounts, path))
        return 1;
    return TRY(resolve(finder, path, &real)) ? add_both(finder, path, real.data) : 0;
}

int search_show_aside(const struct finder *finder, const char *path)
{
    AUTO_BUF struct buf real = {0};
    return !host_mounts_contain(finder->host_mounts, path) && TRY(resolve(finder, path, &real))
               ? host_mounts_add_aside(finder->host_mounts, path, real.data) ?: 1
               : 0;
}

bool search_is_writable(const struct finder *finder, const char *path)
{
    return is_in_origin(finder, path) || (carried_can_hold(&finder->out->carried, path) &&
                                          (!host_mounts_contain(finder->host_mounts, path) ||
                                           *host_mounts_prefix(finder->host_mounts, path)));
}

int search_path(const struct finder *finder, const char *program, struct buf *out)
{
    AUTO_FREE char *path = strdup(environment_get(finder->search->env, "PATH") ?: "");
    for (char *rest = path, *directory; (directory = strsep(&rest, ":"));)
        if (*directory == '/' && !strstr(directory, "/sbin") && !is_in_origin(finder, directory) &&
            !is_forbidden(finder, directory) && has(directory, program))
            return buf_printf(out, "%s", directory) ?: 1;
    return path ? 0 : -ENOMEM;
}

/* A link from one part to another stays a link, as uv tells a minor version's by that. */
static int carry_link(const struct finder *finder, const char *path)
{
    char target[PATH_MAX] = {0};
    return finder->out && readlink(path, target, sizeof(target) - 1) > 0
               ? carried_add(&finder->out->carried, path, target, true)
               : 0;
}

/* Returns 1 if a run has a copy of the part. */
static int copy_part(const struct finder *finder, const char *path)
{
    AUTO_BUF struct buf text = {0};
    return finder->out && carried_can_hold(&finder->out->carried, path) &&
                   TRY(settings_read(finder, path, SYNTAX_VERSIONS, &text))
               ? carried_add(&finder->out->carried, path, buf_text(&text), false) ?: 1
               : 0;
}

/* `root` is a manager's, as named and as resolved. The other path is relative to it. */
static int show_entries(const struct finder *finder, const struct manager *manager,
                        const char *const root[2], const char *directory);

static int show_part(const struct finder *finder, const struct manager *manager,
                     const char *const root[2], const char *part, unsigned char type)
{
    AUTO_BUF struct buf path = {0}, real = {0};
    TRY(absolute_path(root[0], part, &path));
    if (type == DT_DIR || type == DT_REG)
        TRY(absolute_path(root[1], part, &real));
    else if (!TRY(resolve(finder, path.data, &real)))
        return 0;
    bool strays = !path_is_within(real.data, root[1]) || strcmp(real.data, root[1]) == 0;
    if (!may_show(finder, real.data) || (strays && manager->is_closed))
        return 0;
    if (type == DT_DIR && manager->entered && pattern_matches(manager->entered, part))
        return show_entries(finder, manager, root, part);
    if (manager->copied && strcmp(manager->copied, part) == 0 && TRY(copy_part(finder, path.data)))
        return 0;
    TRY(type == DT_LNK && manager->is_closed ? carry_link(finder, path.data) : 0);
    return add_both(finder, path.data, real.data);
}

static int show_entries(const struct finder *finder, const struct manager *manager,
                        const char *const root[2], const char *directory)
{
    AUTO_BUF struct buf path = {0};
    TRY(absolute_path(root[0], directory, &path));
    if (finder->out && manager->is_closed)
        TRY(strings_add(&finder->out->carried.scopes, path.data));
    AUTO(closedirp) DIR *listing = opendir(path.data);
    for (struct dirent *entry; listing && (entry = readdir(listing));) {
        AUTO_BUF struct buf part = {0};
        if (pattern_matches("@(.|..)", entry->d_name) ||
            (!*directory && !pattern_matches(manager->parts, entry->d_name)))
            continue;
        TRY(buf_printf(&part, "%s%s%s", directory, *directory ? "/" : "", entry->d_name));
        TRY(show_part(finder, manager, root, part.data, entry->d_type));
    }
    return 0;
}

static int show_parts(const struct finder *finder, const struct manager *manager, const char *root)
{
    AUTO_BUF struct buf real = {0}, covered = {0};
    if (!TRY(resolve(finder, root, &real)))
        return 0;
    if (!manager->parts)
        return add_both(finder, root, real.data);
    TRY(show_entries(finder, manager, (const char *[]){root, real.data}, ""));
    TRY(manager->covered ? absolute_path(root, manager->covered, &covered) : 0);
    if (covered.length && host_mounts_contain(finder->host_mounts, covered.data) &&
        has(covered.data, "."))
        TRY(host_mounts_cover(finder->host_mounts, covered.data, true));
    return 1;
}

/* A run has no XDG variables, so a root that is not in its usual place is named to it. */
static int tell_run(const struct finder *finder, const struct manager *manager)
{
    const struct toolchain_search *search = finder->search;
    AUTO_BUF struct buf root = {0}, usual = {0};
    TRY(manager->sets ? strings_add_array(&finder->out->variables, manager->sets) : 0);
    if (!manager->root)
        return 0;
    TRY(place_record(manager->root, search->env, &finder->out->recorded));
    TRY(place_find(manager->root, search->env, search->home, &root));
    TRY(place_default(manager->root, search->home, &usual));
    return buf_equal(&root, &usual)
               ? 0
               : strings_printf(&finder->out->variables, "%.*s=%s",
                                (int)strcspn(manager->root + 1, ":"), manager->root + 1, root.data);
}

/* Returns 1 if its parts are shown. */
static int use_manager(struct finder *finder, const struct manager *manager, const char *root)
{
    if (strings_contain(&finder->roots, root))
        return 1;
    if (!TRY(show_parts(finder, manager, root)))
        return 0;
    if (finder->out && !finder->in_use[manager - managers])
        TRY(tell_run(finder, manager));
    finder->in_use[manager - managers] = true;
    return strings_add(&finder->roots, root) ?: 1;
}

/* Shows the manager whose root holds a path, if there is one. */
static int show_manager_around(struct finder *finder, const char *path, const struct manager **out)
{
    for (const struct manager *manager = managers; manager < managers + MANAGERS; manager++) {
        AUTO_BUF struct buf root = {0};
        if (!manager->root)
            continue;
        TRY(place_find(manager->root, finder->search->env, finder->search->home, &root));
        if (path_is_within(path, root.data) && TRY(use_manager(finder, manager, root.data))) {
            *out = manager;
            return 1;
        }
    }
    return 0;
}

static bool has_signs(const struct strings *names, const struct manager *manager)
{
    const char *const *sign = manager->signs;
    while (sign && *sign && strings_contain(names, *sign))
        sign++;
    return sign && !*sign;
}

/* A source tree has a lib directory too, and with it the user's keys. */
static bool is_prefix(const struct strings *names)
{
    return (strings_contain(names, "lib") || strings_contain(names, "lib64") ||
            strings_contain(names, "libexec")) &&
           !strings_contain(names, ".git") && !strings_contain(names, ".env");
}

/* A prefix for `npm install -g` holds packages alone, and no Node. */
static int holds_only_packages(const char *top)
{
    AUTO_STRINGS struct strings names = {0};
    AUTO_BUF struct buf lib = {0};
    TRY(absolute_path(top, "lib", &lib));
    TRY(search_list(lib.data, &names));
    return names.count == strings_contain(&names, "node_modules") && !has(top, "libexec") &&
           !has(top, "lib64") && !has(top, "bin/node");
}

/* Shows what `top` has installed, and returns 1, if it is a prefix or a version manager's root. */
static int show_installation(struct finder *finder, const char *top, const struct manager **out)
{
    AUTO_STRINGS struct strings names = {0};
    if (!may_show(finder, top))
        return 0;
    TRY(search_list(top, &names));
    for (const struct manager *manager = managers; manager < managers + MANAGERS; manager++)
        if (has_signs(&names, manager))
            return use_manager(finder, *out = manager, top);
    return is_prefix(&names) && !TRY(holds_only_packages(top)) ? search_show(finder, top) : 0;
}

/* Returns 1 if it found more to show than the program itself. */
static int show_package(struct finder *finder, const char *program)
{
    AUTO_BUF struct buf top = {0};
    const struct manager *manager;
    if (TRY(show_manager_around(finder, program, &manager)) &&
        (host_mounts_contain(finder->host_mounts, program) || is_linked(finder, program)))
        return 1;
    const char *modules = strstr(program, "/node_modules/"), *keg = strstr(program, "/Cellar/");
    if (modules) {
        TRY(buf_add(&top, program, (size_t)(modules - program) + strlen("/node_modules")));
        return search_show(finder, top.data);
    }
    TRY(keg ? buf_add(&top, program, (size_t)(keg - program))
            : absolute_path(program, "../..", &top));
    return show_installation(finder, top.data, &manager);
}

/* Returns 1 with the path that a symlink names, or 0 if it is none or a run can have made it. */
static int read_link(const struct finder *finder, const char *link, bool is_checked,
                     struct buf *out)
{
    char target[PATH_MAX] = {0};
    AUTO_BUF struct buf directory = {0}, real = {0};
    if (readlink(link, target, sizeof(target) - 1) < 0)
        return 0;
    TRY(absolute_path(link, "..", &directory));
    if (!is_checked &&
        TRY(trace_path(directory.data, finder->search->origin, &real)) != TRACED_ON_HOST)
        return 0;
    return absolute_path(directory.data, target, out) ?: 1;
}

/* Shows a program, and each symlink on the way to it. */
static int follow(struct finder *finder, const char *path, bool packages_only, int hops)
{
    AUTO_BUF struct buf next = {0};
    struct stat status;
    if (is_forbidden(finder, path) || is_in_origin(finder, path) || hops == MAX_LINKS)
        return 0;
    if (!host_mounts_contain(finder->host_mounts, path)) {
        if (stat(path, &status) < 0 || !S_ISREG(status.st_mode) || !(status.st_mode & S_IXUSR))
            return 0;
        TRY(show_package(finder, path) ?: packages_only ? 0 : search_show(finder, path));
    }
    return TRY(read_link(finder, path, false, &next))
               ? follow(finder, next.data, packages_only, hops + 1)
               : 0;
}

int search_note_target(struct finder *finder, const char *link, const char *target)
{
    AUTO_BUF struct buf directory = {0}, path = {0};
    TRY(absolute_path(link, "..", &directory) ?: absolute_path(directory.data, target, &path));
    return strings_add_once(&finder->targets, path.data);
}

static int note_targets(struct finder *finder, const char *path)
{
    AUTO(closedirp) DIR *directory = opendir(path);
    for (struct dirent *entry; directory && (entry = readdir(directory));) {
        AUTO_BUF struct buf link = {0}, target = {0};
        if (entry->d_type != DT_LNK && entry->d_type != DT_UNKNOWN)
            continue;
        TRY(absolute_path(path, entry->d_name, &link));
        if (TRY(read_link(finder, link.data, true, &target)))
            TRY(search_note_target(finder, link.data, target.data));
    }
    return 0;
}

/* The distribution's own directories are large, and link to nothing outside the system. */
static bool is_distributions(const char *path)
{
    return pattern_matches("@(/usr/+([!/])|/bin|/sbin)", path);
}

/* Returns 1 if the directory is in an installation, all of which is then shown. */
static int show_surroundings(struct finder *finder, const char *path, const struct manager **out)
{
    AUTO_BUF struct buf above = {0};
    const char *keg = strstr(path, "/Cellar/");
    TRY(keg ? buf_add(&above, path, (size_t)(keg - path)) : absolute_path(path, "..", &above));
    return show_manager_around(finder, path, out)
               ?: pattern_matches("@(*bin*|shims)", basename(path))
                  ? show_installation(finder, above.data, out)
                  : 0;
}

static int add_directory(struct finder *finder, const char *path)
{
    AUTO_BUF struct buf real = {0};
    const struct manager *manager = NULL;
    if (is_distributions(path) || !TRY(resolve(finder, path, &real)))
        return 0;
    bool in_system = pattern_matches("/usr/local/+([!/])", real.data);
    bool is_installed = in_system || TRY(show_surroundings(finder, path, &manager));
    if (!in_system && strcmp(real.data, path) != 0)
        is_installed |= TRY(show_surroundings(finder, real.data, &manager));
    if (manager && manager->is_closed)
        return strings_contain(&finder->roots, path) ? 0 : add_both(finder, path, real.data);
    if (!is_installed && strcmp(basename(path), "bin") == 0 &&
        path_is_within(path, finder->out->carried.home) &&
        !host_mounts_contain(finder->host_mounts, path))
        return host_mounts_add_aside(finder->host_mounts, path, real.data)
                   ?: installs_link_bin(finder, path);
    TRY(add_both(finder, path, real.data));
    return note_targets(finder, path);
}

static int add_directories(struct finder *finder)
{
    static const char *const selectors[] = {"VIRTUAL_ENV", "CONDA_PREFIX", "JAVA_HOME", "GOROOT"};
    char *const *env = finder->search->env;
    AUTO_BUF struct buf directories = {0};
    AUTO_STRINGS struct strings seen = {0};
    TRY(buf_printf(&directories, "%s", environment_get(env, "PATH") ?: ""));
    for (size_t i = 0; i < COUNT_OF(selectors); i++)
        if (environment_get(env, selectors[i]))
            TRY(buf_printf(&directories, ":%s/bin", environment_get(env, selectors[i])));
    for (char *rest = directories.data, *directory; (directory = strsep(&rest, ":"));) {
        AUTO_BUF struct buf path = {0};
        TRY(absolute_path("/", directory, &path));
        if (*directory == '/' && !strings_contain(&seen, path.data))
            TRY(add_directory(finder, path.data) ?: strings_add(&seen, path.data));
    }
    return 0;
}

static int show_if_on_path(struct finder *finder, const struct manager *manager)
{
    AUTO_BUF struct buf root = {0}, directory = {0};
    TRY(place_find(manager->root, finder->search->env, finder->search->home, &root));
    return !is_forbidden(finder, root.data) && has(root.data, ".") &&
                   TRY(search_path(finder, manager->program, &directory))
               ? use_manager(finder, manager, root.data)
               : 0;
}

static int show_python(struct finder *finder, const char *path)
{
    AUTO_FREE char *real = is_forbidden(finder, path) ? NULL : realpath(path, NULL);
    return real && pattern_matches("@(python|pypy)*", basename(real))
               ? follow(finder, path, true, 0)
               : 0;
}

/* Links are followed last, as they may lead into a directory that is to be the workspace's own. */
int search_show_all(struct finder *finder, const struct strings *pythons)
{
    TRY(add_directories(finder));
    ARRAY_EACH (target, &finder->targets)
        TRY(follow(finder, *target, false, 0));
    ARRAY_EACH (python, pythons)
        TRY(show_python(finder, *python));
    for (size_t i = 0; i < MANAGERS; i++)
        if (managers[i].program && !finder->in_use[i])
            TRY(show_if_on_path(finder, &managers[i]));
    return 0;
}

int toolchains_show_for_git(struct host_mounts *host_mounts, const struct toolchain_search *search,
                            const char *path)
{
    AUTO_FINDER struct finder finder = {
        .search = search, .host_mounts = host_mounts, .kind = HOST_MOUNT_GIT};
    AUTO_BUF struct buf target = {0};
    AUTO_FREE char *real = realpath(path, NULL);
    if (!real)
        return 0;
    if (pattern_matches("*/bin/+([!/])", path) && !host_mounts_contain(host_mounts, path))
        TRY(show_package(&finder, path));
    if (TRY(read_link(&finder, path, true, &target)))
        TRY(follow(&finder, target.data, false, 0));
    TRY(search_show(&finder, real));
    return search_show(&finder, path);
}

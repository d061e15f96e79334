/*
 * A directory on PATH is rarely enough: its programs need the rest of their package, or of their
 * version manager. But the directories above those hold credentials, the user's other projects and
 * the store. So only three things are shown: the directory itself; an installation prefix, known by
 * its lib directory; and the folders of a version manager that hold what it has installed.
 */
#include "fs/base/directory.h"
#include "snapd/sandbox/environment.h"
#include "snapd/sandbox/host_mounts.h"

#include <limits.h>
#include <string.h>
#include <sys/stat.h>

enum {
    MAX_LINKS = 16
};

struct finder {
    struct host_mounts *host_mounts;
    const struct toolchain_search *search;
    enum host_mount_kind kind;
};

static bool has(const char *directory, const char *name)
{
    AUTO_BUF struct buf path = {0};
    return buf_printf(&path, "%s/%s", directory, name) == 0 && access(path.data, F_OK) == 0;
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

/* Both the path and its resolved target must be harmless. Returns 1 if it is now visible. */
static int show(const struct finder *finder, const char *path)
{
    if (host_mounts_contain(finder->host_mounts, path))
        return 1;
    AUTO_FREE char *real = may_show(finder, path) ? realpath(path, NULL) : NULL;
    if (!real || !may_show(finder, real))
        return 0;
    TRY(host_mounts_add(finder->host_mounts, path, finder->kind));
    return host_mounts_add(finder->host_mounts, real, finder->kind) ?: 1;
}

static int show_parts(const struct finder *finder, const char *top, const char *const *names)
{
    for (; *names; names++) {
        AUTO_BUF struct buf path = {0};
        TRY(normalize_path(top, *names, &path));
        TRY(show(finder, path.data));
    }
    return 1;
}

/* After each `pip install`, pyenv would rewrite its shims, and fail the command when it cannot. */
static int disable_rehash(const struct finder *finder, const char *top)
{
    AUTO_BUF struct buf hooks = {0};
    TRY(normalize_path(top, "pyenv.d/exec/pip-rehash", &hooks));
    return has(hooks.data, ".") && host_mounts_contain(finder->host_mounts, hooks.data)
               ? host_mounts_cover(finder->host_mounts, hooks.data, true)
               : 0;
}

/* A source tree has a lib directory too, and with it the user's keys. */
static bool is_prefix(const char *path)
{
    return (has(path, "lib") || has(path, "lib64") || has(path, "libexec")) && !has(path, ".git") &&
           !has(path, ".env");
}

/* Shows what `top` has installed, and returns 1, if it is a prefix or a version manager's home. */
static int show_installation(const struct finder *finder, const char *top)
{
    static const char *const managed[] = {"bin",      "shims",   "libexec", "versions", "version",
                                          "installs", "plugins", "pyenv.d", "rbenv.d",  NULL};
    if (!may_show(finder, top))
        return 0;
    if (has(top, "shims") && (has(top, "versions") || has(top, "installs")))
        return show_parts(finder, top, managed) < 0 ? -ENOMEM : disable_rehash(finder, top) ?: 1;
    return is_prefix(top) ? show(finder, top) : 0;
}

/* Returns 1 if it found more to show than the program itself. */
static int show_package(const struct finder *finder, const char *program)
{
    AUTO_BUF struct buf top = {0};
    const char *modules = strstr(program, "/node_modules/");
    if (modules) {
        TRY(buf_add(&top, program, (size_t)(modules - program) + strlen("/node_modules")));
        return show(finder, top.data);
    }
    TRY(normalize_path(program, "../..", &top));
    return show_installation(finder, top.data);
}

/* Follows a chain of symlinks, as each of them has to be visible. */
static int follow(const struct finder *finder, const char *link, bool packages_only)
{
    AUTO_BUF struct buf path = {0};
    TRY(buf_printf(&path, "%s", link));
    for (int hops = 0; hops < MAX_LINKS; hops++) {
        char target[PATH_MAX] = {0};
        AUTO_BUF struct buf directory = {0};
        if (readlink(path.data, target, sizeof(target) - 1) < 0)
            break;
        TRY(normalize_path(path.data, "..", &directory));
        buf_resize(&path, 0);
        TRY(normalize_path(directory.data, target, &path));
        struct stat status;
        if (is_forbidden(finder, path.data) || stat(path.data, &status) < 0 ||
            !S_ISREG(status.st_mode) || !(status.st_mode & S_IXUSR))
            break;
        int shown = host_mounts_contain(finder->host_mounts, path.data)
                        ? 1
                        : show_package(finder, path.data);
        TRY(shown ?: packages_only ? 0 : show(finder, path.data));
    }
    return 0;
}

static int follow_all(const struct finder *finder, const char *path)
{
    AUTO(closedirp) DIR *directory = opendir(path);
    for (struct dirent *entry; directory && (entry = readdir(directory));) {
        AUTO_BUF struct buf link = {0};
        if (entry->d_type == DT_LNK || entry->d_type == DT_UNKNOWN)
            TRY(normalize_path(path, entry->d_name, &link) ?: follow(finder, link.data, false));
    }
    return 0;
}

/* A run's work may have been applied to the origin, so its links are followed only to a Python. */
static int show_base_of_venv(const struct finder *finder, const char *top, const char *bin)
{
    AUTO_BUF struct buf directory = {0}, link = {0};
    TRY(normalize_path(top, bin, &directory) ?: normalize_path(directory.data, "python", &link));
    AUTO_FREE char *real = realpath(link.data, NULL);
    return real && starts_with(strrchr(real, '/'), "/python") ? follow(finder, link.data, true) : 0;
}

static int show_rustup(const struct finder *finder)
{
    AUTO_BUF struct buf top = {0};
    TRY(normalize_path(finder->search->home,
                       environment_get(finder->search->env, "RUSTUP_HOME") ?: ".rustup", &top));
    return show_parts(finder, top.data, (const char *const[]){"toolchains", "settings.toml", NULL});
}

/*
 * pnpm's installer puts pnpm's home on PATH, and every install writes to the store that lies there.
 * So its parts are shown one by one, less the store and any link that leads elsewhere.
 */
static int show_pnpm(const struct finder *finder, const char *top)
{
    AUTO_FREE char *real_top = realpath(top, NULL);
    AUTO(closedirp) DIR *directory = real_top && may_show(finder, real_top) ? opendir(top) : NULL;
    for (struct dirent *entry; directory && (entry = readdir(directory));) {
        AUTO_BUF struct buf path = {0};
        TRY(normalize_path(top, entry->d_name, &path));
        AUTO_FREE char *real = realpath(path.data, NULL);
        if (real && path_is_within(real, real_top) && strcmp(real, real_top) != 0 &&
            strcmp(entry->d_name, "store") != 0)
            TRY(show(finder, path.data));
    }
    return 0;
}

static int add_directory(const struct finder *finder, const char *given)
{
    AUTO_BUF struct buf path = {0}, above = {0};
    TRY(normalize_path("/", given, &path) ?: normalize_path(path.data, "..", &above));
    if (is_forbidden(finder, path.data))
        return 0;
    if (is_in_origin(finder, path.data))
        return show_base_of_venv(finder, "/", path.data);
    /* The distribution's own directories are large, and link to nothing outside the system. */
    if (strcmp(buf_text(&above), "/usr") == 0 || strcmp(buf_text(&path), "/bin") == 0 ||
        strcmp(buf_text(&path), "/sbin") == 0)
        return 0;
    const char *name = strrchr(buf_text(&path), '/') ?: "";
    if (strcmp(name, "/pnpm") == 0 && path_is_within(path.data, finder->search->home))
        return show_pnpm(finder, path.data);
    if (strstr(name, "bin") || strcmp(name, "/shims") == 0)
        TRY(show_installation(finder, above.data));
    if (!TRY(show(finder, path.data)))
        return 0;
    TRY(has(path.data, "rustup") ? show_rustup(finder) : 0);
    return follow_all(finder, path.data);
}

int host_mounts_add_toolchains(struct host_mounts *host_mounts,
                               const struct toolchain_search *search)
{
    static const char *const selectors[] = {"VIRTUAL_ENV", "CONDA_PREFIX", "JAVA_HOME", "GOROOT"};
    const struct finder finder = {host_mounts, search, HOST_MOUNT_TOOLCHAIN};
    AUTO_BUF struct buf directories = {0};
    TRY(buf_printf(&directories, "%s", environment_get(search->env, "PATH") ?: ""));
    for (size_t i = 0; i < COUNT_OF(selectors); i++)
        if (environment_get(search->env, selectors[i]))
            TRY(buf_printf(&directories, ":%s/bin", environment_get(search->env, selectors[i])));
    for (char *rest = directories.data, *directory; (directory = strsep(&rest, ":"));)
        TRY(*directory == '/' ? add_directory(&finder, directory) : 0);
    if (!search->origin)
        return 0;
    return show_base_of_venv(&finder, search->origin, ".venv/bin")
               ?: show_base_of_venv(&finder, search->origin, "venv/bin");
}

int host_mounts_add_for_git(struct host_mounts *host_mounts, const struct toolchain_search *search,
                            const char *path)
{
    const struct finder finder = {host_mounts, search, HOST_MOUNT_GIT};
    AUTO_BUF struct buf above = {0};
    AUTO_FREE char *real = realpath(path, NULL);
    if (!real)
        return 0;
    TRY(normalize_path(path, "..", &above));
    if (strcmp(strrchr(above.data, '/'), "/bin") == 0 && !host_mounts_contain(host_mounts, path))
        TRY(show_package(&finder, path));
    TRY(follow(&finder, path, false));
    TRY(show(&finder, real));
    return show(&finder, path);
}

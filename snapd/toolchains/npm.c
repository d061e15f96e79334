/*
 * Unless the user has chosen a prefix in the home, `npm install -g` writes to Node's installation,
 * which is read-only in a run. The run then gets a prefix in the workspace's home, with links to
 * the host's global packages. It is set in a copy of npm's global file, which all else overrides.
 */
#include "fs/base/absolute_path.h"
#include "fs/base/glob.h"
#include "fs/base/io.h"
#include "snapd/sandbox/environment.h"
#include "snapd/toolchains/internal.h"

#include <fcntl.h>

#define OWN_PREFIX ".local/share/npm-global"
#define GLOBAL_FILE HOST_ASIDE "/npmrc"
#define IN_PREFIX "/lib/node_modules/npm/"

/* Appends the value of a setting, and returns 1, if the text has it. */
static int find_setting(const char *text, const char *key, struct buf *out)
{
    for (const char *line = text; *line; line += strcspn(line, "\n"), line += *line != '\0') {
        const char *start = line + strspn(line, " \t");
        if (!starts_with(start, key))
            continue;
        const char *sign = start + strlen(key) + strspn(start + strlen(key), " \t");
        if (*sign != '=')
            continue;
        const char *value = sign + 1 + strspn(sign + 1, " \t");
        return buf_add(out, value, strcspn(value, "\r\n")) ?: 1;
    }
    return 0;
}

static int has_own_prefix(const struct finder *finder)
{
    AUTO_BUF struct buf path = {0}, unused = {0};
    ARRAY_EACH (variable, &finder->out->variables)
        if (pattern_matches("NPM_CONFIG_PREFIX=*", *variable))
            return 1;
    TRY(absolute_path(finder->out->carried.home, ".npmrc", &path));
    const struct carried_file *file = carried_find(&finder->out->carried, path.data);
    return file ? find_setting(file->content, "prefix", &unused) : 0;
}

/* Distributions name the prefix and the global file in a file within npm itself. */
static int locate_on_host(const char *bin, struct buf *prefix, struct buf *global_file)
{
    AUTO_BUF struct buf program = {0}, path = {0}, builtin = {0};
    TRY(absolute_path(bin, "npm", &program));
    AUTO_FREE char *real = realpath(program.data, NULL);
    TRY(absolute_path(real ?: program.data, "../../npmrc", &path));
    read_file(AT_FDCWD, path.data, &builtin);
    const char *end = real ? strstr(real, IN_PREFIX) : NULL;
    if (!TRY(find_setting(buf_text(&builtin), "prefix", prefix)))
        TRY(end ? buf_add(prefix, real, (size_t)(end - real)) : absolute_path(bin, "..", prefix));
    return find_setting(buf_text(&builtin), "globalconfig", global_file)
               ?: absolute_path(buf_text(prefix), "etc/npmrc", global_file);
}

/* What is installed comes just before npm itself, as it would replace the programs there. */
static int put_on_path(const struct finder *finder, const char *bin, const char *prefix)
{
    AUTO_FREE char *path = strdup(environment_get(finder->search->env, "PATH"));
    AUTO_BUF struct buf longer = {0};
    for (char *rest = path, *directory; (directory = strsep(&rest, ":"));) {
        if (bin && strcmp(directory, bin) == 0) {
            TRY(buf_printf(&longer, ":%s/bin", prefix));
            bin = NULL;
        }
        TRY(buf_printf(&longer, ":%s", directory));
    }
    return path ? environment_set(&finder->out->variables, "PATH", longer.data + 1) : -ENOMEM;
}

static int link_packages(struct finder *finder, const char *host_prefix, const char *prefix)
{
    AUTO_BUF struct buf source = {0}, directory = {0};
    TRY(absolute_path(host_prefix, "lib/node_modules", &source));
    TRY(absolute_path(prefix, "lib/node_modules", &directory));
    return host_mounts_contain(finder->host_mounts, source.data)
               ? installs_link_packages(finder, source.data, directory.data)
               : 0;
}

int npm_give_prefix(struct finder *finder)
{
    AUTO_BUF struct buf bin = {0}, host_prefix = {0}, global_file = {0}, prefix = {0}, text = {0};
    if (TRY(has_own_prefix(finder)) || !TRY(search_path(finder, "npm", &bin)) ||
        !host_mounts_contain(finder->host_mounts, bin.data))
        return 0;
    TRY(locate_on_host(bin.data, &host_prefix, &global_file));
    TRY(settings_read(finder, buf_text(&global_file), SYNTAX_NPMRC, &text));
    if (!TRY(find_setting(buf_text(&text), "prefix", &prefix))) {
        TRY(absolute_path(finder->out->carried.home, OWN_PREFIX, &prefix));
        TRY(buf_printf(&text, "prefix=~/" OWN_PREFIX "\n"));
        TRY(link_packages(finder, buf_text(&host_prefix), prefix.data));
        TRY(put_on_path(finder, bin.data, prefix.data));
    }
    TRY(view_files_add(&finder->out->files, MOUNT_PLAN_FILE, GLOBAL_FILE, text.data));
    return environment_set(&finder->out->variables, "NPM_CONFIG_GLOBALCONFIG", GLOBAL_FILE);
}

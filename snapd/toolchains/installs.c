/*
 * Package managers install into directories of the home that already hold the user's programs. A
 * run needs to read those and to write there, and the host's files must not change. So such a
 * directory is the workspace's own, the host's is shown under HOST_ASIDE, and a carried symlink
 * stands for each of its entries. An entry that is a symlink is copied, as installers look at where
 * theirs lead.
 */
#include "fs/base/absolute_path.h"
#include "fs/base/directory.h"
#include "fs/base/glob.h"
#include "snapd/toolchains/internal.h"

#include <limits.h>

/* Python reads the workspace's own packages first, and then this line. */
#define USER_SITE_FILE "snapfs-host.pth"
#define USER_SITE_LINE \
    "import site; site.addsitedir('" HOST_ASIDE "' + site.getusersitepackages())\n"

static int link_entry(struct finder *finder, const char *source, const char *path, bool copies)
{
    char target[PATH_MAX] = {0};
    AUTO_BUF struct buf seen = {0};
    if (copies && readlink(source, target, sizeof(target) - 1) > 0)
        return search_note_target(finder, source, target)
                   ?: carried_add(&finder->out->carried, path, target, true);
    TRY(buf_printf(&seen, "%s%s", host_mounts_prefix(finder->host_mounts, source), source));
    return carried_add(&finder->out->carried, path, seen.data, true);
}

/* npm's scopes, such as @types, are directories of packages. */
static int link_entries(struct finder *finder, const char *source, const char *directory,
                        const char *pattern)
{
    AUTO(closedirp) DIR *listing = opendir(source);
    TRY(strings_add(&finder->out->carried.scopes, directory));
    for (struct dirent *entry; listing && (entry = readdir(listing));) {
        AUTO_BUF struct buf from = {0}, to = {0};
        if (!pattern_matches(pattern, entry->d_name))
            continue;
        TRY(absolute_path(source, entry->d_name, &from));
        TRY(absolute_path(directory, entry->d_name, &to));
        bool may_be_link = entry->d_type == DT_LNK || entry->d_type == DT_UNKNOWN;
        TRY(*entry->d_name == '@' && entry->d_type == DT_DIR
                ? link_entries(finder, from.data, to.data, "!(.*)")
                : link_entry(finder, from.data, to.data,
                             may_be_link && strcmp(source, directory) == 0));
    }
    return 0;
}

int installs_link_packages(struct finder *finder, const char *source, const char *directory)
{
    return link_entries(finder, source, directory, "!(.*|npm|corepack)");
}

int installs_link_bin(struct finder *finder, const char *bin)
{
    AUTO_BUF struct buf packages = {0};
    TRY(link_entries(finder, bin, bin, "!(.|..)"));
    TRY(absolute_path(bin, "../lib/node_modules", &packages));
    return TRY(search_show_aside(finder, packages.data))
               ? link_entries(finder, packages.data, packages.data, "!(.*)")
               : 0;
}

int installs_show_user_site(const struct finder *finder)
{
    AUTO_BUF struct buf lib = {0};
    TRY(absolute_path(finder->out->carried.home, ".local/lib", &lib));
    AUTO(closedirp) DIR *listing = opendir(lib.data);
    for (struct dirent *entry; listing && (entry = readdir(listing));) {
        AUTO_BUF struct buf site = {0};
        TRY(buf_printf(&site, "%s/%s/site-packages", lib.data, entry->d_name));
        if (!pattern_matches("py@(thon|py)[0-9]*", entry->d_name) ||
            !TRY(search_show_aside(finder, site.data)))
            continue;
        TRY(buf_printf(&site, "/" USER_SITE_FILE));
        TRY(carried_add(&finder->out->carried, site.data, USER_SITE_LINE, false));
    }
    return 0;
}

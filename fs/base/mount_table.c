#include "fs/base/mount_table.h"

#include "fs/base/directory.h"

#include <limits.h>
#include <mntent.h>
#include <stdio.h>
#include <string.h>

DEFINE_CLEANUP(FILE, endmntent)

static int each_mount(int (*visit)(void *context, const struct mntent *entry), void *context)
{
    AUTO(endmntentp) FILE *table = setmntent("/proc/self/mounts", "re");
    if (!table)
        return last_error();
    char line[4 * PATH_MAX];
    for (struct mntent entry; getmntent_r(table, &entry, line, sizeof(line));)
        TRY(visit(context, &entry));
    return 0;
}

static bool is_ours(const struct mntent *entry)
{
    return strcmp(entry->mnt_type, FILESYSTEM_TYPE) == 0;
}

static int add_if_ours(void *paths, const struct mntent *entry)
{
    return is_ours(entry) ? strings_add(paths, entry->mnt_dir) : 0;
}

int mount_table_list(struct strings *paths)
{
    return each_mount(add_if_ours, paths);
}

struct description {
    const char *directory;
    struct buf *out;
};

static int describe_if_below(void *context, const struct mntent *entry)
{
    const struct description *description = context;
    return !is_ours(entry) && path_is_within(entry->mnt_dir, description->directory)
               ? buf_printf(description->out, "%s %s\n", entry->mnt_fsname, entry->mnt_dir)
               : 0;
}

int mount_table_describe_below(const char *directory, struct buf *out)
{
    return each_mount(describe_if_below, &(struct description){directory, out});
}

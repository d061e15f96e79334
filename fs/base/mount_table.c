#include "fs/base/mount_table.h"

#include <limits.h>
#include <mntent.h>
#include <stdio.h>
#include <string.h>

DEFINE_CLEANUP(FILE, endmntent)

int mount_table_list(struct strings *paths)
{
    AUTO(endmntentp) FILE *table = setmntent("/proc/self/mounts", "re");
    if (!table)
        return last_error();
    char line[4 * PATH_MAX];
    for (struct mntent entry; getmntent_r(table, &entry, line, sizeof(line));)
        if (strcmp(entry.mnt_type, FILESYSTEM_TYPE) == 0)
            TRY(strings_add(paths, entry.mnt_dir));
    return 0;
}

/* What the processes of a workspace's runs use, which are all that /proc shows here. */
#include "snapd/init/files.h"

#include "fs/base/clock.h"
#include "fs/base/directory.h"
#include "fs/base/io.h"
#include "fs/base/phrase.h"

#include <fcntl.h>
#include <sys/statvfs.h>

#define SAMPLE_TIME (200 * MILLISECOND)

enum { /* fields of /proc/PID/stat */
    FIELD_STATE = 3,
    FIELD_USER_TIME = 14,
    FIELD_CHILDREN_SYSTEM_TIME = 17,
    FIELD_RESIDENT = 24
};

struct usage {
    long long ticks, pages;
};

static void add_process(int proc, const char *pid, struct usage *usage)
{
    AUTO_BUF struct buf text = {0};
    char *rest = read_file(proc, phrase("%s/stat", pid).text, &text) == 0 && text.length
                     ? strrchr(text.data, ')')
                     : NULL;
    for (int field = FIELD_STATE - 1; rest && field <= FIELD_RESIDENT; field++) {
        long long value = strtoll(strsep(&rest, " "), NULL, 10);
        usage->ticks += field >= FIELD_USER_TIME && field <= FIELD_CHILDREN_SYSTEM_TIME ? value : 0;
        usage->pages += field == FIELD_RESIDENT ? value : 0;
    }
}

static int measure(struct usage *usage)
{
    AUTO_STRINGS struct strings names = {0};
    AUTO_CLOSE int proc = open("/proc", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    TRY(proc < 0 ? last_error() : list_directory(proc, &names));
    ARRAY_EACH (name, &names)
        if (strtol(*name, NULL, 10) > 0)
            add_process(proc, *name, usage);
    return 0;
}

int files_usage(const char *path)
{
    struct usage before = {0}, after = {0};
    struct statvfs disk;
    int64_t began = clock_steady();
    TRY(statvfs(path, &disk) < 0 ? last_error() : measure(&before));
    clock_sleep(SAMPLE_TIME);
    TRY(measure(&after));
    long long ticks = after.ticks > before.ticks ? after.ticks - before.ticks : 0;
    AUTO_BUF struct buf record = {0};
    TRY(record_add(&record, "millicpus", "%lld",
                   ticks * 1000 * (SECOND / sysconf(_SC_CLK_TCK)) / (clock_steady() - began)));
    TRY(record_add(&record, "memory", "%lld", after.pages * sysconf(_SC_PAGESIZE)));
    TRY(record_add(&record, "disk", "%llu", (unsigned long long)disk.f_blocks * disk.f_frsize));
    TRY(record_add(&record, "disk_free", "%llu",
                   (unsigned long long)disk.f_bavail * disk.f_frsize));
    return record_print(&record);
}

#include "snapd/directory/tracked_list.h"

#include "client/proto/tracked.h"
#include "fs/base/directory.h"
#include "fs/base/io.h"
#include "fs/base/log.h"
#include "snapd/catalog/records.h"

#include <fcntl.h>

static int write_entry(const char *list, const struct workspace_record *record)
{
    AUTO_BUF struct buf old = {0}, new = {0};
    TRY(make_directories(list, 0700));
    AUTO_CLOSE int fd = open(list, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    TRY(fd < 0 ? last_error() : buf_printf(&new, "%s%s", record->name, record->origin));
    if (read_file(fd, record->id.text, &old) == 0 && strcmp(buf_text(&old), new.data) == 0)
        return 0;
    return replace_file(fd, record->id.text, new.data, new.length);
}

static int update(struct daemon *daemon, struct id root, bool tracked)
{
    static struct mutex lock;
    AUTO_RECORD struct workspace_record record = {0};
    AUTO_BUF struct buf path = {0};
    TRY(buf_printf(&path, "%s/" TRACKED_LIST, daemon->path));
    GUARD(&lock);
    if (tracked && TRY(was_found(record_load(daemon->store, root, &record))) && !record.removed)
        return write_entry(path.data, &record);
    TRY(buf_printf(&path, "/%s", root.text));
    return unlink(path.data) < 0 ? ok_if_missing(last_error()) : 0;
}

void tracked_list_update(struct daemon *daemon, struct id root, bool tracked)
{
    int r = update(daemon, root, tracked);
    if (r < 0)
        log_line("cannot update the list of tracked directories: %s", error_text(r));
}

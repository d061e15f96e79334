#include "snapd/runs/service_output.h"

#include "fs/base/bytes.h"
#include "fs/base/directory.h"
#include "fs/base/io.h"
#include "snapd/core/options.h"
#include "snapd/init/protocol/annex.h"
#include "snapd/runs/log_files.h"
#include "snapd/runs/secrets.h"

#include <fcntl.h>
#include <linux/openat2.h>
#include <sys/stat.h>

#define LONGEST_TAIL (4 * MIB)

static struct phrase suffix_of(size_t index)
{
    return phrase("service%zu", index);
}

/* The run could put anything at that path. */
static int open_output(int shared, const char *name, int flags, uint64_t *size)
{
    struct stat status;
    AUTO_CLOSE int file =
        open_resolving(shared, phrase(SHARED_SHM "/" SERVICE_LOGS_NAME "/%s", name).text,
                       flags | O_NONBLOCK, RESOLVE_BENEATH | RESOLVE_NO_SYMLINKS | RESOLVE_NO_XDEV);
    if (file < 0 || fstat(file, &status) < 0 || !S_ISREG(status.st_mode))
        return -ENOENT;
    *size = (uint64_t)status.st_size;
    return steal_fd(&file);
}

/* A hole changes neither the file's size nor where a service appends, so no replay notices. */
void service_output_trim(const struct run *run)
{
    AUTO_CLOSE int shared =
        run->record.services.count ? keeper_shared_directory(run->sandbox.keeper) : -1;
    ARRAY_EACH (service, &run->record.services) {
        uint64_t size = 0;
        AUTO_CLOSE int file = open_output(shared, service->name, O_WRONLY, &size);
        if (size > LONGEST_TAIL)
            fallocate(file, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, 0,
                      (off_t)(size - LONGEST_TAIL));
    }
}

/* A line that is cut could start within a secret. */
static int read_tail(int shared, const char *name, uint64_t most, struct buf *out)
{
    uint64_t size = 0;
    AUTO_CLOSE int file = open_output(shared, name, O_RDONLY, &size);
    if (file < 0)
        return 0;
    uint64_t length = min_u64(size, most), start = size - length;
    TRY(buf_reserve(out, length + 1));
    buf_resize(out, (size_t)TRY(pread_full(file, out->data, length, start)));
    const char *line_end = memchr(out->data, '\n', out->length);
    if (start)
        buf_remove(out, 0, line_end ? (size_t)(line_end + 1 - out->data) : out->length);
    return 0;
}

static int store_one(const struct run *run, int shared, size_t index)
{
    AUTO_BUF struct buf tail = {0}, masked = {0};
    TRY(read_tail(shared, run->record.services.items[index].name,
                  min_u64(options_keep_output(&run->record.options), LONGEST_TAIL), &tail));
    if (!tail.length)
        return 0;
    TRY(secrets_mask(&run->secrets, &tail, true, &masked));
    AUTO_CLOSE int file =
        log_file_create(run->workspace->daemon->logs, run->number, suffix_of(index).text);
    return file < 0 ? file : write_all(file, masked.data, masked.length);
}

int service_output_store(const struct run *run)
{
    if (!run->record.services.count)
        return 0;
    AUTO_CLOSE int shared = TRY(keeper_shared_directory(run->sandbox.keeper));
    for (size_t i = 0; i < run->record.services.count; i++)
        TRY(store_one(run, shared, i));
    return 0;
}

int service_output_load(const struct caller *caller, const struct run_record *record,
                        const char *name, struct buf *out)
{
    size_t index = 0;
    while (index < record->services.count &&
           strcmp(record->services.items[index].name ?: "", name) != 0)
        index++;
    if (index == record->services.count)
        return FAIL(caller->error, -ENOENT, "r%lld was recorded with no service \"%s\"",
                    record->number, name);
    if (!id_is_set(record->after))
        return FAIL_HINT(caller->error, -EBUSY, "wait for it, or kill it",
                         "the output of r%lld's services is kept when it ends", record->number);
    int r = log_file_read(caller->daemon->logs, record->number, suffix_of(index).text, out);
    return r == -ENOENT && record->options.pulled && !record->replay_of
               ? FAIL_HINT(caller->error, r, "replay the run to see it",
                           "a pulled run comes without its services' output")
               : ok_if_missing(r);
}

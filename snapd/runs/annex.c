/* The run could write to all of the annex, so only lengths and flags are read back. */
#include "snapd/runs/annex.h"

#include "fs/base/bytes.h"
#include "fs/base/clock.h"
#include "fs/base/io.h"
#include "snapd/init/protocol/annex.h"
#include "snapd/runs/log_files.h"
#include "snapd/runs/secrets.h"

#include <fcntl.h>

#define PIECE MIB

static int add_list(struct buf *texts, char *const *words, struct annex_list *out)
{
    for (*out = (struct annex_list){(uint32_t)texts->length, 0}; *words; words++, out->count++)
        TRY(buf_add_string(texts, *words));
    return 0;
}

static int describe_service(const struct run_record *record, const struct plan *plan,
                            const struct recorded_service *service, struct buf *texts,
                            struct annex_service *out, struct error *error)
{
    AUTO_BUF struct buf directory = {0};
    if (!service->name || !service->command.count)
        return FAIL(error, -EINVAL, "a service of the recording has no name or no command");
    out->ready_timeout = (service->ready_timeout_ms & UINT32_MAX) * MILLISECOND;
    out->ready_port = (uint16_t)service->ready_port;
    out->is_task = service->is_task;
    out->lingers = service->lingers;
    for (size_t i = 0; i < record->services.count; i++)
        out->depends_on[i] =
            strings_contain(&service->depends_on, record->services.items[i].name ?: "");
    TRY(plan_find_directory(plan, service->cwd, &directory, error));
    TRY(add_list(texts, (char *[]){service->name, NULL}, &out->name));
    TRY(add_list(texts, (char *[]){directory.data, NULL}, &out->directory));
    TRY(add_list(texts, strings_array(&service->command), &out->command));
    TRY(add_list(texts, strings_array(&service->probe), &out->probe));
    return add_list(texts, strings_array(&service->env), &out->variables);
}

static int write_services(const struct run *run, const struct plan *plan, struct error *error)
{
    const struct run_record *record = &run->record;
    AUTO_BUF struct buf texts = {0};
    if (record->services.count > ANNEX_SERVICES)
        return FAIL(error, -E2BIG, "a run has at most %d services", ANNEX_SERVICES);
    for (size_t i = 0; i < record->services.count; i++) {
        struct annex_service service = {0};
        TRY(describe_service(record, plan, record->services.items + i, &texts, &service, error));
        TRY(pwrite_all(run->recording->tape, &service, sizeof(service),
                       ANNEX_OFFSET(services) + i * sizeof(service)));
    }
    return texts.length > ANNEX_TEXTS
               ? FAIL(error, -E2BIG, "the services' commands and variables take over 8 MiB")
               : pwrite_all(run->recording->tape, texts.data, texts.length, ANNEX_OFFSET(texts));
}

/* Returns their length. */
static int load_replies(const struct run *run)
{
    AUTO_BUF struct buf masked = {0}, replies = {0};
    TRY(ok_if_missing(log_file_read(run->workspace->daemon->logs, run->record.replay_of,
                                    REPLIES_SUFFIX, &masked)));
    TRY(secrets_reveal_bytes(&run->secrets, &masked, &replies));
    size_t length = min_u64(replies.length, ANNEX_REPLIES);
    return pwrite_all(run->recording->tape, replies.data, length, ANNEX_OFFSET(replies))
               ?: (int)length;
}

int annex_begin(const struct run *run, const struct plan *plan, struct error *error)
{
    const struct run_record *record = &run->record;
    struct annex_header header = {.service_count = (uint32_t)record->services.count,
                                  .stops_services = !record->options.linger.value,
                                  .logs_outside = record->recording.logs_network};
    if (header.logs_outside && run->recording->replaying)
        header.replies_length = (uint32_t)TRY(load_replies(run));
    TRY(write_services(run, plan, error));
    return pwrite_all(run->recording->tape, &header, sizeof(header), ANNEX_OFFSET(header));
}

static int store_replies(const struct run *run, uint64_t length)
{
    AUTO_BUF struct buf pending = {0}, piece = {0}, masked = {0};
    AUTO_CLOSE int file =
        log_file_create(run->workspace->daemon->logs, run->number, REPLIES_SUFFIX);
    TRY(file < 0 ? file : buf_reserve(&piece, PIECE));
    for (uint64_t at = 0; at < length; at += PIECE) {
        ssize_t size = TRY(pread_full(run->recording->tape, piece.data, min_u64(PIECE, length - at),
                                      ANNEX_OFFSET(replies) + at));
        TRY(buf_add(&pending, piece.data, (size_t)size));
        TRY(secrets_mask(&run->secrets, &pending, at + PIECE >= length, &masked));
        TRY(write_all(file, masked.data, masked.length));
        buf_remove(&masked, 0, masked.length);
    }
    return fdatasync(file) < 0 ? last_error() : 0;
}

int annex_end(struct run *run)
{
    struct run_recording *summary = &run->record.recording;
    struct annex_header header = {0};
    TRY(pread_full(run->recording->tape, &header, sizeof(header), ANNEX_OFFSET(header)));
    summary->service_failed = run->record.services.count && header.failed_service;
    if (!summary->logs_network || run->recording->replaying || !header.replies_length)
        return 0;
    summary->reply_bytes = (json_int_t)min_u64(header.replies_length, ANNEX_REPLIES);
    return store_replies(run, (uint64_t)summary->reply_bytes);
}

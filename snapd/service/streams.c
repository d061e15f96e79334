/* What is sent between a request and its result: content, and progress messages. */
#include "snapd/service/verbs.h"

#include "fs/base/clock.h"

#define REPORT_INTERVAL (100 * MILLISECOND)

int send_content(void *context, const char *bytes, size_t length)
{
    const struct call *call = context;
    return wire_send(call->socket, CHANNEL_OUTPUT, bytes, length);
}

int keep_content(void *context, const char *bytes, size_t length)
{
    struct buf *content = context;
    return content->length + length > KEPT_LIMIT ? -EFBIG : buf_add(content, bytes, length);
}

int receive_content(void *context, struct buf *piece)
{
    const struct call *call = context;
    TRY(wire_send(call->socket, CHANNEL_MESSAGE, WANT_INPUT, strlen(WANT_INPUT)));
    int channel = wire_receive(call->socket, piece);
    return channel == CHANNEL_INPUT ? 0 : -ECANCELED;
}

int send_progress(struct call *call, json_t *progress)
{
    AUTO_JSON json_t *owned = progress;
    if (client_has_gone(call))
        return -ECANCELED;
    return owned && wire_send_message(call->socket, json_pack("{s:O}", "progress", owned)) < 0
               ? -ECANCELED
               : 0;
}

bool progress_is_due(struct call *call)
{
    int64_t now = clock_steady();
    if (now - call->last_report < REPORT_INTERVAL)
        return false;
    call->last_report = now;
    return true;
}

int report_progress(void *call, const struct progress *progress)
{
    if (!progress_is_due(call))
        return 0;
    json_t *fields = json_pack("{s:I, s:I}", "files", (json_int_t)progress->files, "bytes",
                               (json_int_t)progress->bytes);
    if (progress->expected_files) {
        json_put(fields, "total_files",
                 json_integer((json_int_t)max_u64(progress->files, progress->expected_files)));
        json_put(fields, "total",
                 json_integer((json_int_t)max_u64(progress->bytes, progress->expected_bytes)));
    }
    return send_progress(call, fields);
}

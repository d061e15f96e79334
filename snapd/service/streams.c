#include "snapd/history/files.h"
#include "snapd/service/verbs.h"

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

int handle_cat(struct call *call)
{
    const char *ref = json_text(call->request, "ref"), *path = json_text(call->request, "path");
    bool capture = json_flag(call->request, "capture");
    AUTO_BUF struct buf content = {0};
    int r = capture ? files_cat(&call->caller, ref, path, keep_content, &content)
                    : files_cat(&call->caller, ref, path, send_content, call);
    if (r == -EFBIG)
        error_hint(call->caller.error, "--json holds up to %zu MiB; leave it out",
                   KEPT_LIMIT / MIB);
    TRY(r);
    call->result = json_pack("{s:o}", "path", json_bytes(path));
    if (!capture)
        return 0;
    TRY(json_put(call->result, "size", json_integer((json_int_t)content.length)));
    return json_put(call->result, "content",
                    json_stringn_nocheck(buf_text(&content), content.length));
}

int receive_content(void *context, struct buf *piece)
{
    const struct call *call = context;
    TRY(wire_send(call->socket, CHANNEL_MESSAGE, WANT_INPUT, strlen(WANT_INPUT)));
    int channel = wire_receive(call->socket, piece);
    return channel == CHANNEL_INPUT ? 0 : -ECANCELED;
}

int handle_put(struct call *call)
{
    const char *path = json_text(call->request, "path");
    uint64_t size;
    TRY(files_put(&call->caller, json_text(call->request, "workspace"), path, receive_content, call,
                  &size));
    call->result = json_pack("{s:o, s:I}", "path", json_bytes(path), "size", (json_int_t)size);
    return 0;
}

#include "client/serve/rpc.h"

#include "client/serve/encoding.h"

enum {
    KEEPALIVE_MS = 20000
};

int rpc_reply(struct request *request, json_t *result)
{
    return http_reply_json(request, MHD_HTTP_OK, result);
}

int rpc_reply_stream(struct request *request, filler *fill)
{
    return http_reply(request, MHD_HTTP_OK,
                      http_stream(request, RPC_STREAM_TYPE, MHD_SIZE_UNKNOWN, fill));
}

int rpc_add_end(struct buf *out, int result, const struct error *error)
{
    return envelope_add(out, ENVELOPE_END,
                        result < 0 ? json_pack("{s:o}", "error", failure_for_rpc(result, error))
                                   : json_object());
}

int64_t rpc_timeout_ms(const struct request *request)
{
    int64_t timeout = 0;
    number_read(http_header(request, "Connect-Timeout-Ms") ?: "", INT64_MAX / 2 / MILLISECOND,
                &timeout);
    return timeout;
}

int rpc_patience_ms(struct request *request)
{
    int64_t timeout = rpc_timeout_ms(request),
            left =
                timeout ? timeout - (clock_steady() - request->began) / MILLISECOND : KEEPALIVE_MS;
    if (left <= 0)
        return FAIL(&request->error, -ETIME, "the call timed out");
    return left < KEEPALIVE_MS ? (int)left : KEEPALIVE_MS;
}

/* The Connect protocol, in which the SDKs make their calls on commands and files. */
#pragma once

#include "client/serve/http.h"

#define RPC_STREAM_TYPE "application/connect+json"

/* Replies to a call with its result, which it takes over; or with a stream of messages. */
int rpc_reply(struct request *request, json_t *result);
int rpc_reply_stream(struct request *request, filler *fill);

/* The last message of a Connect stream, with the error if `result` is one. */
int rpc_add_end(struct buf *out, int result, const struct error *error);

/* How long the client lets a Connect call take, or 0 for any time. */
int64_t rpc_timeout_ms(const struct request *request);

/* How long a stream may now be silent before a keep-alive, or -ETIME once that time is up. */
int rpc_patience_ms(struct request *request);

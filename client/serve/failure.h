/* How a negative errno and its message look to E2B's SDKs. */
#pragma once

#include "client/proto/json.h"

/* What errnos mean here, where that is not plain. */
enum {
    UNAUTHENTICATED = -EKEYREJECTED,
    OVER_LIMIT = -EUSERS,
    NOT_RUNNING = -EHOSTDOWN,
    CLIENT_GONE = -ECONNABORTED,
    WRONG_STATE = -EBADFD,
};

unsigned failure_status(int result);

/* The error's object in the REST API, and in the Connect protocol. */
json_t *failure_for_rest(int result, const struct error *error);
json_t *failure_for_rpc(int result, const struct error *error);

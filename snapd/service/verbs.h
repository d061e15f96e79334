/* A verb turns its request into a call on the history, and that back into a result. */
#pragma once

#include "snapd/history/workspace.h"
#include "snapd/service/call.h"

#include <poll.h>

/* Each table ends with a NULL name. */
extern const struct verb run_verbs[], store_verbs[];

static inline const char *text(const struct call *call, const char *field)
{
    return json_text(call->request, field);
}

static inline bool flag(const struct call *call, const char *field)
{
    return json_flag(call->request, field);
}

static inline int list(const struct call *call, const char *field, struct buf *out)
{
    return json_to_strings(json_object_get(call->request, field), out);
}

static inline int open_workspace(const struct call *call, struct workspace **out)
{
    return workspace_open(&call->caller, text(call, "workspace"), out);
}

static inline bool client_has_gone(const struct call *call)
{
    return poll(&(struct pollfd){call->socket, POLLRDHUP, 0}, 1, 0) > 0;
}

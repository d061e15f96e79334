/*
 * What MCP's messages mean. Until 2025-11-25 a client begins with `initialize`; from 2026-07-28
 * each request names its version instead. A request is served in the form that it came in.
 */
#pragma once

#include "client/mcp/tool.h"

enum {
    RPC_PARSE_ERROR = -32700,
    RPC_INVALID_REQUEST = -32600,
    RPC_NO_METHOD = -32601,
    RPC_INVALID_PARAMS = -32602,
    RPC_INTERNAL_ERROR = -32603,
    RPC_UNSUPPORTED_VERSION = -32022,
};

struct rpc_session {
    const struct mcp_settings *settings;
    bool initialized;
};

/* `request` may be NULL, or have no id that can be repeated. */
json_t *rpc_error(const json_t *request, int code, const char *format, ...) PRINTF_LIKE(3);

/*
 * Returns the reply to a message, or NULL if it has none yet. For a call of a tool it sets `tool`,
 * and rpc_tool_reply() gives the reply later.
 */
json_t *rpc_answer(struct rpc_session *session, const json_t *message, const struct tool **tool);

/* `outcome` and `answer` are as in daemon_call.h. */
json_t *rpc_tool_reply(const json_t *request, int outcome, json_t *answer);

/* The id of the request that a message cancels, or NULL. */
const json_t *rpc_cancelled_id(const json_t *message);

/* A notification that a request is still at work, or NULL if it asked for none. */
json_t *rpc_progress(const json_t *request, json_int_t seconds);

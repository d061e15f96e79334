#include "client/mcp/rpc.h"

#include "client/mcp/registry.h"
#include "client/proto/wire.h"
#include "config.h"

#include <stdarg.h>

#define META_PREFIX "io.modelcontextprotocol/"
#define STATELESS_VERSION "2026-07-28"

#define INSTRUCTIONS                                                                             \
    "snapfs gives you copy-on-write workspaces of the user's project, and a sandbox to run "     \
    "commands in. Forks and snapshots take milliseconds, and you can undo any command or edit. " \
    "First call workspaces, and fork the workspace that you want to start from. Then work in "   \
    "the fork with search, read, edit and run. If you have several ideas for a fix, test them "  \
    "with explore. A workspace is separate from the user's directory, so your other tools "      \
    "cannot see its files. "

enum {
    CACHE_MS = 3600 * 1000, /* the tools never change while the server runs */
};

static const char *const handshake_versions[] = {"2025-11-25", "2025-06-18", "2025-03-26",
                                                 "2024-11-05"};

static const json_t *params_of(const json_t *request)
{
    return json_object_get(request, "params");
}

static const json_t *meta_of(const json_t *request, const char *key)
{
    return json_object_get(json_object_get(params_of(request), "_meta"), key);
}

static bool has_handshake(const char *version)
{
    for (size_t i = 0; version && i < COUNT_OF(handshake_versions); i++)
        if (strcmp(version, handshake_versions[i]) == 0)
            return true;
    return false;
}

/* NULL for a request that relies on a handshake, even if it names the version of that. */
static const json_t *version_of(const json_t *request)
{
    const json_t *version = meta_of(request, META_PREFIX "protocolVersion");
    return has_handshake(json_string_value(version)) ? NULL : version;
}

static bool is_id(const json_t *value)
{
    return json_is_string(value) || json_is_integer(value);
}

static json_t *reply(const json_t *request, const char *key, json_t *value)
{
    const json_t *id = json_object_get(request, "id");
    return json_pack("{s:s, s:o*, s:o}", "jsonrpc", "2.0", "id",
                     is_id(id) ? json_deep_copy(id) : NULL, key, value);
}

json_t *rpc_error(const json_t *request, int code, const char *format, ...)
{
    char *message = NULL;
    va_list arguments;
    va_start(arguments, format);
    int length = vasprintf(&message, format, arguments);
    va_end(arguments);
    AUTO_FREE char *owned = length < 0 ? NULL : message;
    return reply(request, "error",
                 json_pack("{s:i, s:o}", "code", code, "message", json_bytes(owned ?: "")));
}

static json_t *server_info(void)
{
    return json_pack("{s:s, s:s}", "name", "snapfs", "version", SNAPFS_VERSION);
}

static json_t *succeed(const json_t *request, json_t *result)
{
    if (version_of(request))
        json_object_update_new(result, json_pack("{s:s, s:{s:o}}", "resultType", "complete",
                                                 "_meta", META_PREFIX "serverInfo", server_info()));
    return reply(request, "result", result);
}

/* "private", since what is offered depends on the user's flags. */
static json_t *succeed_cacheable(const json_t *request, json_t *result)
{
    if (version_of(request))
        json_object_update_new(result,
                               json_pack("{s:i, s:s}", "ttlMs", CACHE_MS, "cacheScope", "private"));
    return succeed(request, result);
}

static json_t *introduce(const struct mcp_settings *settings)
{
    return json_pack("{s:{s:{}}, s:s++}", "capabilities", "tools", "instructions", INSTRUCTIONS,
                     settings->project ? "The workspace that has no parent always has the "
                                         "user's latest changes. To merge them into a fork, "
                                         "call update. "
                                       : "To merge the user's latest changes into a workspace, "
                                         "call update. ",
                     settings->allow_apply
                         ? "When your work is tested, call apply to write it to the user's "
                           "directory."
                         : "You cannot write to the user's directory. When your work is tested, "
                           "tell the user the workspace's name, so that they can run `snapfs "
                           "apply NAME`.");
}

static json_t *supported_versions(void)
{
    json_t *versions = json_pack("[s]", STATELESS_VERSION);
    for (size_t i = 0; i < COUNT_OF(handshake_versions); i++)
        json_push(versions, json_string(handshake_versions[i]));
    return versions;
}

static json_t *initialize(struct rpc_session *session, const json_t *request)
{
    const char *version = json_text(params_of(request), "protocolVersion");
    if (!version)
        return rpc_error(request, RPC_INVALID_PARAMS, "initialize needs a protocolVersion");
    session->initialized = true;
    json_t *result = introduce(session->settings);
    json_put(result, "protocolVersion",
             json_string(has_handshake(version) ? version : handshake_versions[0]));
    json_put(result, "serverInfo", server_info());
    return reply(request, "result", result);
}

/* Returns an error, or NULL if the request can be served. */
static json_t *check_version(const struct rpc_session *session, const json_t *request)
{
    const char *version = json_string_value(version_of(request));
    if (!version_of(request) && session->initialized &&
        !text_is(request, "method", "server/discover"))
        return NULL;
    if (!version)
        return rpc_error(request, RPC_INVALID_PARAMS,
                         "send initialize first, or give " STATELESS_VERSION " as " META_PREFIX
                         "protocolVersion in _meta");
    if (strcmp(version, STATELESS_VERSION) != 0) {
        json_t *refusal =
            rpc_error(request, RPC_UNSUPPORTED_VERSION, "Unsupported protocol version");
        json_put(json_object_get(refusal, "error"), "data",
                 json_pack("{s:o, s:s}", "supported", supported_versions(), "requested", version));
        return refusal;
    }
    return json_is_object(meta_of(request, META_PREFIX "clientCapabilities"))
               ? NULL
               : rpc_error(request, RPC_INVALID_PARAMS,
                           "_meta lacks " META_PREFIX "clientCapabilities");
}

static json_t *choose_tool(const struct rpc_session *session, const json_t *request,
                           const struct tool **out)
{
    const char *name = json_text(params_of(request), "name");
    const json_t *arguments = json_object_get(params_of(request), "arguments");
    struct error error;
    if (!name || (arguments && !json_is_object(arguments) && !json_is_null(arguments)))
        return rpc_error(request, RPC_INVALID_PARAMS,
                         "tools/call needs a name, and an object of arguments");
    *out = tool_find(session->settings, name, &error);
    return *out ? NULL : rpc_error(request, RPC_INVALID_PARAMS, "%s", error.message);
}

static json_t *serve(struct rpc_session *session, const json_t *request, const struct tool **tool)
{
    const char *method = json_text(request, "method");
    if (strcmp(method, "initialize") == 0)
        return initialize(session, request);
    if (strcmp(method, "ping") == 0 && !version_of(request))
        return succeed(request, json_object());
    json_t *refusal = check_version(session, request);
    if (refusal)
        return refusal;
    if (strcmp(method, "tools/call") == 0)
        return choose_tool(session, request, tool);
    if (strcmp(method, "tools/list") == 0)
        return json_text(params_of(request), "cursor")
                   ? rpc_error(request, RPC_INVALID_PARAMS, "all tools are on the first page")
                   : succeed_cacheable(
                         request, json_pack("{s:o}", "tools", tools_describe(session->settings)));
    if (strcmp(method, "server/discover") != 0)
        return rpc_error(request, RPC_NO_METHOD, "no method \"%s\"", method);
    json_t *result = introduce(session->settings);
    json_put(result, "supportedVersions", supported_versions());
    return succeed_cacheable(request, result);
}

json_t *rpc_answer(struct rpc_session *session, const json_t *message, const struct tool **tool)
{
    const json_t *id = json_object_get(message, "id");
    if (json_object_get(message, "result") || json_object_get(message, "error"))
        return NULL; /* this server sends no requests, and replying to a reply could loop */
    if (!text_is(message, "jsonrpc", "2.0") || !json_text(message, "method") || (id && !is_id(id)))
        return rpc_error(message, RPC_INVALID_REQUEST,
                         "a request has jsonrpc \"2.0\", a method, and a string or integer id");
    return id ? serve(session, message, tool) : NULL;
}

json_t *rpc_tool_reply(const json_t *request, int outcome, json_t *answer)
{
    bool explained = outcome == 0 || json_object_get(answer, "error");
    AUTO_JSON json_t *content =
        explained ? json_incref(answer) : wire_error(-ENOMEM, &(struct error){0});
    AUTO_BUF struct buf text = {0};
    if (json_encode(content, &text) < 0)
        return rpc_error(request, RPC_INTERNAL_ERROR, "%s", error_text(-ENOMEM));
    return succeed(request,
                   json_pack("{s:[{s:s, s:s}], s:O, s:b}", "content", "type", "text", "text",
                             text.data, "structuredContent", content, "isError", outcome < 0));
}

const json_t *rpc_cancelled_id(const json_t *message)
{
    return text_is(message, "method", "notifications/cancelled")
               ? json_object_get(params_of(message), "requestId")
               : NULL;
}

json_t *rpc_progress(const json_t *request, json_int_t seconds)
{
    const json_t *token = meta_of(request, "progressToken");
    return is_id(token) ? json_pack("{s:s, s:s, s:{s:o, s:I, s:o}}", "jsonrpc", "2.0", "method",
                                    "notifications/progress", "params", "progressToken",
                                    json_deep_copy(token), "progress", seconds, "message",
                                    json_sprintf("at work for %lld s", seconds))
                        : NULL;
}

#include "client/mcp/tool.h"

#include "fs/base/io.h"

json_t *tool_with_environment(const struct tool_call *call, json_t *fields)
{
    json_put(fields, "environment",
             json_deep_copy(json_object_get(call->settings->run_fields, "environment")));
    return fields;
}

/* Through ".", restore and undo would write to the user's directory. */
static int use_dot(const struct tool_call *call, const char *verb, json_t *fields)
{
    if (strcmp(verb, "restore") == 0 || strcmp(verb, "undo") == 0)
        return 0;
    for (const char *const *key = STRING_LIST("workspace", "ref", "other", "on"); *key; key++)
        if (tool_takes_as_dot(call, json_text(fields, *key)))
            TRY(json_put(fields, "dot", json_bytes(call->dot.text))
                    ?: json_put(fields, *key, json_string(".")));
    return 0;
}

int tool_stream(struct tool_call *call, const char *verb, json_t *fields,
                const struct snapfs_streams *streams)
{
    struct snapfs_streams own = SNAPFS_STREAMS_INIT;
    own = streams ? *streams : own;
    /* A change is never cancelled, so that it always gets its step in the journal. */
    if (own.cancel < 0 && call->tool->traits & (TOOL_READS | TOOL_WAITS))
        own.cancel = call->cancel;
    json_put(fields, "verb", json_string(verb));
    json_put(fields, "directory", json_bytes(call->settings->directory));
    use_dot(call, verb, fields);
    return call_daemon(fields, &own, &call->answer);
}

int tool_feed(struct tool_call *call, const char *verb, json_t *fields, const char *bytes,
              size_t length)
{
    AUTO_JSON json_t *owned = fields;
    AUTO_CLOSE int input = memory_file(bytes, length);
    if (input < 0)
        return refuse(&call->answer, input, "", "cannot pass the input: %s", error_text(input));
    struct snapfs_streams streams = SNAPFS_STREAMS_INIT;
    streams.input = input;
    return tool_stream(call, verb, STEAL(owned), &streams);
}

int tool_gather(struct tool_call *call, const char *verb, json_t *fields, struct excerpt *out)
{
    struct snapfs_streams streams = SNAPFS_STREAMS_INIT;
    streams.take = excerpt_take;
    streams.context = out;
    return tool_stream(call, verb, fields, &streams);
}

int tool_answer(struct tool_call *call, json_t *answer)
{
    json_decref(call->answer);
    call->answer = answer;
    return answer ? 0 : -ENOMEM;
}

#include "client/flows/daemon_call.h"

#include "client/lib/client.h"
#include "fs/base/phrase.h"
#include "fs/base/random.h"

#include <stdarg.h>
#include <stdatomic.h>

/*
 * When a request last timed out on the daemon. Requests that follow at once, such as a flow's
 * clean-up, wait for only one ping, or the user would wait the full timeout for each.
 */
static _Atomic int64_t found_silent_at;
#define AT_ONCE (2 * SECOND)

static struct phrase signature;

void call_sign_steps(void)
{
    signature = phrase("%016llx", (unsigned long long)random_u64());
}

/* Takes ownership of `text`, which is a result if `outcome` is 0. */
static int take_answer(int outcome, char *text, json_t **answer)
{
    AUTO_FREE char *owned = text;
    json_decref(STEAL(*answer));
    bool decoded = owned && json_decode(owned, strlen(owned), answer) == 0;
    return outcome < 0 ? outcome : decoded && outcome == 0 ? 0 : -1;
}

int call_connect(unsigned flags, snapfs **out, json_t **answer)
{
    char *problem;
    int r = snapfs_connect(NULL, flags, out, &problem);
    if (r < 0)
        take_answer(r, problem, answer);
    return r;
}

int call_client(snapfs *client, json_t *request, const struct snapfs_streams *streams,
                json_t **answer)
{
    AUTO_JSON json_t *owned = request;
    AUTO_BUF struct buf text = {0};
    char *reply = NULL;
    if (found_silent_at && clock_steady() - found_silent_at < AT_ONCE)
        client->silence = HEARTBEAT_TIMEOUT - 3 * HEARTBEAT_TICK;
    int r = *signature.text ? json_put(owned, "client", json_string(signature.text)) : 0;
    r = r ?: json_encode(owned, &text) ?: snapfs_request(client, text.data, streams, &reply);
    if (r == -ETIMEDOUT)
        found_silent_at = clock_steady();
    return take_answer(r, reply, answer);
}

int call_daemon(json_t *request, const struct snapfs_streams *streams, json_t **answer)
{
    AUTO_JSON json_t *owned = request;
    AUTO_CLIENT snapfs *client = NULL;
    if (call_connect(0, &client, answer) < 0)
        return -1;
    return call_client(client, STEAL(owned), streams, answer);
}

int call_verb(json_t **answer, const char *verb, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    json_t *request = json_vpack_ex(NULL, 0, format, arguments);
    va_end(arguments);
    json_put(request, "verb", json_string(verb));
    return call_daemon(request, NULL, answer);
}

int refuse(json_t **answer, int result, const char *hint, const char *format, ...)
{
    struct error error;
    va_list arguments;
    va_start(arguments, format);
    /* NOLINTNEXTLINE(clang-analyzer-valist.Uninitialized): it was started just above. */
    vsnprintf(error.message, sizeof(error.message), format, arguments);
    va_end(arguments);
    error_hint(&error, "%s", hint);
    json_decref(*answer);
    *answer = wire_error(result, &error);
    return -1;
}

json_t *row_with(const json_t *rows, const char *key, const char *text)
{
    JSON_EACH (row, rows)
        if (text_is(row, key, text))
            return row;
    return NULL;
}

json_t *fields_of(const json_t *object, const char *const *keys)
{
    AUTO_JSON json_t *chosen = json_object();
    for (; *keys; keys++) {
        const json_t *value = json_object_get(object, *keys);
        if (value && !json_is_null(value) && json_put(chosen, *keys, json_deep_copy(value)) < 0)
            return NULL;
    }
    return STEAL(chosen);
}

json_t *request_changes_since_base(const char *workspace)
{
    return json_pack("{s:s, s:o, s:o, s:s, s:b}", "verb", "diff", "environment", own_environment(),
                     "ref", json_sprintf("%s@base", workspace), "other", workspace, "name_status",
                     true);
}

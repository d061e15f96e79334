#include "client/flows/ask.h"

#include "client/proto/wire.h"
#include "fs/base/io.h"

#include <stdarg.h>

DEFINE_CLEANUP(snapfs, snapfs_close)

int ask_store(const char *store, json_t *request, const struct snapfs_streams *streams,
              json_t **answer)
{
    AUTO_JSON json_t *owned = request;
    AUTO(snapfs_closep) snapfs *client = NULL;
    AUTO_BUF struct buf text = {0};
    AUTO_FREE char *reply = NULL;
    int r = json_encode(owned, &text) ?: snapfs_connect(store, 0, &client, &reply);
    r = r ?: snapfs_request(client, text.data, streams, &reply);
    json_decref(STEAL(*answer));
    return reply && json_decode(reply, strlen(reply), answer) == 0 && r == 0 ? 0 : -1;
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
    for (size_t i = 0; i < json_array_size(rows); i++)
        if (text_is(json_array_get(rows, i), key, text))
            return json_array_get(rows, i);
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

json_t *own_environment(void)
{
    AUTO_JSON json_t *variables = json_array();
    for (char **variable = environ; *variable; variable++)
        if (json_push(variables, json_bytes(*variable)) < 0)
            return NULL;
    return STEAL(variables);
}

/*
 * Requests as JSON values. Here and in the modules above, a function with an `answer` gives 0 and
 * a result there, or a negative number and an {"error"} object, which is NULL without memory.
 */
#pragma once

#include "client/lib/snapfs.h"
#include "client/proto/json.h"

#include <string.h>

/*
 * Makes a request, whose reference it takes over, on a connection of its own. `store` and `streams`
 * may be NULL. What `answer` held is released.
 */
int ask_store(const char *store, json_t *request, const struct snapfs_streams *streams,
              json_t **answer);

static inline int ask_daemon(json_t *request, json_t **answer)
{
    return ask_store(NULL, request, NULL, answer);
}

/* Replaces `answer` with an error of the client's own, and gives -1. */
int refuse(json_t **answer, int result, const char *hint, const char *format, ...) PRINTF_LIKE(4);

static inline bool text_is(const json_t *object, const char *key, const char *text)
{
    return json_text(object, key) && text && strcmp(json_text(object, key), text) == 0;
}

static inline bool failed_with(const json_t *answer, const char *code)
{
    return text_is(json_object_get(answer, "error"), "code", code);
}

/* The first of an array's objects whose `key` is `text`, or NULL. */
json_t *row_with(const json_t *rows, const char *key, const char *text);

/* A new object with those of the fields that are there and not null. `keys` ends with a NULL. */
json_t *fields_of(const json_t *object, const char *const *keys);
#define FIELDS_OF(object, ...) fields_of(object, (const char *const[]){__VA_ARGS__, NULL})

/* The process's variables, as a request's "environment". */
json_t *own_environment(void);

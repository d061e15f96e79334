/*
 * Requests as JSON values. Here and in the modules above, a function with an `answer` returns 0 and
 * a result there, or a negative number and an {"error"} object, which is NULL without memory.
 */
#pragma once

#include "client/lib/snapfs.h"
#include "client/proto/wire.h"

#include <string.h>

DEFINE_CLEANUP(snapfs, snapfs_close)
#define AUTO_CLIENT AUTO(snapfs_closep)

/* snapfs_connect() to the default store, with its problem in `answer`. */
int call_connect(unsigned flags, snapfs **out, json_t **answer);

/*
 * Gives this process a client name. Its steps are tagged with that name, and its undo reverts no
 * other client's. Call it before any thread starts.
 */
void call_sign_steps(void);

/* Takes over the reference to `request`, and releases what `answer` held. `streams` may be NULL. */
int call_client(snapfs *client, json_t *request, const struct snapfs_streams *streams,
                json_t **answer);

/* The same on a connection of its own. */
int call_daemon(json_t *request, const struct snapfs_streams *streams, json_t **answer);

/* The same without streams, for a request whose other fields are given as to json_pack(). */
int call_verb(json_t **answer, const char *verb, const char *format, ...);

/* Replaces `answer` with an error of the client's own, and returns -1. */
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
#define FIELDS_OF(object, ...) fields_of(object, STRING_LIST(__VA_ARGS__))

/* The request that lists the paths which a workspace has changed since it began. */
json_t *request_changes_since_base(const char *workspace);

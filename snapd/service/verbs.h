/*
 * A verb's handler decodes its request, calls the code that does the work, and builds the result.
 */
#pragma once

#include "fs/base/units.h"
#include "fs/transfer/transfer.h"
#include "snapd/service/call.h"
#include "snapd/workspace/workspace.h"

#include <poll.h>

/* Each table ends with a NULL name. */
extern const struct verb agent_verbs[], explore_verbs[], landing_verbs[], name_verbs[],
    remote_verbs[], run_verbs[], status_verbs[], store_verbs[], up_verbs[], workspace_verbs[];

/*
 * This is also how slow work notices that its client has gone. Takes over `progress`, which may be
 * NULL.
 */
int send_progress(struct call *call, json_t *progress);
bool progress_is_due(struct call *call);

/* A struct progress's report, whose context is the call. */
int report_progress(void *call, const struct progress *progress);
#define PROGRESS_OF(call) (&(struct progress){.report = report_progress, .context = (call)})

/*
 * Finds how far behind its directory a workspace is, and tells the command line at once, since the
 * verb may take hours. put_behind() then adds that to the result.
 */
int tell_if_behind(struct call *call, const char *ref, json_int_t *out);
int put_behind(struct call *call, json_int_t behind);

/* Bytes that travel beside a request. The context is the call, or for keeping a buffer. */
#define KEPT_LIMIT (4 * MIB)
int send_content(void *context, const char *bytes, size_t length);
int keep_content(void *context, const char *bytes, size_t length);
int receive_content(void *context, struct buf *piece);

/* For a struct cancellation, whose context is the call. */
bool call_is_abandoned(void *call);

/* The run options, as fields of a struct verb. */
#define LETTER_TEXT "s"
#define LETTER_LIST "l"
#define LETTER_NUMBER "i"
#define LETTER_FLAG "b"
#define AS_FIELD(member, type, ...) " " #member ":" LETTER_##type
#define RUN_FIELDS RUN_OPTIONS(AS_FIELD)

static inline const char *text(const struct call *call, const char *field)
{
    return json_text(call->request, field);
}

static inline bool flag(const struct call *call, const char *field)
{
    return json_flag(call->request, field);
}

static inline int list(const struct call *call, const char *field, struct strings *out)
{
    return json_to_strings(json_object_get(call->request, field), out);
}

static inline struct optional_number integer(const struct call *call, const char *field)
{
    const json_t *value = json_object_get(call->request, field);
    return (struct optional_number){json_is_integer(value), json_integer_value(value)};
}

static inline int decode_options(const struct call *call, struct run_options *out)
{
    return schema_decode(&run_options_schema, call->request, 0, out);
}

/* Leaves `out` as it is if the request has no "older_than". */
static inline int decode_older_than(const struct call *call, int64_t *out)
{
    const char *age = text(call, "older_than");
    return age && parse_duration(age, out) < 0
               ? FAIL_HINT(call->caller.error, -EINVAL, DURATION_HINT,
                           "--older-than \"%s\" is not a duration", age)
               : 0;
}

static inline int open_workspace(const struct call *call, struct workspace **out)
{
    return workspace_open(&call->caller, text(call, "workspace"), out);
}

static inline bool client_has_gone(const struct call *call)
{
    return poll(&(struct pollfd){call->socket, POLLRDHUP, 0}, 1, 0) > 0;
}

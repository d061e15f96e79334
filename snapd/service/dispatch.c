#include "config.h"
#include "fs/base/clock.h"
#include "fs/base/log.h"
#include "fs/store/upkeep.h"
#include "snapd/core/stats.h"
#include "snapd/service/dot.h"
#include "snapd/service/verbs.h"

#include <ctype.h>

#define COMMON_FIELDS                                                                      \
    "protocol:I client_version:s may_replace:b verb:S directory:s environment:l client:s " \
    "time_zone:s dot:s min_version:s"
#define REQUEST_MAX (8 * MIB) /* more than exec() takes; parsed, it grows many times over */
#define THE_DAEMON "the daemon (" SNAPFS_VERSION ")"
#define MISMATCH_HINT \
    "if it is older than the client, run \"snapfs daemon stop\", which stops its runs"

static bool has_type(const json_t *value, int type)
{
    return type == 's'   ? json_is_text(value)
           : type == 'l' ? json_is_texts(value)
           : type == 'i' ? json_is_integer(value)
                         : json_is_boolean(value);
}

/* Checks the fields that `declared` names, and takes them out of `unchecked`. Null means absent. */
static int check_fields(json_t *unchecked, const char *declared, struct error *error)
{
    for (const char *word = declared; *word; word += strspn(word, " ")) {
        int length = (int)strcspn(word, ":"), type = (unsigned char)word[length + 1];
        const json_t *value = json_object_getn(unchecked, word, (size_t)length);
        if (value && !json_is_null(value) ? !has_type(value, tolower(type)) : isupper(type))
            return FAIL(error, -EINVAL, "the request's \"%.*s\" is %s", length, word,
                        value ? "of the wrong type, or holds a NUL" : "missing");
        json_object_deln(unchecked, word, (size_t)length);
        word += length + 2;
    }
    return 0;
}

const struct verb *verb_find(const char *name)
{
    static const struct verb *const groups[] = {
        workspace_verbs, landing_verbs, run_verbs, remote_verbs,  store_verbs,
        agent_verbs,     status_verbs,  up_verbs,  explore_verbs, name_verbs};
    for (size_t i = 0; i < COUNT_OF(groups); i++)
        for (const struct verb *verb = groups[i]; verb->name; verb++)
            if (strcmp(verb->name, name) == 0)
                return verb;
    return NULL;
}

/* These verbs work whatever the protocol version of the client. */
static bool works_in_every_version(const char *verb)
{
    return verb && (strcmp(verb, "status") == 0 || strcmp(verb, "shutdown") == 0);
}

static int choose_verb(json_t *request, const struct verb **out, struct error *error)
{
    if (json_number(request, "protocol") != PROTOCOL_VERSION &&
        !works_in_every_version(json_text(request, "verb")))
        return FAIL_HINT(error, -EPROTO, MISMATCH_HINT,
                         THE_DAEMON " speaks protocol %d, and the client %lld", PROTOCOL_VERSION,
                         json_number(request, "protocol"));
    AUTO_JSON json_t *unchecked = json_copy(request);
    TRY(unchecked ? check_fields(unchecked, COMMON_FIELDS, error) : -ENOMEM);
    if (strverscmp(json_text(request, "min_version") ?: "", SNAPFS_VERSION) > 0)
        return FAIL_HINT(error, -EPROTO, MISMATCH_HINT, THE_DAEMON " is too old for this client");
    const struct verb *verb = verb_find(json_text(request, "verb"));
    if (!verb)
        return FAIL_HINT(error, -EPROTO, MISMATCH_HINT, THE_DAEMON " does not know the verb \"%s\"",
                         json_text(request, "verb"));
    TRY(check_fields(unchecked, verb->fields, error));
    if (json_object_size(unchecked))
        return FAIL_HINT(error, -EPROTO, MISMATCH_HINT, THE_DAEMON " does not know \"%s\" for %s",
                         json_object_iter_key(json_object_iter(unchecked)), verb->name);
    *out = verb;
    return 0;
}

/* Adds a message and a hint if the verb gave none, and returns the error for the client. */
static int explain(const struct verb *verb, int r, bool lost_a_sync, struct error *error)
{
    if (!*error->message) {
        error_format(error, r, "%s failed", verb->name);
        LOG_EVENT("failure", "verb", verb->name, "message", error->message);
    }
    if (lost_a_sync && (r == -EIO || r == -ENOSPC || r == -EDQUOT || r == -EROFS)) {
        error_hint(error, "it may or may not have taken effect: fix the disk, run snapfs daemon "
                          "stop, and see snapfs log");
        return -EINPROGRESS;
    }
    if (r == -ENOTDIR && !error->detail)
        error->detail = "not_a_directory";
    if (r == -ENOSPC && !*error->hint)
        error_hint(error, "free some space: snapfs df shows what rm and gc would free; or "
                          "delete files under snapfs mount, and run snapfs gc --older-than 0s");
    if (r == -EBADMSG && !*error->hint)
        error_hint(error, "snapfs fsck shows what is affected");
    if (r == -EROFS && !*error->hint)
        error_hint(error, "if the disk failed a write, fix that, then run: snapfs daemon stop");
    return r;
}

static int perform(struct call *call)
{
    const struct verb *verb;
    struct error *error = call->caller.error;
    TRY(choose_verb(call->request, &verb, error));
    AUTO_STRINGS struct strings environment = {0};
    TRY(json_to_strings(json_object_get(call->request, "environment"), &environment));
    call->caller.environment = strings_array(&environment);
    call->caller.directory = json_text(call->request, "directory");
    call->caller.client = json_text(call->request, "client");
    call->caller.time_zone = json_text(call->request, "time_zone");
    call->caller.dot = json_text(call->request, "dot");
    struct store *store = call->caller.daemon->store;
    bool was_sound = !store_lost_a_sync(store);
    int64_t started = clock_steady();
    int r = dot_prepare(call, verb->name) ?: verb->handle(call);
    stats_note_request(call->caller.daemon->stats, verb->name, clock_steady() - started, r < 0);
    if (r == 0 && !call->result)
        r = -ENOMEM;
    return r < 0 ? explain(verb, r, was_sound && store_lost_a_sync(store), error) : r;
}

/* The list goes in before the result's other fields, of which there is at least one. */
static int send_with_list(const struct call *call)
{
    AUTO_BUF struct buf others = {0}, text = {0};
    TRY(json_encode(call->result, &others));
    TRY(buf_printf(&text, "{\"result\":{\"%s\":[%s],%s}", call->list_name, buf_text(&call->list),
                   others.data + 1));
    return wire_send(call->socket, CHANNEL_MESSAGE, text.data, text.length);
}

static json_t *refusal(int r, const struct error *error)
{
    json_t *answer = wire_error(r, error);
    if (error->detail)
        json_object_set_new(json_object_get(answer, "error"), "detail", json_string(error->detail));
    return answer;
}

int request_receive(int socket, json_t **out)
{
    AUTO_BUF struct buf payload = {0};
    AUTO_JSON json_t *message = NULL;
    if (TRY(wire_receive(socket, &payload)) != CHANNEL_MESSAGE)
        return 0;
    TRY(payload.length > REQUEST_MAX ? -EPROTO
                                     : json_decode(payload.data, payload.length, &message));
    if (json_object_get(message, "verb") || !json_object_get(message, "signal"))
        *out = STEAL(message);
    return 0;
}

int dispatch(struct daemon *daemon, int socket, json_t *request)
{
    struct error error = {0};
    struct call call = {
        .caller = {.daemon = daemon, .error = &error}, .socket = socket, .request = request};
    int r = perform(&call);
    AUTO_JSON json_t *result = call.result;
    AUTO_BUF struct buf list = call.list;
    if (r == 0 && call.list_name)
        TRY(send_with_list(&call));
    else
        TRY(wire_send_message(socket, r < 0             ? refusal(r, &error)
                                      : call.is_refusal ? json_incref(result)
                                                        : json_pack("{s:O}", "result", result)));
    return r == -ECONNRESET || r == -ECANCELED ? r : 0;
}

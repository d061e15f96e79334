#include "client/flows/exploration.h"

#include "client/proto/run_options.h"
#include "fs/base/thread.h"

void explore_candidates_free(struct explore_candidates *candidates)
{
    ARRAY_EACH (candidate, candidates)
        buf_free(&candidate->patch);
    ARRAY_FREE(candidates);
}

#define AS_KEY(member, ...) #member,

json_t *run_fields_of(const json_t *request)
{
    AUTO_JSON json_t *fields = FIELDS_OF(request, RUN_OPTIONS(AS_KEY) "environment");
    if (!json_object_get(fields, "environment") &&
        json_put(fields, "environment", own_environment()) < 0)
        return NULL;
    return STEAL(fields);
}

static size_t jobs_of(const json_t *request)
{
    json_int_t jobs = json_is_integer(json_object_get(request, "jobs"))
                          ? json_number(request, "jobs")
                          : cpu_count();
    return jobs < 0 ? 0 : (size_t)jobs;
}

int exploration_read(const json_t *request, struct exploration *out)
{
    json_t *until_fail = json_object_get(request, "until_fail"),
           *protect = json_object_get(request, "protect");
    *out = (struct exploration){
        .ref = json_text(request, "ref") ?: json_text(request, "workspace"),
        .test = json_text(request, "test"),
        .score = json_text(request, "score"),
        .name = json_text(request, "name"),
        .jobs = jobs_of(request),
        .first = json_flag(request, "first"),
        .merge = json_flag(request, "merge"),
        .keep = json_flag(request, "keep"),
        .no_services = json_flag(request, "no_services") ||
                       json_is_false(json_object_get(request, "services")),
        .until_fail = json_is_integer(until_fail) ? until_fail : NULL,
        .protect = json_array_size(protect) ? protect : NULL,
        .directory = json_text(request, "directory"),
        .dot = json_text(request, "dot"),
        .time_zone = json_text(request, "time_zone"),
        .run_fields = run_fields_of(request),
        .cancel = -1,
    };
    return out->run_fields ? 0 : -ENOMEM;
}

int explore_default_cwd(const struct exploration *exploration, const char *cwd)
{
    return cwd && !json_text(exploration->run_fields, "cwd")
               ? json_put(exploration->run_fields, "cwd", json_bytes(cwd))
               : 0;
}

json_t *explore_environment(const struct exploration *exploration)
{
    return json_deep_copy(json_object_get(exploration->run_fields, "environment"));
}

int explore_connect(const struct exploration *exploration, snapfs **out, json_t **answer)
{
    if (!exploration->connect)
        return call_connect(0, out, answer);
    int r = exploration->connect(exploration->connect_context, out);
    return r < 0 ? refuse(answer, r, "try fewer jobs", "cannot create a connection: %s",
                          error_text(r))
                 : 0;
}

int explore_request(const struct exploration *exploration, json_t *request,
                    const struct snapfs_streams *streams, json_t **answer)
{
    AUTO_JSON json_t *owned = request;
    AUTO_CLIENT snapfs *client = NULL;
    json_put(request, "directory", json_bytes(exploration->directory));
    if (exploration->dot)
        json_put(request, "dot", json_bytes(exploration->dot));
    if (exploration->time_zone)
        json_put(request, "time_zone", json_bytes(exploration->time_zone));
    return explore_connect(exploration, &client, answer) < 0
               ? -1
               : call_client(client, STEAL(owned), streams, answer);
}

#include "client/serve/daemon.h"

#include "client/serve/failure.h"

int daemon_failure(const json_t *answer, struct error *error)
{
    static const struct {
        const char *code;
        int result;
    } results[] = {{"not_found", -ENOENT},    {"exists", -EEXIST},   {"invalid", -EINVAL},
                   {"limit", -EFBIG},         {"no_space", -ENOSPC}, {"permission", -EACCES},
                   {"unavailable", -ENOTSUP}, {"busy", -EBUSY},      {"unreachable", NOT_RUNNING},
                   {"protocol", -EINVAL},     {"timeout", -ETIME}};
    const json_t *problem = json_object_get(answer, "error");
    error_format(error, 0, "%s", json_text(problem, "message") ?: error_text(-ENOMEM));
    error_hint(error, "%s", json_text(problem, "hint") ?: "");
    for (size_t i = 0; i < COUNT_OF(results); i++)
        if (failed_with(answer, results[i].code))
            return results[i].result;
    return -EIO;
}

int daemon_ask(json_t *request, json_t **result, struct error *error)
{
    AUTO_JSON json_t *answer = NULL;
    if (call_daemon(request, NULL, &answer) < 0)
        return daemon_failure(answer, error);
    if (result)
        *result = STEAL(answer);
    return 0;
}

#include "client/serve/failure.h"

static const struct outcome {
    unsigned status;
    const char *code; /* in the Connect protocol */
    int results[8];
} outcomes[] = {
    {400, "invalid_argument", {-EINVAL, -ENOTDIR, -EISDIR, -ELOOP, -ENAMETOOLONG, -ERANGE}},
    {400, "failed_precondition", {WRONG_STATE, -ENOTEMPTY, -EXDEV, -EBUSY}},
    {401, "unauthenticated", {UNAUTHENTICATED}},
    {403, "permission_denied", {-EACCES, -EPERM, -EROFS}},
    {404, "not_found", {-ENOENT}},
    {409, "already_exists", {-EEXIST}},
    {413, "invalid_argument", {-EFBIG, -E2BIG}},
    {415, "unimplemented", {-EMEDIUMTYPE}},
    {429, "resource_exhausted", {OVER_LIMIT, -EMFILE, -EAGAIN}},
    {501, "unimplemented", {-ENOTSUP}},
    {502, "unavailable", {NOT_RUNNING}},
    {504, "deadline_exceeded", {-ETIME}},
    {507, "resource_exhausted", {-ENOSPC, -EDQUOT}},
    {500, "internal", {0}},
};

static const struct outcome *outcome_of(int result)
{
    const struct outcome *outcome = outcomes;
    for (; *outcome->results; outcome++)
        for (const int *each = outcome->results; *each; each++)
            if (*each == result)
                return outcome;
    return outcome;
}

static json_t *describe(int result, const struct error *error, json_t *code)
{
    AUTO_BUF struct buf whole = {0}, text = {0};
    buf_printf(&whole, "%s%s%s", *error->message ? error->message : error_text(result),
               *error->hint ? "; " : "", error->hint);
    utf8_add_lossy(buf_text(&whole), whole.length, &text);
    return json_pack("{s:o, s:s}", "code", code, "message", buf_text(&text));
}

json_t *failure_for_rpc(int result, const struct error *error)
{
    return describe(result, error, json_string(outcome_of(result)->code));
}

json_t *failure_for_rest(int result, const struct error *error)
{
    return describe(result, error, json_integer(failure_status(result)));
}

unsigned failure_status(int result)
{
    return outcome_of(result)->status;
}

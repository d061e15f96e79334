#include "snapd/landing/origin_write.h"

enum {
    ATTEMPTS = 3
};

int origin_write_retrying(struct origin *origin, int (*attempt)(void *context), void *context)
{
    for (int failures = 0; failures < ATTEMPTS;) {
        *origin->caller->error = (struct error){0};
        int r = attempt(context);
        origin->depth = SCAN_WHOLE;
        if (r == -ESTALE)
            failures++;
        else if (r <= 0)
            return r;
    }
    return -EBUSY;
}

int origin_stage(const struct origin *origin, struct host_write *write)
{
    host_write_sweep(origin->fd, &origin->scan.leftovers, INT64_MAX);
    int r = host_write_stage(write);
    return r < 0 ? origin_explain_write(origin, write, r) : 0;
}

int origin_explain_write(const struct origin *origin, const struct host_write *write, int result)
{
    struct error *error = origin->caller->error;
    const char *top = origin->path.data;
    if (result == -ESTALE)
        return FAIL_HINT(
            error, result,
            "stop what keeps changing it and repeat the command, or name other paths after --",
            "%s/%s changed just as it was to be written", top, write->culprit);
    error_format(error, result, "cannot write %s/%s", top, write->culprit);
    error_hint(error, "%s, then repeat the command",
               result == -ENOSPC || result == -EDQUOT ? "free some space there" : "fix that");
    return result;
}

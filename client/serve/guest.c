#include "client/serve/guest.h"

#include "client/serve/bounds.h"
#include "client/serve/encoding.h"

#include <sys/stat.h>

int guest_make_run(struct request *request, const char *const *arguments, json_t **out)
{
    AUTO_JSON json_t *command = json_pack("[s]", GUEST_PROGRAM), *run = NULL;
    for (; *arguments; arguments++)
        TRY(json_push(command, json_bytes(*arguments)));
    TRY(bounds_make_run(request, (struct run_wish){.command = STEAL(command)}, &run));
    /* It needs no network, and a secret would be masked in nothing that is kept. */
    json_object_del(run, "allow");
    json_object_del(run, "secret");
    /* --timeout is for commands: a watch or a transfer lasts as long as its client wants. */
    TRY(json_put(run, "fleeting", json_true()) ?: json_put(run, "timeout", json_string("0")));
    *out = STEAL(run);
    return 0;
}

int guest_start(struct request *request, const char *const *arguments, struct job **out)
{
    json_t *run = NULL;
    return guest_make_run(request, arguments, &run) ?: job_start(run, out);
}

json_int_t guest_number(const json_t *record, const char *name)
{
    return strtoll(json_text(record, name) ?: "0", NULL, 10);
}

static int check_record(const json_t *record, struct error *error)
{
    json_int_t number = guest_number(record, "errno");
    const char *path = json_text(record, "path") ?: "";
    if (number == ENOENT)
        return FAIL(error, -ENOENT, "path '%s' does not exist", path);
    if (number == EINVAL)
        return FAIL(error, -EINVAL, "path '%s' does not support this operation", path);
    if (number == ENOBUFS)
        return FAIL(error, OVER_LIMIT,
                    "events for '%s' were lost, because they were not read fast enough", path);
    return number > 0 && number < INT16_MAX ? FAIL_ERRNO(error, -(int)number, "path '%s'", path)
                                            : 1;
}

int guest_next(struct request *request, struct job *job, int timeout_ms, json_t **record)
{
    json_t *next = NULL;
    while (!TRY(record_take(&job->received, &next))) {
        if (job->received.length > BODY_BYTES_MAX)
            return -EFBIG;
        if (TRY(job_receive(job, request, timeout_ms)))
            continue;
        int r = job_result(job, &request->error);
        return r < 0 ? sandbox_check(request->sandbox, &request->error) ?: r : 0;
    }
    json_decref(*record);
    *record = next;
    return check_record(next, &request->error);
}

int guest_finish(struct request *request, struct job *job, json_t **last)
{
    int r;
    while ((r = guest_next(request, job, -1, last)) > 0)
        continue;
    /* A run that failed is left to end, so that the next request finds it over. */
    while (r < 0 && json_text(*last, "errno") && job_receive(job, request, -1) > 0)
        buf_resize(&job->received, 0);
    return r;
}

int guest_call(struct request *request, const char *const *arguments, json_t **last)
{
    AUTO_JOB struct job *job = NULL;
    return guest_start(request, arguments, &job) ?: guest_finish(request, job, last);
}

static struct phrase permissions_of(mode_t mode)
{
    struct phrase text = phrase("%crwxrwxrwx", S_ISDIR(mode) ? 'd' : S_ISLNK(mode) ? 'L' : '-');
    for (int bit = 0; bit < 9; bit++)
        if (!(mode & (1U << bit)))
            text.text[9 - bit] = '-';
    return text;
}

static const char *type_of(mode_t mode)
{
    return S_ISDIR(mode)   ? "FILE_TYPE_DIRECTORY"
           : S_ISLNK(mode) ? "FILE_TYPE_SYMLINK"
           : S_ISREG(mode) ? "FILE_TYPE_FILE"
                           : "FILE_TYPE_UNSPECIFIED";
}

static json_t *metadata_of(json_t *record)
{
    json_t *metadata = json_object(), *value;
    const char *name;
    json_object_foreach (record, name, value) {
        if (starts_with(name, METADATA_PREFIX))
            json_object_set(metadata, name + strlen(METADATA_PREFIX), value);
    }
    return metadata;
}

/* A symlink has the type of what it leads to, if that exists. */
json_t *guest_entry(json_t *record)
{
    const char *path = json_text(record, "path") ?: "";
    mode_t mode = (mode_t)guest_number(record, "mode");
    /* The SDKs take times from the year 1 on, and ours end in 2262. */
    json_int_t seconds = guest_number(record, "modified"), latest = INT64_MAX / SECOND - 1;
    seconds = seconds < 0 ? 0 : seconds > latest ? latest : seconds;
    struct clock_text modified =
        clock_text(seconds * SECOND + (uint32_t)guest_number(record, "nanoseconds") % SECOND);
    return json_pack("{s:s, s:s, s:s, s:s*, s:i, s:s, s:s*, s:s*, s:s, s:s*, s:o}", "name",
                     strcmp(path, "/") == 0 ? path : basename(path), "type",
                     type_of((mode_t)guest_number(record, "target_mode") ?: mode), "path", path,
                     "size", json_text(record, "size"), "mode", (int)(mode & ACCESSPERMS),
                     "permissions", permissions_of(mode).text, "owner", json_text(record, "owner"),
                     "group", json_text(record, "group"), "modifiedTime", modified.text,
                     "symlinkTarget", json_text(record, "target"), "metadata", metadata_of(record));
}

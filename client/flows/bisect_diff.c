/* The change that a bisection found. It may be a whole node_modules, so its patch is bounded. */
#include "client/flows/bisect.h"
#include "client/flows/trial.h"

enum {
    PATCH_LIMIT = 64 * 1024
};

/* Takes over the reference to `fields`. */
static int request_diff(const struct exploration *settings, const json_t *result, json_t *fields,
                        const struct snapfs_streams *streams, json_t **answer)
{
    json_object_update_new(fields, json_pack("{s:s, s:o, s:s, s:s}", "verb", "diff", "environment",
                                             explore_environment(settings), "ref",
                                             json_text(result, "last_good"), "other",
                                             json_text(result, "first_bad")));
    return explore_request(settings, fields, streams, answer);
}

static int take_within_limit(void *context, int fd, const char *bytes, size_t length)
{
    (void)fd;
    struct buf *patch = context;
    return patch->length + length > PATCH_LIMIT ? -EFBIG : buf_add(patch, bytes, length);
}

/* NULL if it is too long. */
static json_t *patch_of(const struct exploration *settings, const json_t *result, bool all)
{
    AUTO_BUF struct buf patch = {0};
    AUTO_JSON json_t *answer = NULL;
    struct snapfs_streams streams = SNAPFS_STREAMS_INIT;
    streams.take = take_within_limit;
    streams.context = &patch;
    json_t *fields =
        json_pack("{s:b, s:O}", "all", all, "paths", json_object_get(result, "diff_paths"));
    if (request_diff(settings, result, fields, &streams, &answer) < 0)
        return NULL;
    return json_stringn_nocheck(buf_text(&patch), patch.length);
}

/* The project comes first, since a test's other surroundings change all the time. */
static int add_changes(const struct exploration *settings, json_t *result)
{
    static const char *const places[] = {NULL, "home:", ".git", "tmp:"};
    TRY(json_object_update_new(result, json_pack("{s:[], s:i, s:i, s:i, s:[], s:b}", "diff_paths",
                                                 "changed", 0, "insertions", 0, "deletions", 0,
                                                 "changes", "truncated", false)));
    for (size_t i = 0; i < COUNT_OF(places); i++) {
        AUTO_JSON json_t *paths = json_pack("[s*]", places[i]), *diff = NULL;
        json_t *fields = json_pack("{s:b, s:b, s:O}", "all", true, "stat", true, "paths", paths);
        if (request_diff(settings, result, fields, NULL, &diff) < 0 && i == 0)
            return json_put(result, "diff_error", STEAL(diff));
        if (json_number(diff, "changed"))
            return json_put(result, "diff_paths", STEAL(paths))
                       ?: json_object_update_new(result,
                                                 FIELDS_OF(diff, "changed", "insertions",
                                                           "deletions", "changes", "truncated"));
    }
    return 0;
}

int bisect_add_diff(const struct exploration *settings, json_t *result)
{
    TRY(add_changes(settings, result));
    json_t *whole = patch_of(settings, result, true);
    TRY(json_put(result, "patch", whole ?: patch_of(settings, result, false) ?: json_string("")));
    return json_put(result, "patch_is_whole", json_boolean(whole != NULL));
}

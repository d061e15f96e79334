/* From explore's options to an exploration. */
#include "client/flows/explore.h"
#include "client/cli/request.h"
#include "client/cli/show.h"
#include "client/cli/signals.h"
#include "fs/base/io.h"
#include "fs/base/thread.h"

#include <fcntl.h>

static void candidates_free(struct explore_candidates *candidates)
{
    ARRAY_EACH (candidate, candidates)
        buf_free(&candidate->patch);
    ARRAY_FREE(candidates);
}

static int read_candidates(const json_t *given, struct explore_candidates *out, json_t **answer)
{
    JSON_EACH (choice, given) {
        const char *file = json_text(choice, "patch");
        TRY(ARRAY_PUSH(out, (struct explore_candidate){json_text(choice, "try"), file, {0}}));
        struct buf *patch = &out->items[choice_index].patch;
        int r = !file                    ? 0
                : strcmp(file, "-") == 0 ? read_rest(STDIN_FILENO, patch)
                                         : read_file(AT_FDCWD, file, patch);
        if (r < 0)
            return refuse(answer, r, "", "cannot read the patch %s: %s", file, error_text(r));
    }
    return 0;
}

static size_t jobs_of(const json_t *request)
{
    json_int_t jobs = json_object_get(request, "jobs") ? json_number(request, "jobs") : cpu_count();
    return jobs < 0 ? 0 : (size_t)jobs;
}

int request_explore(const struct invocation *invocation, json_t **answer)
{
    const json_t *request = invocation->request;
    AUTO(candidates_free) struct explore_candidates candidates = {0};
    AUTO_JSON json_t *run_fields = run_fields_of(request);
    TRY(run_fields ? 0 : -ENOMEM);
    TRY(read_candidates(json_object_get(request, CHOICES_FIELD), &candidates, answer));
    AUTO_FREE char *directory = getcwd(NULL, 0);
    AUTO_CLOSE int interruptions = catch_interruptions();
    size_t lines = 0;
    struct exploration exploration = {
        .ref = json_text(request, "ref"),
        .test = json_text(request, "test"),
        .score = json_text(request, "score"),
        .name = json_text(request, "name"),
        .candidates = candidates.items,
        .count = candidates.count,
        .jobs = jobs_of(request),
        .first = json_flag(request, "first"),
        .merge = json_flag(request, "merge"),
        .keep = json_flag(request, "keep"),
        .until_fail = json_object_get(request, "until_fail"),
        .protect = json_object_get(request, "protect"),
        .directory = directory,
        .run_fields = run_fields,
        .cancel = interruptions,
        .watch = is_capable_terminal(stderr) ? show_live : NULL,
        .context = &lines,
    };
    int r = explore(&exploration, answer);
    erase_live(&lines);
    fflush(stderr);
    return r;
}

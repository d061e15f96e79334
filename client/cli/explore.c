/* From the options of explore and bisect to an exploration. */
#include "client/flows/explore.h"
#include "client/cli/request.h"
#include "client/cli/show.h"
#include "client/cli/signals.h"
#include "client/flows/bisect.h"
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

/* What both commands need while their tests run. */
struct testing {
    struct exploration exploration;
    char *directory;
    size_t lines; /* that are live on the terminal */
};

static void testing_release(struct testing *testing)
{
    erase_live(&testing->lines);
    fflush(stderr);
    json_decref(testing->exploration.run_fields);
    close_fd(&testing->exploration.cancel);
    free(testing->directory);
}

static int testing_begin(const json_t *request, void (*watch)(void *lines, const json_t *rows),
                         struct testing *out)
{
    out->directory = own_directory();
    out->lines = 0;
    out->exploration = (struct exploration){
        .ref = json_text(request, "ref") ?: json_text(request, "workspace"),
        .test = json_text(request, "test"),
        .score = json_text(request, "score"),
        .name = json_text(request, "name"),
        .jobs = jobs_of(request),
        .first = json_flag(request, "first"),
        .merge = json_flag(request, "merge"),
        .keep = json_flag(request, "keep"),
        .no_services = json_flag(request, "no_services"),
        .until_fail = json_object_get(request, "until_fail"),
        .protect = json_object_get(request, "protect"),
        .directory = out->directory,
        .run_fields = run_fields_of(request),
        .cancel = catch_interruptions(),
        .watch = is_capable_terminal(stderr) ? watch : NULL,
        .context = &out->lines,
    };
    return out->exploration.run_fields ? 0 : -ENOMEM;
}

int request_explore(const struct invocation *invocation, json_t **answer)
{
    AUTO(candidates_free) struct explore_candidates candidates = {0};
    TRY(read_candidates(json_object_get(invocation->request, CHOICES_FIELD), &candidates, answer));
    AUTO(testing_release) struct testing testing;
    TRY(testing_begin(invocation->request, show_live, &testing));
    testing.exploration.candidates = candidates.items;
    testing.exploration.count = candidates.count;
    return explore(&testing.exploration, answer);
}

int request_bisect(const struct invocation *invocation, json_t **answer)
{
    AUTO(testing_release) struct testing testing;
    TRY(testing_begin(invocation->request, show_bisect_live, &testing));
    return bisect(&testing.exploration, json_text(invocation->request, "good"), answer);
}

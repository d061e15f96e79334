/* From the options of explore and bisect to an exploration. */
#include "client/flows/explore.h"
#include "client/cli/request.h"
#include "client/cli/show.h"
#include "client/cli/signals.h"
#include "client/flows/bisect.h"
#include "fs/base/io.h"

#include <fcntl.h>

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

/* What both commands need while their tests run. */
struct testing {
    struct exploration exploration;
    char *directory;
    size_t lines; /* of the table on the terminal */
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
    TRY(exploration_read(request, &out->exploration));
    out->exploration.directory = out->directory;
    out->exploration.cancel = catch_interruptions();
    out->exploration.watch = is_capable_terminal(stderr) ? watch : NULL;
    out->exploration.context = &out->lines;
    return 0;
}

int request_explore(const struct invocation *invocation, json_t **answer)
{
    AUTO(explore_candidates_free) struct explore_candidates candidates = {0};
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

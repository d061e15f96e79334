/* `explore` and `bisect`, for clients that cannot call client/flows themselves. */
#include "client/flows/bisect.h"
#include "client/flows/explore.h"
#include "fs/base/phrase.h"
#include "snapd/service/inner_clients.h"
#include "snapd/service/verbs.h"

#define PATCHES_LIMIT (64 * MIB) /* all are in memory */

struct testing {
    struct inner_clients clients;
    struct exploration exploration;
    struct explore_candidates candidates;
    struct strings given, patch_names;
};

static void testing_release(struct testing *testing)
{
    inner_clients_close(&testing->clients);
    json_decref(testing->exploration.run_fields);
    explore_candidates_free(&testing->candidates);
    strings_free(&testing->given);
    strings_free(&testing->patch_names);
}

/* The client cancels by closing its end, or only the half that it writes to. */
static int testing_begin(const struct call *call, struct testing *testing)
{
    inner_clients_open(&testing->clients, call->caller.daemon);
    struct exploration *exploration = &testing->exploration;
    TRY(exploration_read(call->request, exploration));
    exploration->cancel = call->socket;
    exploration->connect = inner_clients_connect;
    exploration->connect_context = &testing->clients;
    return 0;
}

/* Passes on what a flow answered. A daemon that stops has cancelled it, and so found nothing. */
static int pass_on_answer(struct call *call, int r, json_t *answer)
{
    call->result = answer;
    call->is_refusal = r < 0;
    return call->caller.daemon->closing && !json_text(answer, "winner")
               ? FAIL(call->caller.error, -ECANCELED, "the daemon is stopping, and stops its runs")
               : 0;
}

static int receive_patches(struct call *call, struct buf *out)
{
    for (AUTO_BUF struct buf piece = {0};;) {
        TRY(receive_content(call, &piece));
        if (!piece.length)
            return 0;
        if (out->length + piece.length > PATCHES_LIMIT)
            return FAIL_HINT(call->caller.error, -EFBIG, "the command line takes larger ones",
                             "the patches of one request hold up to 64 MiB");
        TRY(buf_add(out, piece.data, piece.length));
    }
}

/* Each is try:COMMAND, or patch:SIZE for the next bytes of the input. */
static int read_candidates(struct call *call, struct testing *testing)
{
    AUTO_BUF struct buf patches = {0};
    TRY(list(call, "candidates", &testing->given) ?: receive_patches(call, &patches));
    size_t used = 0;
    ARRAY_EACH (word, &testing->given) {
        const char *value = strchrnul(*word, ':') + 1;
        struct explore_candidate candidate = {.command = starts_with(*word, "try:") ? value : NULL};
        size_t size = starts_with(*word, "patch:") ? strtoull(value, NULL, 10) : SIZE_MAX;
        if (!candidate.command && size > patches.length - used)
            return FAIL(call->caller.error, -EINVAL,
                        "\"%.100s\" is neither try:COMMAND nor patch:SIZE of the input", *word);
        TRY(strings_printf(&testing->patch_names, "%zu.patch", testing->candidates.count + 1));
        candidate.patch_name = testing->patch_names.items[testing->candidates.count];
        TRY(ARRAY_PUSH(&testing->candidates, candidate));
        if (!candidate.command) {
            TRY(buf_add(&ARRAY_LAST(&testing->candidates)->patch, buf_text(&patches) + used, size));
            used += size;
        }
    }
    testing->exploration.candidates = testing->candidates.items;
    testing->exploration.count = testing->candidates.count;
    return 0;
}

static int handle_explore(struct call *call)
{
    AUTO(testing_release) struct testing testing = {0};
    json_t *answer = NULL;
    TRY(testing_begin(call, &testing) ?: read_candidates(call, &testing));
    int r = explore(&testing.exploration, &answer);
    return pass_on_answer(call, r, answer);
}

static int handle_bisect(struct call *call)
{
    AUTO(testing_release) struct testing testing = {0};
    json_t *answer = NULL;
    TRY(testing_begin(call, &testing));
    int r = bisect(&testing.exploration, text(call, "good"), &answer);
    return pass_on_answer(call, r, answer);
}

#define TEST_FIELDS " test:s jobs:i until_fail:i services:b" RUN_FIELDS

const struct verb explore_verbs[] = {
    {"explore", handle_explore,
     "ref:S candidates:l score:s protect:l name:s first:b merge:b keep:b" TEST_FIELDS},
    {"bisect", handle_bisect, "workspace:S good:s" TEST_FIELDS},
    {0},
};

/* All forks are made at once, from one snapshot. */
#include "client/flows/explore.h"

#include "client/flows/ref.h"
#include "client/flows/trials.h"
#include "fs/base/phrase.h"

struct search {
    const struct exploration *exploration;
    json_t *here;        /* what "." means, if the ref starts with that */
    json_t *forked;      /* the result of the fork */
    snapfs *reservation; /* while it is open, prune leaves the forks that wait for their turn */
    struct trials trials;
};

static void search_release(struct search *search)
{
    json_decref(search->here);
    json_decref(search->forked);
    trials_release(&search->trials);
    snapfs_closep(&search->reservation);
}

/* The forks have names, so their runs would not start where one through "." does. */
static int choose_directory(struct search *search, json_t **answer)
{
    const struct exploration *exploration = search->exploration;
    if (!ref_is_of_dot(exploration->ref))
        return 0;
    TRY(explore_request(exploration, json_pack("{s:s, s:s}", "verb", "locate", "workspace", "."),
                        NULL, answer));
    search->here = STEAL(*answer);
    return explore_default_cwd(exploration, json_text(search->here, "cwd"));
}

static int reserve(struct search *search, const char *stem, json_t **answer)
{
    AUTO_JSON json_t *names = json_array();
    for (size_t i = 1; i <= search->exploration->count; i++)
        TRY(json_push(names, json_bytes(phrase("%s-%zu", stem, i).text)));
    TRY(explore_connect(search->exploration, &search->reservation, answer));
    return call_client(search->reservation,
                       json_pack("{s:s, s:O}", "verb", "reserve", "names", names), NULL, answer);
}

/* Unless a name was given, the daemon gives out the next of try1, try2 and so on. */
static int fork_all(struct search *search)
{
    const struct exploration *exploration = search->exploration;
    if (!exploration->name)
        TRY(explore_request(exploration, json_pack("{s:s}", "verb", "exploring"), NULL,
                            &search->forked));
    AUTO_JSON json_t *stem = json_bytes(exploration->name ?: json_text(search->forked, "name"));
    TRY(reserve(search, json_string_value(stem) ?: "", &search->forked));
    json_t *request =
        json_pack("{s:s, s:o, s:[O], s:I}", "verb", "fork", "ref", json_bytes(exploration->ref),
                  "names", stem, "count", (json_int_t)exploration->count);
    return explore_request(exploration, request, NULL, &search->forked);
}

static const char *fork_name(const struct search *search, size_t index)
{
    return json_string_value(json_array_get(json_object_get(search->forked, "workspaces"), index));
}

static int prepare_trials(struct search *search)
{
    const struct exploration *exploration = search->exploration;
    for (size_t i = 0; i < exploration->count; i++) {
        const struct explore_candidate *candidate = &exploration->candidates[i];
        json_t *row = json_pack("{s:s, s:o, s:n, s:n, s:n, s:n, s:n, s:i}", "workspace",
                                fork_name(search, i), candidate->command ? "try" : "patch",
                                json_bytes(candidate->command ?: candidate->patch_name), "snapshot",
                                "changed", "insertions", "deletions", "score", "protected", 0);
        TRY(trials_add(
            &search->trials,
            (struct trial){.candidate = candidate, .workspace = fork_name(search, i), .row = row}));
    }
    return 0;
}

static bool beats(const json_t *row, const json_t *best)
{
    const json_t *score = json_object_get(row, "score"), *other = json_object_get(best, "score");
    return !best || (json_is_real(score) &&
                     (!json_is_real(other) || json_real_value(score) > json_real_value(other)));
}

static const char *choose_winner(const json_t *rows)
{
    const json_t *best = NULL;
    JSON_EACH (row, rows)
        if (json_flag(row, "passed") && beats(row, best))
            best = row;
    return json_text(best, "workspace");
}

static int remove_all_but(const struct search *search, const char *winner, json_t **answer)
{
    AUTO_JSON json_t *targets = json_array();
    for (size_t i = 0; i < search->exploration->count; i++)
        if (!winner || strcmp(winner, fork_name(search, i)) != 0)
            TRY(json_push(targets, json_string(fork_name(search, i))));
    if (!json_array_size(targets))
        return 0;
    return explore_request(
        search->exploration,
        json_pack("{s:s, s:O, s:b}", "verb", "rm", "targets", targets, "force", true), NULL,
        answer);
}

static json_t *merge_winner(const struct exploration *exploration, const char *winner)
{
    json_t *answer = NULL;
    explore_request(
        exploration,
        json_pack("{s:s, s:o, s:o, s:s}", "verb", "merge", "environment",
                  explore_environment(exploration), "workspace",
                  json_stringn_nocheck(exploration->ref, strcspn(exploration->ref, "@")), "ref",
                  winner),
        NULL, &answer);
    return answer;
}

/* A glob that matches nothing still keeps new files out, but more likely it is mistyped. */
static void note_unmatched_globs(const struct search *search, json_t *answer)
{
    const json_t *globs = search->exploration->protect;
    AUTO_JSON json_t *result = NULL;
    if (json_array_size(globs) &&
        explore_request(search->exploration,
                        json_pack("{s:s, s:O, s:o}", "verb", "match", "ref",
                                  json_object_get(search->forked, "snapshot"), "globs",
                                  json_deep_copy(globs)),
                        NULL, &result) == 0)
        json_put(answer, "unmatched_protect", json_incref(json_object_get(result, "unmatched")));
}

/* Errors from here on are reported beside the result, which must not be lost. */
static int conclude(struct search *search, json_t **answer)
{
    const struct exploration *exploration = search->exploration;
    AUTO_JSON json_t *rows = trials_rows(&search->trials), *removal = NULL;
    const char *winner = search->trials.interrupted ? NULL : choose_winner(rows);
    *answer = json_pack("{s:s?, s:O, s:O, s:b, s:[]}", "winner", winner, "candidates", rows,
                        "snapshot", json_object_get(search->forked, "snapshot"), "interrupted",
                        search->trials.interrupted, "unmatched_protect");
    json_put(*answer, "behind", json_incref(json_object_get(search->forked, "behind")));
    if (json_flag(search->here, "with_origin"))
        json_put(*answer, "origin", json_bytes(json_text(search->here, "origin")));
    note_unmatched_globs(search, *answer);
    if (!search->trials.interrupted)
        explore_summary_save(exploration, *answer);
    if (!exploration->keep && remove_all_but(search, winner, &removal) < 0)
        json_put(*answer, "cleanup", STEAL(removal));
    json_put(*answer, "removed", json_incref(json_object_get(removal, "removed")) ?: json_array());
    if (winner && exploration->merge)
        json_put(*answer, "merge", merge_winner(exploration, winner));
    return *answer ? 0 : -1;
}

static int check(const struct exploration *exploration, json_t **answer)
{
    TRY(trials_check(exploration, answer));
    if (!exploration->count)
        return refuse(answer, -EINVAL, "give --try or --patch", "there is no candidate");
    if (json_flag(exploration->run_fields, "detach") ||
        json_flag(exploration->run_fields, "discard"))
        return refuse(answer, -EINVAL, "leave out --detach and --discard",
                      "explore waits for its runs, and needs what they change");
    if (exploration->merge && (*exploration->ref == '@' || ref_is_of_run(exploration->ref)))
        return refuse(answer, -EINVAL, "explore WS or WS@LABEL",
                      "--merge needs a workspace to merge into");
    if (exploration->merge && ref_is_of_origin(exploration->ref))
        return refuse(answer, -EINVAL, "leave it out, and snapfs apply the winner",
                      "--merge needs a workspace, and %s is the directory itself",
                      exploration->ref);
    return 0;
}

int explore(const struct exploration *given, json_t **answer)
{
    AUTO_JSON json_t *file = NULL;
    struct exploration settled = *given;
    const struct exploration *exploration = &settled;
    if (!given->test || !given->protect)
        TRY(trials_take_defaults(&settled, given->ref, &file, answer));
    TRY(check(exploration, answer));
    AUTO(search_release)
    struct search search = {.exploration = exploration, .trials.exploration = exploration};
    TRY(choose_directory(&search, answer));
    if (fork_all(&search) < 0) {
        *answer = STEAL(search.forked);
        return -1;
    }
    if (prepare_trials(&search) == 0 && trials_run(&search.trials, answer) == 0)
        return conclude(&search, answer);
    AUTO_JSON json_t *removal = NULL;
    remove_all_but(&search, NULL, &removal);
    return -1;
}

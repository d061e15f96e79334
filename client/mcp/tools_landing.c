/* The tools that compare, merge and apply work. */
#include "client/flows/bisect.h"
#include "client/flows/explore.h"
#include "client/mcp/bounds.h"
#include "client/mcp/tool.h"
#include "client/mcp/truncate.h"
#include "fs/base/thread.h"
#include "fs/base/utf8.h"

enum {
    CANDIDATES_LIMIT = 32, /* so that each has a useful share of the result */
    CHANGES_SHARE = 4,
    COMMAND_SHOWN = 80,
};

static int show_diff(struct tool_call *call)
{
    size_t budget = call->settings->budget;
    json_t *fields = tool_with_environment(
        call, FIELDS_OF(call->arguments, "ref", "other", "paths", "all", "stat"));
    if (json_flag(call->arguments, "stat"))
        return tool_request(call, "diff", fields) ?: truncate_list_page(call, "changes");
    AUTO_EXCERPT struct excerpt patch = {.limit = budget - budget / CHANGES_SHARE,
                                         .start = (uint64_t)json_number(call->arguments, "offset")};
    TRY(tool_gather(call, "diff", fields, &patch));
    if (json_object_get(call->arguments, "offset"))
        return tool_answer(call, json_object()) ?: truncate_page(call->answer, "patch", &patch, 0);
    TRY(truncate_list(call->answer, "changes", budget / CHANGES_SHARE));
    return truncate_ends(call->answer, "patch", &patch, "diff again with");
}

static int truncate_landing(json_t *result, size_t budget)
{
    TRY(truncate_list(result, "conflicts", budget / 2));
    TRY(truncate_list(result, "changes", budget / CHANGES_SHARE));
    TRY(truncate_list(result, "passed_over", budget / CHANGES_SHARE));
    return truncate_list(result, "review", budget / CHANGES_SHARE);
}

static int land(struct tool_call *call)
{
    TRY(tool_request(call, call->tool->name,
                     tool_with_environment(call, json_copy(call->arguments))));
    TRY(truncate_landing(call->answer, call->settings->budget));
    return json_object_get(call->answer, "error") ? -1 : 0; /* an apply that stopped part-way */
}

static int apply_patch(struct tool_call *call)
{
    const json_t *patch = json_object_get(call->arguments, "patch");
    TRY(tool_feed(call, "patch", FIELDS_OF(call->arguments, "workspace"), json_string_value(patch),
                  json_string_length(patch)));
    return truncate_landing(call->answer, call->settings->budget);
}

struct candidates {
    struct explore_candidate each[CANDIDATES_LIMIT];
    char names[CANDIDATES_LIMIT][32];
    size_t count;
};

/* The candidates borrow their texts from the arguments. */
static int read_candidates(struct tool_call *call, struct candidates *out)
{
    const json_t *patches = json_object_get(call->arguments, "patches"),
                 *commands = json_object_get(call->arguments, "commands");
    size_t count = json_array_size(patches) + json_array_size(commands);
    if (count == 0 || count > CANDIDATES_LIMIT)
        return refuse(&call->answer, -EINVAL, "", "give from 1 to %d patches and commands, not %zu",
                      CANDIDATES_LIMIT, count);
    JSON_EACH (item, patches) {
        snprintf(out->names[item_index], sizeof(out->names[item_index]), "patches[%zu]",
                 item_index);
        out->each[out->count++] = (struct explore_candidate){
            .patch_name = out->names[item_index],
            .patch = {(char *)json_string_value(item), json_string_length(item), 0}};
    }
    JSON_EACH (item, commands)
        out->each[out->count++] = (struct explore_candidate){.command = json_string_value(item)};
    return 0;
}

/* The result has only the last of each stream, so offsets into it would mislead. */
static int keep_tail(json_t *row, const char *key, size_t limit)
{
    const json_t *whole = json_object_get(row, key);
    AUTO_EXCERPT struct excerpt text = {.limit = limit};
    TRY(excerpt_add(&text, json_string_value(whole) ?: "", json_string_length(whole)));
    return truncate_tail(row, key, &text);
}

static int abridge_candidate(json_t *rows, const json_t *row, size_t budget)
{
    json_t *brief = FIELDS_OF(row, "workspace", "patch", "state", "passed", "reason", "score",
                              "changed", "insertions", "deletions", "snapshot", "run", "exit",
                              "wall_ms", "stdout", "stderr");
    const char *command = json_text(row, "try");
    TRY(json_push(rows, brief));
    if (command)
        TRY(json_put(brief, "command",
                     json_stringn_nocheck(command, utf8_prefix(command, COMMAND_SHOWN))));
    return keep_tail(brief, "stdout", budget / 2) ?: keep_tail(brief, "stderr", budget / 2);
}

static int abridge_exploration(struct tool_call *call)
{
    const json_t *all = json_object_get(call->answer, "candidates");
    size_t budget = call->settings->budget;
    AUTO_JSON json_t *rows = json_array();
    JSON_EACH (row, all)
        TRY(abridge_candidate(rows, row, budget / json_array_size(all)));
    TRY(json_put(call->answer, "candidates", STEAL(rows)));
    json_t *merge = json_object_get(call->answer, "merge");
    return merge ? truncate_landing(merge, budget / 2) : 0;
}

static int try_candidates(struct tool_call *call)
{
    const json_t *arguments = call->arguments;
    struct candidates candidates = {0};
    AUTO_JSON json_t *run_fields = NULL;
    TRY(read_candidates(call, &candidates));
    TRY(bounds_run_fields(call, argument(call, "ref"), &run_fields));
    json_decref(STEAL(call->answer));
    bool is_dot = tool_takes_as_dot(call, argument(call, "ref"));
    TRY(explore(&(struct exploration){.ref = is_dot ? "." : argument(call, "ref"),
                                      .dot = is_dot ? call->dot.text : NULL,
                                      .test = argument(call, "test"),
                                      .score = argument(call, "score"),
                                      .candidates = candidates.each,
                                      .count = candidates.count,
                                      .jobs = cpu_count(),
                                      .no_services = json_flag(call->arguments, "no_services"),
                                      .first = json_flag(arguments, "first"),
                                      .merge = json_flag(arguments, "merge"),
                                      .keep = json_flag(arguments, "keep"),
                                      .protect = json_object_get(arguments, "protect"),
                                      .directory = call->settings->directory,
                                      .run_fields = run_fields,
                                      .cancel = call->cancel},
                &call->answer));
    return abridge_exploration(call);
}

/* Of the tests, a model needs to see only how the first bad one failed, or else the newest. */
static int abridge_bisection(json_t *result, size_t budget)
{
    const json_t *tested = json_object_get(result, "tested"),
                 *shown = row_with(tested, "snapshot", json_text(result, "first_bad"))
                              ?: json_array_get(tested, json_array_size(tested) - 1);
    json_t *brief = FIELDS_OF(shown, "snapshot", "time", "kind", "made_by", "state", "reason",
                              "run", "exit", "stdout", "stderr");
    TRY(json_put(result, "test", brief));
    TRY(keep_tail(brief, "stdout", budget / 8) ?: keep_tail(brief, "stderr", budget / 8));
    json_object_del(result, "tested");
    TRY(truncate_list(result, "skipped", budget / 8));
    const json_t *patch = json_object_get(result, "patch");
    if (!patch)
        return 0;
    AUTO_EXCERPT struct excerpt text = {.limit = budget / 3};
    TRY(excerpt_add(&text, json_string_value(patch), json_string_length(patch)));
    if (excerpt_page(&text, 0).head < text.size)
        TRY(json_put(result, "patch_is_whole", json_false()));
    TRY(json_put(result, "patch",
                 json_stringn_nocheck(buf_text(&text.head), excerpt_page(&text, 0).head)));
    return truncate_list(result, "changes", budget / CHANGES_SHARE);
}

static int run_bisect(struct tool_call *call)
{
    AUTO_JSON json_t *run_fields = NULL;
    TRY(bounds_run_fields(call, argument(call, "workspace"), &run_fields));
    json_decref(STEAL(call->answer));
    TRY(bisect(&(struct exploration){.ref = argument(call, "workspace"),
                                     .test = argument(call, "test"),
                                     .jobs = cpu_count(),
                                     .no_services = json_flag(call->arguments, "no_services"),
                                     .directory = call->settings->directory,
                                     .run_fields = run_fields,
                                     .cancel = call->cancel},
               argument(call, "good"), &call->answer));
    return abridge_bisection(call->answer, call->settings->budget);
}

/* clang-format off */
#define PATHS_PARAMETER {"paths", TAKES_TEXTS, false, "Include only these files or directories"}
#define NO_SERVICES_PARAMETER {"no_services", TAKES_FLAG, false, "Skip the setup and the services"}
#define MARKERS_PARAMETER {"markers", TAKES_FLAG, false, "Write conflicts with conflict markers"}

const struct tool landing_tools[] = {
    {"diff",
     "Show a git patch of what apply would write to the user's directory. With other, show the "
     "changes from ref to other instead. For a fork's changes since it was created, use "
     "ref=NAME@base and other=NAME. Skips .git and ignored files.",
     PARAMETERS(REF_PARAMETER("The workspace or snapshot"),
                {"other", TAKES_REF, false, "A second ref, to compare ref with"}, PATHS_PARAMETER,
                {"stat", TAKES_FLAG, false,
                 "List the files and their changed line counts instead of a patch"},
                {"all", TAKES_FLAG, false, "Include ignored files"}, PAGE_PARAMETER),
     TOOL_READS, show_diff},
    {"patch",
     "Apply a unified diff to a workspace, either completely or not at all. The diff may "
     "change, add, rename and delete many files. One undo reverts all of it.",
     PARAMETERS(WORKSPACE_PARAMETER,
                {"patch", TAKES_BYTES, true, "The diff, in the format of git diff or diff -u"}),
     0, apply_patch},
    {"explore",
     "Test several fixes in parallel. For each candidate, forks ref, makes the change and runs "
     "the test. The passing candidate with the highest score wins, and a tie goes to the first. "
     "Keeps the winner's fork and removes the others; to bring one back, fork its snapshot in "
     "`removed`. Files that the test wrote are discarded. Returns the end of each candidate's "
     "output; call output for the rest.",
     PARAMETERS(REF_PARAMETER("The starting point of every candidate"),
                {"test", TAKES_TEXT, false,
                 "An sh command that exits with 0 on success (default: the test in snapfs.yaml)"},
                NO_SERVICES_PARAMETER,
                {"patches", TAKES_TEXTS, false, "Candidates, as unified diffs"},
                {"commands", TAKES_TEXTS, false, "Candidates, as commands that make a change"},
                {"protect", TAKES_TEXTS, false,
                 "Globs, such as tests/. Files that match are restored before the test runs, so "
                 "that a candidate cannot change them"},
                {"score", TAKES_TEXT, false,
                 "A command that prints a number, which ranks the passing candidates"},
                {"first", TAKES_FLAG, false, "Cancel the rest when one passes"},
                {"merge", TAKES_FLAG, false, "Merge the winner into ref's workspace"},
                {"keep", TAKES_FLAG, false, "Keep every fork"},
                {"timeout_seconds", TAKES_COUNT, false, "The timeout for each command"}),
     TOOL_RUNS | TOOL_WAITS, try_candidates},
    {"bisect",
     "Find the snapshot that broke a test, and show what it changed, including ignored files. "
     "Tests run on temporary forks. Use NAME.origin to search the checkpoints of the user's "
     "directory. If patch_is_whole is false, diff last_good and first_bad with all=true to see "
     "the whole change.",
     PARAMETERS({"workspace", TAKES_REF, true, "The history to search: NAME or NAME.origin"},
                {"test", TAKES_TEXT, false,
                 "An sh command that exits with 0 on success, or with 125 to skip the snapshot "
                 "(default: the test in snapfs.yaml)"},
                NO_SERVICES_PARAMETER,
                {"good", TAKES_REF, false, "A snapshot where the test passed"},
                {"timeout_seconds", TAKES_COUNT, false,
                 "The timeout for each test. A test that times out fails"}),
     TOOL_RUNS | TOOL_WAITS | TOOL_MEANS_ORIGIN, run_bisect},
    {"merge",
     "Merge the changes of a workspace or a snapshot into a workspace, with a three-way merge. "
     "If `conflicts` is not empty, nothing was written, unless you set markers.",
     PARAMETERS(WORKSPACE_PARAMETER, REF_PARAMETER("The workspace or snapshot to merge in"),
                PATHS_PARAMETER, MARKERS_PARAMETER),
     0, land},
    {"update",
     "Merge the user's latest changes into a workspace: everything that changed in their "
     "directory since the import or the last update. Call this when a result says that a "
     "workspace is behind.",
     PARAMETERS(WORKSPACE_PARAMETER, MARKERS_PARAMETER), 0, land},
    {"apply",
     "Write a workspace's changes to the user's real directory, merged with the user's own "
     "changes. If `conflicts` is not empty, nothing was written, unless you set markers.",
     PARAMETERS(REF_PARAMETER("The workspace or snapshot to apply"),
                PATHS_PARAMETER, MARKERS_PARAMETER,
                {"dry_run", TAKES_FLAG, false, "Only list what would change"}),
     TOOL_APPLIES, land},
    {0},
};
/* clang-format on */

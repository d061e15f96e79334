/* What `bisect` prints: its tests, the change that it found, and last of all the verdict. */
#include "client/cli/show.h"

#include <signal.h>

enum {
    FILES_LISTED = 50
};

void show_bisect_live(void *lines, const json_t *rows)
{
    json_int_t running = 0;
    JSON_EACH (row, rows)
        running += text_is(row, "state", "waiting") || text_is(row, "state", "testing");
    erase_live(lines);
    fprintf(stderr, "%lld tested, %lld running\n", (json_int_t)json_array_size(rows) - running,
            running);
    *(size_t *)lines = 1;
}

static void show_tests(const json_t *rows)
{
    bool colour = wants_colour(stdout);
    int snapshot = widest(rows, "snapshot", "SNAPSHOT"), run = widest(rows, "run", "RUN");
    printf("%-*s  TAKEN                STATE      %-*s     TIME\n", snapshot, "SNAPSHOT", run,
           "RUN");
    JSON_EACH (row, rows) {
        bool coloured = colour && (json_flag(row, "passed") || text_is(row, "state", "failed"));
        printf("%-*s  ", snapshot, field(row, "snapshot"));
        put_time(stdout, field(row, "time"));
        printf("  %s%-9s%s  %-*s  %6.1fs", paint(coloured, json_flag(row, "passed") ? GREEN : RED),
               field(row, "state"), unpaint(coloured), run, field(row, "run"),
               (double)json_number(row, "wall_ms") / 1000);
        put_detail("  ", json_text(row, "reason"));
        putchar('\n');
    }
}

static void show_change(const json_t *result)
{
    const json_t *patch = json_object_get(result, "patch");
    const char *place = json_string_value(json_array_get(json_object_get(result, "diff_paths"), 0));
    putchar('\n');
    show_stat(result, FILES_LISTED);
    if (json_string_length(patch)) {
        putchar('\n');
        show_patch(json_string_value(patch), json_string_length(patch));
    }
    if (json_object_get(result, "diff_error"))
        put_error("cannot show the change: ", json_object_get(result, "diff_error"));
    else if (!json_number(result, "changed"))
        puts("no file's content differs, so the test may be flaky: try --until-fail");
    else if (!json_flag(result, "patch_is_whole"))
        put_line("for the whole patch: snapfs diff %s %s --all%s%s", field(result, "last_good"),
                 field(result, "first_bad"), place ? " -- " : "", place ?: "");
    putchar('\n');
}

static void show_bound(const json_t *result, const char *key, const char *title)
{
    const json_t *row = row_with(json_object_get(result, "tested"), "snapshot", field(result, key));
    printf("%s: %s  ", title, field(row, "snapshot"));
    put_time(stdout, field(row, "time"));
    put_detail("  ", field(row, "kind"));
    put_detail(" ", json_text(row, "made_by"));
    putchar('\n');
}

static void show_culprit(const json_t *result)
{
    const json_t *skipped = json_object_get(result, "skipped");
    show_change(result);
    show_bound(result, "last_good", "last good");
    show_bound(result, "first_bad", "first bad");
    if (!json_array_size(skipped))
        return;
    fputs("these snapshots could not be tested, so one of them may be the cause: ", stdout);
    put_words(stdout, skipped);
    putchar('\n');
}

static void show_no_pass(const json_t *result)
{
    json_int_t all = json_number(result, "snapshots"),
               tested = (json_int_t)json_array_size(json_object_get(result, "tested"));
    const char *lead = text_is(result, "verdict", "untestable") ? "the test could not run"
                                                                : "the test does not pass";
    if (tested == all)
        put_line("%s at any snapshot", lead);
    else
        put_line("%s at any of the %lld snapshots tried, of %lld; name one with --good", lead,
                 tested, all);
}

void show_bisect(const json_t *result, const json_t *request)
{
    show_tests(json_object_get(result, "tested"));
    if (text_is(result, "verdict", "found"))
        show_culprit(result);
    else if (text_is(result, "verdict", "interrupted"))
        puts("interrupted");
    else if (text_is(result, "verdict", "passes"))
        put_line("the test passes at %s, the newest snapshot that could be tested",
                 field(result, "last_good"));
    else if (text_is(result, "verdict", "good_fails"))
        put_line("the test fails at %s too; name an earlier one, or leave out --good",
                 field(request, "good"));
    else
        show_no_pass(result);
}

int status_of_bisect(const json_t *result)
{
    if (text_is(result, "verdict", "interrupted"))
        return EXIT_SIGNAL + SIGINT;
    return json_text(result, "first_bad") ? 0 : EXIT_NO;
}

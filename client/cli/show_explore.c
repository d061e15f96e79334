/* The table of an exploration, live and at its end. */
#include "client/cli/show_status.h"
#include "fs/base/bytes.h"
#include "fs/base/utf8.h"

#include <signal.h>
#include <sys/ioctl.h>

/* Lines are cut at the terminal's edge while they are live, so that they can be counted. */
#define NO_WRAP "\033[?7l"
#define WRAP "\033[?7h"

enum {
    CANDIDATE_WIDTH = 32,
    USUAL_HEIGHT = 24
};

struct layout {
    FILE *stream;
    bool colour, scores;
    int name, run, candidate; /* widths */
};

static const char *candidate_of(const json_t *row)
{
    return json_text(row, "try") ?: field(row, "patch");
}

static struct layout lay_out(FILE *stream, const json_t *rows)
{
    struct layout layout = {stream,
                            wants_colour(stream),
                            false,
                            widest(rows, "workspace", "FORK"),
                            widest(rows, "run", "RUN"),
                            widest(rows, "try", "CANDIDATE")};
    layout.candidate =
        (int)min_u64(max_u64(layout.candidate, widest(rows, "patch", "")), CANDIDATE_WIDTH);
    JSON_EACH (row, rows)
        layout.scores |= json_is_number(json_object_get(row, "score"));
    return layout;
}

static void put_heading(const struct layout *layout)
{
    fprintf(layout->stream, "%-*s  STATE      %-*s     TIME  FILES        LINES  %sCANDIDATE\n",
            layout->name, "FORK", layout->run, "RUN", layout->scores ? "     SCORE  " : "");
}

static void put_candidate(const struct layout *layout, const char *text, bool padded)
{
    size_t length = 0;
    int width = 0;
    for (; text[length] && text[length] != '\n' && width < layout->candidate; width++)
        length += utf8_length(text + length, strnlen(text + length, 4)) ?: 1;
    put_text(layout->stream, phrase("%.*s", (int)length, text).text);
    fprintf(layout->stream, "%s%*s", text[length] ? "…" : "",
            padded ? layout->candidate - width + 2 + !text[length] : 0, "");
}

static void put_row(const struct layout *layout, const json_t *row)
{
    FILE *stream = layout->stream;
    const json_t *score = json_object_get(row, "score");
    bool colour = layout->colour && (text_is(row, "state", "failed") || json_flag(row, "passed"));
    fprintf(stream, "%-*s  %s%-9s%s  %-*s  %6.1fs  ", layout->name, field(row, "workspace"),
            paint(colour, json_flag(row, "passed") ? GREEN : RED), field(row, "state"),
            unpaint(colour), layout->run, json_text(row, "run") ?: "-",
            (double)json_number(row, "wall_ms") / 1000);
    if (json_is_integer(json_object_get(row, "changed")))
        fprintf(stream, "%5lld  ", json_number(row, "changed"));
    else
        fputs("    -  ", stream);
    struct phrase lines =
        phrase("+%lld -%lld", json_number(row, "insertions"), json_number(row, "deletions"));
    fprintf(stream, "%11s  ",
            json_is_integer(json_object_get(row, "insertions")) ? lines.text : "-");
    if (json_is_number(score))
        fprintf(stream, "%10g  ", json_number_value(score));
    else if (layout->scores)
        fputs("         -  ", stream);
    put_candidate(layout, candidate_of(row), json_text(row, "reason"));
    put_text(stream, json_text(row, "reason"));
    fputc('\n', stream);
}

void erase_live(size_t *lines)
{
    if (*lines)
        fprintf(stderr, "\033[%zuA\033[J", *lines);
    *lines = 0;
}

static bool has_ended(const json_t *row)
{
    return json_flag(row, "passed") || text_is(row, "state", "failed") ||
           text_is(row, "state", "cancelled");
}

/* If the terminal is too short for all, those that have ended scroll off the top. */
void show_live(void *context, const json_t *rows)
{
    size_t *lines = context, count = json_array_size(rows), first = 0;
    struct winsize size = {0};
    ioctl(STDERR_FILENO, TIOCGWINSZ, &size);
    size_t room = max_u64(size.ws_row ?: USUAL_HEIGHT, 3) - 2;
    while (count - first > room && has_ended(json_array_get(rows, first)))
        first++;
    struct layout layout = lay_out(stderr, rows);
    erase_live(lines);
    fputs(NO_WRAP, stderr);
    put_heading(&layout);
    for (*lines = 1; *lines <= min_u64(room, count - first); ++*lines)
        put_row(&layout, json_array_get(rows, first + *lines - 1));
    fputs(WRAP, stderr);
    fflush(stderr);
}

static void remark_on_idle_winner(const json_t *result)
{
    const json_t *winner =
        row_with(json_object_get(result, "candidates"), "workspace", json_text(result, "winner"));
    if (winner && !json_number(winner, "changed") && may_remark())
        remark("%s changed nothing that apply would write; does the test fail without a fix?",
               field(winner, "workspace"));
}

/* Whoever explores "." looks for the fix in their own files. */
static void remark_on_directory(const json_t *result)
{
    const json_t *merge = json_object_get(result, "merge");
    const char *holder = merge && !status_of_landing(merge) ? "." : json_text(result, "winner");
    if (holder && json_text(result, "origin") && may_remark())
        remark("the directory is unchanged; to see the fix: snapfs diff %s; to apply it: snapfs "
               "apply %s",
               holder, holder);
}

void show_explore(const json_t *result, const json_t *request)
{
    const json_t *rows = json_object_get(result, "candidates"),
                 *merge = json_object_get(result, "merge");
    struct layout layout = lay_out(stdout, rows);
    put_heading(&layout);
    JSON_EACH (row, rows)
        put_row(&layout, row);
    if (json_text(result, "winner"))
        printf("winner: %s\n", field(result, "winner"));
    else
        puts(json_flag(result, "interrupted") ? "interrupted" : "no candidate passed");
    fflush(stdout);
    show_rm(result);
    remark_if_behind(field(request, "ref"), json_number(result, "behind"));
    remark_on_idle_winner(result);
    if (json_array_size(rows) > 1 && !json_flag(result, "interrupted") && may_remark())
        remark("to compare any two, removed or not: snapfs diff %s %s",
               field(json_array_get(rows, 0), "workspace"),
               field(json_array_get(rows, 1), "workspace"));
    JSON_EACH (glob, json_object_get(result, "unmatched_protect"))
        remark("--protect \"%s\" matches nothing in the project, so it only keeps new files out",
               json_string_value(glob));
    if (json_object_get(result, "cleanup"))
        put_error("the other forks were kept: ", json_object_get(result, "cleanup"));
    if (json_object_get(merge, "error"))
        put_error("the winner was not merged: ", merge);
    else if (merge)
        show_landing(merge, request);
    remark_on_directory(result);
}

int status_of_explore(const json_t *result)
{
    if (json_flag(result, "interrupted"))
        return EXIT_SIGNAL + SIGINT;
    return json_text(result, "winner") ? status_of_landing(json_object_get(result, "merge"))
                                       : EXIT_NO;
}

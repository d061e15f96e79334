/* What `diff` prints. */
#include "client/cli/request.h"
#include "client/cli/show.h"
#include "fs/base/bytes.h"

enum {
    BAR_WIDTH = 40,
    NAME_WIDTH = 60
};

void show_patch(const char *patch, size_t length)
{
    bool colour = wants_colour(stdout), in_header = true;
    for (const char *line = patch, *end = line + length; line < end;) {
        const char *stop = memchr(line, '\n', (size_t)(end - line)) ?: end;
        in_header = starts_with(line, "diff ") || (in_header && *line != '@');
        const char *code = in_header      ? BOLD
                           : *line == '@' ? CYAN
                           : *line == '+' ? GREEN
                           : *line == '-' ? RED
                                          : "";
        fputs(paint(colour, code), stdout);
        put_output(stdout, line, (size_t)(stop - line));
        puts(unpaint(colour && *code));
        line = stop + 1;
    }
}

/* A file's bytes must not act on a terminal, so there the patch is buffered and escaped. */
int request_diff(const struct invocation *invocation, json_t **answer)
{
    if (!isatty(STDOUT_FILENO))
        return request_perform(invocation, answer);
    AUTO_BUF struct buf patch = {0};
    int r = request_keeping_output(invocation, &patch, answer);
    show_patch(buf_text(&patch), patch.length);
    return r;
}

static json_int_t lines_of(const json_t *change)
{
    return json_number(change, "insertions") + json_number(change, "deletions");
}

static size_t name_width(const json_t *change)
{
    const char *from = json_text(change, "from");
    size_t width = from ? strlen(" => ") : 0;
    for (int side = 0; side < 2; side++)
        for (const char *at = side ? field(change, "path") : from ?: ""; *at; at++)
            width += (*at & 0xc0) != 0x80;
    return width;
}

static void put_bar(FILE *stream, char mark, const char *code, json_int_t count, json_int_t most)
{
    bool colour = count && wants_colour(stream);
    fputs(paint(colour, code), stream);
    for (json_int_t n = most > BAR_WIDTH ? (count * BAR_WIDTH + most - 1) / most : count; n > 0;
         n--)
        fputc(mark, stream);
    fputs(unpaint(colour), stream);
}

static void put_stat_line(FILE *stream, const json_t *change, size_t width, json_int_t most)
{
    fputc(' ', stream);
    put_text(stream, json_text(change, "from"));
    fputs(json_text(change, "from") ? " => " : "", stream);
    put_text(stream, field(change, "path"));
    fprintf(stream, "%*s | ", (int)(width - min_u64(width, name_width(change))), "");
    if (json_flag(change, "binary"))
        fputs("  Bin", stream);
    else
        fprintf(stream, "%5lld%s", lines_of(change), lines_of(change) ? " " : "");
    put_bar(stream, '+', GREEN, json_number(change, "insertions"), most);
    put_bar(stream, '-', RED, json_number(change, "deletions"), most);
    fputc('\n', stream);
}

void put_stat(FILE *stream, const json_t *diff, size_t limit)
{
    const json_t *changes = json_object_get(diff, "changes");
    size_t width = 0;
    json_int_t most = 0;
    JSON_EACH (change, changes) {
        width = max_u64(width, min_u64(name_width(change), NAME_WIDTH));
        most = lines_of(change) > most ? lines_of(change) : most;
    }
    JSON_EACH (change, changes)
        if (change_index < limit)
            put_stat_line(stream, change, width, most);
    json_int_t files = json_number(diff, "changed"), insertions = json_number(diff, "insertions"),
               deletions = json_number(diff, "deletions");
    if ((size_t)files > min_u64(limit, json_array_size(changes)))
        fputs(" ...\n", stream);
    if (files)
        fprintf(stream, " %lld file%s changed, %lld insertion%s(+), %lld deletion%s(-)\n", files,
                plural(files), insertions, plural(insertions), deletions, plural(deletions));
}

void show_stat(const json_t *diff, size_t limit)
{
    put_stat(stdout, diff, limit);
}

void show_diff(const json_t *result, const json_t *request)
{
    const json_t *changes = json_object_get(result, "changes");
    if (json_flag(request, "stat"))
        show_stat(result, SIZE_MAX);
    else if (json_flag(request, "name_status"))
        show_name_status(changes);
    fflush(stdout);
    show_merge_remarks(result, request);
    if (json_flag(result, "truncated") &&
        (json_flag(request, "stat") || json_flag(request, "name_status")))
        remark("only %zu of %lld changes are listed; name paths after --", json_array_size(changes),
               json_number(result, "changed"));
}

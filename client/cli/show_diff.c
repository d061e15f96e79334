#include "client/cli/show_landing.h"
#include "fs/base/bytes.h"

#include <ctype.h>
#include <fcntl.h>
#include <sys/mman.h>

enum {
    BAR_WIDTH = 40,
    NAME_WIDTH = 60
};

bool wants_colour(FILE *stream)
{
    return isatty(fileno(stream)) && !*(getenv("NO_COLOR") ?: "") &&
           strcmp(getenv("TERM") ?: "", "dumb") != 0;
}

/* Tabs stay, and so does the sense of a line that holds a NUL. */
static void put_line(char *line, size_t length)
{
    for (const char *end = line + length; line < end;) {
        size_t piece = strcspn(line, "\t");
        char stop = line[piece];
        line[piece] = '\0';
        put_text(stdout, line);
        line += piece + 1;
        if (line <= end)
            fputs(stop ? "\t" : "\\x00", stdout);
    }
}

static void show_patch(FILE *patch)
{
    bool colour = wants_colour(stdout), in_header = true;
    AUTO_FREE char *line = NULL;
    size_t capacity = 0;
    for (ssize_t length; (length = getline(&line, &capacity, patch)) > 0;) {
        if (line[length - 1] == '\n')
            line[--length] = '\0';
        in_header = strncmp(line, "diff ", 5) == 0 || (in_header && *line != '@');
        const char *code = in_header      ? BOLD
                           : *line == '@' ? CYAN
                           : *line == '+' ? GREEN
                           : *line == '-' ? RED
                                          : "";
        fputs(paint(colour, code), stdout);
        put_line(line, (size_t)length);
        puts(unpaint(colour && *code));
    }
}

DEFINE_CLEANUP(FILE, fclose)

/* A file's bytes must not act on a terminal, so there the patch takes a detour through memory. */
int request_diff(const struct invocation *invocation, json_t **answer)
{
    if (!isatty(STDOUT_FILENO))
        return request_perform(invocation, answer);
    AUTO_CLOSE int terminal = fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, 0),
                   memory = memfd_create("patch", MFD_CLOEXEC);
    if (terminal < 0 || memory < 0 || dup2(memory, STDOUT_FILENO) < 0)
        return -1;
    int r = request_perform(invocation, answer);
    dup2(terminal, STDOUT_FILENO);
    AUTO(fclosep) FILE *patch = fdopen(steal_fd(&memory), "r");
    if (!patch || fseek(patch, 0, SEEK_SET) < 0)
        return -1;
    show_patch(patch);
    return r;
}

void show_name_status(const json_t *changes)
{
    size_t i;
    const json_t *change;
    json_array_foreach (changes, i, change) {
        putchar(toupper(*field(change, "kind")));
        if (json_text(change, "from"))
            printf("%03lld", json_number(change, "similarity"));
        put_detail("\t", json_text(change, "from"));
        put_detail("\t", json_text(change, "path"));
        putchar('\n');
    }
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

static void put_bar(char mark, const char *code, json_int_t count, json_int_t most)
{
    bool colour = count && wants_colour(stdout);
    fputs(paint(colour, code), stdout);
    for (json_int_t n = most > BAR_WIDTH ? (count * BAR_WIDTH + most - 1) / most : count; n > 0;
         n--)
        putchar(mark);
    fputs(unpaint(colour), stdout);
}

static void show_stat_line(const json_t *change, size_t width, json_int_t most)
{
    put_detail(" ", json_text(change, "from"));
    put_detail(json_text(change, "from") ? " => " : " ", field(change, "path"));
    printf("%*s | ", (int)(width - min_u64(width, name_width(change))), "");
    if (json_flag(change, "binary"))
        fputs("  Bin", stdout);
    else
        printf("%5lld%s", lines_of(change), lines_of(change) ? " " : "");
    put_bar('+', GREEN, json_number(change, "insertions"), most);
    put_bar('-', RED, json_number(change, "deletions"), most);
    putchar('\n');
}

static void show_stat(const json_t *changes)
{
    size_t i, width = 0;
    const json_t *change;
    json_int_t most = 0, insertions = 0, deletions = 0;
    json_array_foreach (changes, i, change) {
        width = max_u64(width, min_u64(name_width(change), NAME_WIDTH));
        most = lines_of(change) > most ? lines_of(change) : most;
        insertions += json_number(change, "insertions");
        deletions += json_number(change, "deletions");
    }
    json_array_foreach (changes, i, change)
        show_stat_line(change, width, most);
    if (i)
        printf(" %zu file%s changed, %lld insertion%s(+), %lld deletion%s(-)\n", i,
               plural((json_int_t)i), insertions, plural(insertions), deletions, plural(deletions));
}

void show_diff(const json_t *result, const json_t *request)
{
    const json_t *changes = json_object_get(result, "changes");
    if (json_flag(request, "stat"))
        show_stat(changes);
    else if (json_flag(request, "name_status"))
        show_name_status(changes);
    else
        return;
    if (json_flag(result, "truncated"))
        fprintf(stderr, "snapfs: only %zu of %lld changes are listed; name paths after --\n",
                json_array_size(changes), json_number(result, "changed"));
}

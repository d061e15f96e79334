/* The hunks of a unified diff, as git writes them. */
#include "fs/patch/format.h"

#include <ctype.h>
#include <inttypes.h>

enum {
    CONTEXT = 3,       /* lines */
    HEADING_LIMIT = 80 /* bytes */
};

struct writer {
    const struct text_diff *diff;
    struct sink sink;
    struct text_edit previous;     /* the hunk before, with its context */
    uint64_t old_lines, new_lines; /* up to its end */
    struct slice heading;          /* the last one above it */
};

/* git takes a line that starts like a name for the start of a function. */
static void find_heading(struct writer *writer, uint64_t below)
{
    struct text *old = writer->diff->old;
    while (below > writer->previous.old.start) {
        struct slice line = text_line_before(old, below);
        int first = text_byte(old, line.start);
        if (isalpha(first) || first == '_' || first == '$') {
            uint64_t end = min_u64(line.end, line.start + HEADING_LIMIT);
            while (end < line.end && end > line.start && (text_byte(old, end) & 0xc0) == 0x80)
                end--; /* to the start of a UTF-8 character */
            writer->heading = text_strip_end(old, (struct slice){line.start, end}, " \t\r\n");
            return;
        }
        below = line.start;
    }
}

static int put_range(struct sink sink, char sign, struct text *text, struct slice previous,
                     struct slice lines, uint64_t *before)
{
    uint64_t count = text_count_lines(text, lines);
    *before += text_count_lines(text, (struct slice){previous.end, lines.start});
    TRY(sink_printf(sink, " %c%" PRIu64, sign, *before + (count > 0)));
    *before += count;
    return count == 1 ? 0 : sink_printf(sink, ",%" PRIu64, count);
}

static int put_header(struct writer *writer, struct text_edit hunk)
{
    struct sink sink = writer->sink;
    const struct text_diff *diff = writer->diff;
    find_heading(writer, hunk.old.start);
    TRY(sink_put(sink, "@@", 2));
    TRY(put_range(sink, '-', diff->old, writer->previous.old, hunk.old, &writer->old_lines));
    TRY(put_range(sink, '+', diff->new, writer->previous.new, hunk.new, &writer->new_lines));
    TRY(sink_put(sink, " @@ ", slice_length(writer->heading) ? 4 : 3));
    writer->previous = hunk;
    return text_copy(diff->old, writer->heading, sink) ?: sink_put(sink, "\n", 1);
}

static int put_lines(struct sink sink, char origin, struct text *text, struct slice lines)
{
    for (struct slice line; lines.start < lines.end; lines.start = line.end) {
        line = text_line(text, lines.start);
        TRY(sink_put(sink, &origin, 1));
        TRY(text_copy(text, line, sink));
        if (text_byte(text, line.end - 1) != '\n')
            TRY(sink_printf(sink, "\n\\ No newline at end of file\n"));
    }
    return 0;
}

static int put_hunk(struct writer *writer, struct text_edit first, struct text_edit last)
{
    struct text *old = writer->diff->old, *new = writer->diff->new;
    struct slice lines = {text_skip_lines_back(old, first.old.start, CONTEXT),
                          text_skip_lines(old, last.old.end, CONTEXT)};
    struct slice new_lines = {first.new.start - (first.old.start - lines.start),
                              last.new.end + (lines.end - last.old.end)};
    TRY(put_header(writer, (struct text_edit){lines, new_lines}));
    for (struct text_edit edit = first;; text_diff_next(writer->diff, &edit)) {
        TRY(put_lines(writer->sink, ' ', old, (struct slice){lines.start, edit.old.start}));
        TRY(put_lines(writer->sink, '-', old, edit.old));
        TRY(put_lines(writer->sink, '+', new, edit.new));
        lines.start = edit.old.end;
        if (edit.old.start >= last.old.start)
            return put_lines(writer->sink, ' ', old, lines);
    }
}

int patch_write_hunks(const struct text_diff *diff, struct sink sink)
{
    struct writer writer = {.diff = diff, .sink = sink};
    struct text_edit next = {0};
    for (bool more = text_diff_next(diff, &next); more;) {
        struct text_edit first = next, last = next;
        while ((more = text_diff_next(diff, &next)) &&
               next.old.start <= text_skip_lines(diff->old, last.old.end, CONTEXT + CONTEXT))
            last = next;
        TRY(put_hunk(&writer, first, last));
    }
    return 0;
}

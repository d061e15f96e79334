/*
 * A hunk goes to its stated line if it fits there, and otherwise to the one place where it does
 * fit. Of several such places, one is taken only on evidence: a heading after @@, the order that
 * the `*** Begin Patch` form prescribes, or nearness to a line number that a tool wrote.
 *
 * If nothing fits exactly, what is invisible is overlooked: line endings, a byte-order mark, a
 * missing last newline, and blanks at the end of a line.
 */
#include "fs/base/utf8.h"
#include "fs/merge/content.h"
#include "fs/patch/hunk.h"

#include <ctype.h>

struct search {
    const struct hunk_source *source;
    const struct hunk *hunk;
    struct text *file, *patch;
    bool loose;
};

/* The first two places that fit. */
struct matches {
    size_t count;
    struct slice lines[2];
};

static struct slice without(struct text *text, struct slice line, char last)
{
    line.end -= slice_length(line) && text_byte(text, line.end - 1) == last;
    return line;
}

static bool line_fits(const struct search *search, struct hunk_line wanted, struct slice line)
{
    struct slice text = without(search->file, line, '\n');
    if (!search->loose)
        return wanted.unended == (text.end == line.end) &&
               text_equal(search->file, text, search->patch, wanted.text);
    return (!wanted.unended || line.end == search->file->size) &&
           text_equal(search->file, text_strip_end(search->file, text, BLANKS), search->patch,
                      text_strip_end(search->patch, wanted.text, BLANKS));
}

static bool fits_from(const struct search *search, uint64_t start, struct slice *out)
{
    struct patch_reader reader = *search->source->reader;
    *out = (struct slice){start, start};
    for (reader.at = search->hunk->body.start; reader.at < search->hunk->body.end;) {
        struct hunk_line wanted = hunk_take_line(&reader, search->source->header);
        if (wanted.origin == '+')
            continue;
        struct slice line = text_line(search->file, out->end);
        if (!slice_length(line) || !line_fits(search, wanted, line))
            return false;
        out->end = line.end;
    }
    return true;
}

static bool fits_at(const struct search *search, uint64_t start, struct slice *out)
{
    return fits_from(search, start, out) ||
           (search->loose && start == 0 &&
            text_starts_with(search->file, text_whole(search->file), UTF8_MARK) &&
            fits_from(search, strlen(UTF8_MARK), out));
}

static void find_at(const struct search *search, uint64_t start, struct matches *matches)
{
    if (matches->count < COUNT_OF(matches->lines))
        matches->count += fits_at(search, start, &matches->lines[matches->count]);
}

/* Adds the places that start within a range. */
static void find_within(const struct search *search, struct slice range, struct matches *matches)
{
    for (uint64_t at = range.start; at < range.end && matches->count < 2;
         at = text_line(search->file, at).end)
        find_at(search, at, matches);
}

static bool is_in_name(int byte)
{
    return isalnum(byte) || byte == '_' || byte >= 0x80;
}

static bool is_heading(const struct search *search, struct slice line, struct slice heading)
{
    line = text_strip_start(search->file, line, BLANKS);
    uint64_t length = slice_length(heading);
    return text_common_start(search->file, line, search->patch, heading) == length &&
           !(is_in_name(text_byte(search->patch, heading.end - 1)) &&
             is_in_name(text_byte(search->file, line.start + length)));
}

/* What a heading heads ends at the next line that starts like it and is indented no further. */
static uint64_t end_of_block(struct text *file, struct slice heading)
{
    uint64_t start = text_strip_start(file, heading, BLANKS).start;
    int first = text_byte(file, start);
    struct slice line = text_line(file, heading.end);
    for (; slice_length(line); line = text_line(file, line.end)) {
        uint64_t at = text_strip_start(file, line, " \t").start;
        int byte = text_byte(file, at);
        if (at - line.start <= start - heading.start &&
            (is_in_name(first) ? is_in_name(byte) : byte == first))
            break;
    }
    return line.start;
}

/* Adds the places below the headings from `depth` on: within their blocks, or else anywhere. */
static void find_below(const struct search *search, struct slice range, size_t depth, bool in_block,
                       struct matches *matches)
{
    if (depth == search->hunk->heading_count) {
        find_within(search, range, matches);
        return;
    }
    for (uint64_t at = range.start; at < range.end;) {
        struct slice line = text_line(search->file, at);
        at = line.end;
        if (!is_heading(search, line, search->hunk->headings[depth]))
            continue;
        at = in_block ? end_of_block(search->file, line) : range.end;
        find_below(search, (struct slice){line.start, at}, depth + 1, in_block, matches);
    }
}

/* Gives whether the file has that many lines. */
static bool seek(struct text *file, struct hunk_cursor *cursor, uint64_t line)
{
    for (; cursor->line > line; cursor->line--)
        cursor->at = text_line_before(file, cursor->at).start;
    for (; cursor->line < line && cursor->at < file->size; cursor->line++)
        cursor->at = text_line(file, cursor->at).end;
    return cursor->line == line;
}

/* Looks outwards from the cursor, as git does, but not into the hunks before. */
static struct matches find_nearest(const struct search *search, const struct hunk_cursor *cursor)
{
    struct matches matches = {0};
    struct text *file = search->file;
    for (uint64_t up = cursor->at, down = up;
         !matches.count && (up > cursor->after_last || down < file->size);) {
        if (up > cursor->after_last) {
            up = text_line_before(file, up).start;
            find_at(search, up, &matches);
        }
        down = text_line(file, down).end;
        if (down >= cursor->after_last)
            find_at(search, down, &matches);
    }
    return matches;
}

static bool has_true_numbers(const struct search *search)
{
    const struct hunk *hunk = search->hunk;
    return search->source->header->from_tool && hunk->numbered &&
           hunk->stated.old == hunk->counts.old && hunk->stated.new == hunk->counts.new;
}

/* Picks one of several places, if there is evidence for it. */
static struct matches narrow(const struct search *search, const struct hunk_cursor *cursor)
{
    if (has_true_numbers(search))
        return find_nearest(search, cursor);
    struct matches matches = {0};
    struct slice whole = text_whole(search->file), rest = {cursor->after_last, whole.end};
    bool in_order = search->source->header->in_order;
    if (search->hunk->heading_count) {
        find_below(search, whole, 0, true, &matches);
        if (!matches.count)
            find_below(search, whole, 0, false, &matches);
        if (matches.count == 1 || !in_order)
            return matches;
        matches.count = 0;
        find_below(search, rest, 0, true, &matches);
    }
    if (in_order && !matches.count)
        find_within(search, rest, &matches);
    return matches;
}

static struct matches find_anywhere(const struct search *search, const struct hunk_cursor *cursor)
{
    struct matches matches = {0};
    struct text *file = search->file;
    if (search->hunk->at_end)
        find_at(search, text_skip_lines_back(file, file->size, search->hunk->counts.old), &matches);
    if (!matches.count)
        find_within(search, text_whole(file), &matches);
    struct matches fewer = matches.count > 1 ? narrow(search, cursor) : matches;
    return fewer.count ? fewer : matches;
}

#define HUNK_FAILURE(search, cursor, hint, what, ...)                                        \
    FAIL_HINT((search)->source->reader->error, -ENOTEMPTY, hint,                             \
              "hunk %" PRIu64 ", at line %" PRIu64 " of the patch, " what, (cursor)->number, \
              reader_line_number((search)->source->reader, (search)->hunk->at), __VA_ARGS__)

static uint64_t lines_before(struct text *file, struct slice place)
{
    return place.start ? text_count_lines(
                             file, (struct slice){0, text_line_before(file, place.start + 1).start})
                       : 0;
}

static int64_t stated_line(const struct hunk *hunk)
{
    return (int64_t)hunk->start - (hunk->stated.old > 0 && hunk->start > 0);
}

/* Leaves the cursor at the stated line, or as near to it as the file allows. */
static bool fits_as_stated(struct search *search, struct hunk_cursor *cursor,
                           struct hunk_place *out)
{
    int64_t line =
        stated_line(search->hunk) + (search->source->header->from_tool ? cursor->drift : 0);
    if (!search->hunk->numbered || !seek(search->file, cursor, line > 0 ? (uint64_t)line : 0))
        return false;
    for (int loose = 0; loose < 2; loose++) {
        search->loose = out->loose = loose;
        if (fits_at(search, cursor->at, &out->lines))
            return true;
    }
    return false;
}

/* With no old lines, a hunk fits everywhere. */
static int place_insertion(struct search *search, struct hunk_cursor *cursor,
                           struct hunk_place *out)
{
    uint64_t size = search->file->size;
    *out = (struct hunk_place){{size, size}, false};
    if (!size || search->hunk->at_end ||
        (!search->hunk->stated.old && fits_as_stated(search, cursor, out)))
        return 0;
    return HUNK_FAILURE(search, cursor, "give it lines of context",
                        "does not say where in %s its lines go", search->source->path);
}

static int place_change(struct search *search, struct hunk_cursor *cursor, struct hunk_place *out)
{
    if (fits_as_stated(search, cursor, out))
        return 0;
    struct matches matches = {0};
    for (int loose = 0; loose < 2 && !matches.count; loose++) {
        search->loose = out->loose = loose;
        matches = find_anywhere(search, cursor);
    }
    if (!matches.count)
        return HUNK_FAILURE(search, cursor, MISFIT_HINT, "does not match %s", search->source->path);
    if (matches.count > 1)
        return HUNK_FAILURE(search, cursor, "give it more lines of context",
                            "is ambiguous: it matches %s at line %" PRIu64 " and at line %" PRIu64,
                            search->source->path, lines_before(search->file, matches.lines[0]) + 1,
                            lines_before(search->file, matches.lines[1]) + 1);
    out->lines = matches.lines[0];
    if (search->hunk->numbered)
        cursor->drift = (int64_t)lines_before(search->file, out->lines) - stated_line(search->hunk);
    return 0;
}

int hunk_match(const struct hunk_source *source, const struct hunk *hunk,
               struct hunk_cursor *cursor, struct hunk_place *out)
{
    struct search search = {source, hunk, source->old, source->reader->text, false};
    cursor->number++;
    TRY(hunk->counts.old ? place_change(&search, cursor, out)
                         : place_insertion(&search, cursor, out));
    cursor->after_last = out->lines.end;
    return 0;
}

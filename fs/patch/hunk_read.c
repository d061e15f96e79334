/*
 * The counts of an @@ line are advice. A hunk runs for as long as its lines could be a hunk's, and
 * the counts only settle what could be either, such as a removed line that looks like a header.
 */
#include "fs/patch/hunk.h"
#include "fs/patch/prose.h"

#include <ctype.h>

enum {
    STRIPPED_LIMIT = 3 /* empty lines of context that an editor may have taken off a patch's end */
};

struct hunk_line hunk_take_line(struct patch_reader *reader, const struct header *header)
{
    /* Editors strip the space from an empty line of context, and models its sign from any. */
    struct hunk_line line = {.origin = (char)(header->created ? '+' : header->deleted ? '-' : ' ')};
    bool empty = header->created ? reader_sees_blank(reader) : reader_sees_empty(reader);
    bool spaces = empty && reader_sees(reader, " ");
    reader_take(reader, "", &line.text);
    if (spaces)
        line.text.start = line.text.end;
    if (!empty)
        line.origin = (char)text_byte(reader->text, line.text.start++);
    line.unended = reader_take(reader, "\\ ", NULL);
    return line;
}

static bool sees_hunk_line(const struct patch_reader *reader)
{
    int first = text_byte(reader->text, reader->at);
    return first == ' ' || first == '+' || first == '-' || reader_sees_empty(reader);
}

static const char *read_range(const char *text, char sign, uint64_t *start, uint64_t *count)
{
    char *end;
    text += strspn(text, " ");
    if (*text != sign || !isdigit((unsigned char)text[1]))
        return NULL;
    *start = min_u64(strtoull(text + 1, &end, 10), INT32_MAX);
    *count = *end == ',' ? min_u64(strtoull(end + 1, &end, 10), INT32_MAX) : 1;
    return end;
}

static void read_at_line(struct text *patch, struct slice rest, struct hunk *hunk)
{
    char text[80];
    uint64_t unused;
    text_string(patch, rest, text, sizeof(text));
    const char *end = read_range(text, '-', &hunk->start, &hunk->stated.old);
    end = end ? read_range(end, '+', &unused, &hunk->stated.new) : NULL;
    hunk->numbered = end;
    if (end)
        rest.start += (uint64_t)(end + strspn(end, " ") - text);
    if (end && text_starts_with(patch, rest, "@@"))
        rest.start += 2;
    rest = text_strip_end(patch, text_strip_start(patch, rest, BLANKS), BLANKS "@");
    if (slice_length(rest) && hunk->heading_count < HEADINGS_LIMIT)
        hunk->headings[hunk->heading_count++] = rest;
}

static void extend(struct hunk *hunk, struct patch_reader *reader, const struct header *header)
{
    char origin = hunk_take_line(reader, header).origin;
    hunk->body.end = reader->at;
    hunk->counts.old += origin != '+';
    hunk->counts.new += origin != '-';
    hunk->changes |= origin != ' ';
    hunk->last_origin = origin;
}

static bool is_as_stated(const struct hunk *hunk)
{
    return hunk->numbered && hunk->counts.old == hunk->stated.old &&
           hunk->counts.new == hunk->stated.new;
}

/* Counts that are one too high would take the next file's --- and +++ for a change. */
static bool sees_next_file(const struct hunk_source *source, struct patch_reader reader)
{
    if (source->header->from_tool || !header_sees_sides(&reader))
        return false;
    reader = reader_past_line(reader_past_line(reader));
    return reader_sees(&reader, "@@");
}

/* Gives whether the lines bear the counts out. */
static bool read_as_stated(const struct hunk_source *source, struct hunk *hunk)
{
    struct patch_reader reader = *source->reader;
    while (hunk->numbered && !is_as_stated(hunk) && hunk->counts.old <= hunk->stated.old &&
           hunk->counts.new <= hunk->stated.new &&sees_hunk_line(&reader) &&
           !sees_next_file(source, reader))
        extend(hunk, &reader, source->header);
    return is_as_stated(hunk);
}

static bool ends_body(const struct hunk_source *source, const struct patch_reader *reader,
                      bool set_off)
{
    if (!sees_hunk_line(reader))
        return true;
    if (source->header->in_order || !reader_sees(reader, "-"))
        return false;
    return header_sees_sides(reader) || reader_sees(reader, "--- a/") ||
           prose_sees_signature(reader) ||
           ((set_off || reader_sees(reader, "--")) && prose_sees_dash(reader, source->old));
}

/* Reads on from the end of the body, but not into empty lines that nothing of the hunk follows. */
static void read_on(const struct hunk_source *source, struct hunk *hunk)
{
    struct patch_reader reader = *source->reader;
    reader.at = hunk->body.end;
    bool complete = is_as_stated(hunk), set_off = false, had_gap = false;
    for (struct hunk longer = *hunk; !ends_body(source, &reader, set_off);) {
        /* One space alone is how git writes an empty line of context. */
        set_off =
            reader_sees_blank(&reader) && (complete || !READER_SEES_ANY(&reader, " \n", " \r\n"));
        had_gap |= set_off;
        extend(&longer, &reader, source->header);
        complete &= set_off || longer.last_origin == ' ';
        /* After a complete hunk and a gap, indented lines are prose unless a change follows. */
        if (!set_off && !(complete && had_gap && longer.last_origin == ' '))
            *hunk = longer;
    }
}

static bool ends_in_empty_line(const struct hunk_source *source, const struct hunk *hunk)
{
    struct patch_reader last = *source->reader;
    last.at = text_line_before(last.text, hunk->body.end).start;
    return hunk->last_origin == ' ' && reader_sees_empty(&last);
}

/* An empty line that the counts take in may as well be the gap before what follows. */
static void drop_empty_end(const struct hunk_source *source, struct hunk *hunk)
{
    while (hunk->counts.old > 1 && ends_in_empty_line(source, hunk)) {
        hunk->body.end = text_line_before(source->reader->text, hunk->body.end).start;
        hunk->counts.old--;
        hunk->counts.new --;
        hunk->stated.old -= hunk->stated.old > 0;
        hunk->stated.new -= hunk->stated.new > 0;
    }
}

static void read_body(const struct hunk_source *source, struct hunk *hunk)
{
    hunk->body = (struct slice){source->reader->at, source->reader->at};
    struct hunk counted = *hunk;
    if (read_as_stated(source, &counted))
        *hunk = counted;
    read_on(source, hunk);
    source->reader->at = hunk->body.end;
    drop_empty_end(source, hunk);
}

/* Empty lines and the fences of Markdown may lie between two hunks. */
static struct patch_reader past_gap(struct patch_reader reader)
{
    while (reader_sees_blank(&reader) || READER_SEES_ANY(&reader, "```", "~~~"))
        reader = reader_past_line(reader);
    return reader;
}

/* Several @@ lines in a row name the class, the method and so on. */
static bool take_at_lines(struct patch_reader *reader, struct hunk *hunk)
{
    struct patch_reader ahead = past_gap(*reader);
    if (!reader_sees(&ahead, "@@") || reader_sees(&ahead, "@@@"))
        return false;
    *reader = ahead;
    hunk->at = reader->at;
    for (struct slice rest; !hunk->numbered && reader_take(reader, "@@", &rest);)
        read_at_line(reader->text, rest, hunk);
    return true;
}

static bool sees_ellipsis(const struct patch_reader *reader)
{
    return READER_SEES_ANY(reader, "...", "\xe2\x80\xa6", "[...", "(...");
}

/* Unless counts vouch for a hunk's end, text right after its changes may be more of them. */
static int check_end(const struct hunk_source *source, const struct hunk *hunk)
{
    const struct patch_reader *reader = source->reader;
    struct patch_reader next = source->header->created ? reader_past_empty(*reader) : *reader;
    if (sees_ellipsis(reader))
        return PATCH_MALFORMED_AT(reader, reader->at,
                                  "write the lines out, or start another hunk with @@",
                                  "has ... in place of lines of a hunk");
    if (is_as_stated(hunk) || hunk->last_origin == ' ' || reader_at_end(&next) ||
        reader_sees_blank(&next) || prose_sees_frame(&next) || READER_SEES_ANY(&next, "-", "\033"))
        return 0;
    return PATCH_MALFORMED_AT(reader, next.at, "start each line of a hunk with a space, + or -",
                              "follows a change, but has no + or - prefix");
}

int hunk_read(const struct hunk_source *source, bool is_first, struct hunk *out)
{
    struct patch_reader *reader = source->reader, start = *reader;
    *out = (struct hunk){.at = reader->at};
    bool announced = take_at_lines(reader, out);
    if (!announced && !is_first)
        return 0;
    bool may_be_prose = !announced && !source->header->has_sides && !source->header->in_order;
    if (may_be_prose && (reader_sees_empty(reader) || prose_sees_dash(reader, source->old)))
        return 0;
    read_body(source, out);
    if (may_be_prose && !out->changes) {
        *reader = start;
        return 0;
    }
    struct patch_reader ahead = reader_past_empty(*reader);
    out->at_end = reader_take(&ahead, "*** End of File", NULL);
    if (out->at_end)
        *reader = ahead;
    else if (announced || source->header->created || out->changes)
        TRY(check_end(source, out));
    return announced || slice_length(out->body);
}

bool hunk_is_short(const struct hunk *hunk)
{
    return hunk->numbered &&
           (hunk->counts.old < hunk->stated.old || hunk->counts.new < hunk->stated.new);
}

bool hunk_looks_cut(const struct hunk_source *source, const struct hunk *hunk)
{
    if (!hunk_is_short(hunk) || (hunk->changes && hunk->last_origin == ' '))
        return false;
    struct patch_reader next = reader_past_empty(*source->reader);
    int64_t lacks_old = (int64_t)hunk->stated.old - (int64_t)hunk->counts.old,
            lacks_new = (int64_t)hunk->stated.new - (int64_t)hunk->counts.new;
    if (!hunk->changes || text_byte(next.text, hunk->body.end - 1) != '\n')
        return true;
    if (prose_sees_frame(&next) || prose_sees_signature(&next) || hunk->at_end)
        return hunk->last_origin == '-' && lacks_new > lacks_old;
    return lacks_old != lacks_new || (hunk->last_origin == '-' && lacks_old > STRIPPED_LIMIT);
}

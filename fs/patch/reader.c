#include "fs/patch/reader.h"

#include "fs/base/utf8.h"
#include "fs/merge/content.h"

#include <iconv.h>

enum {
    CONVERTED_AT_ONCE = 4096 /* bytes */
};

static int convert(iconv_t converter, struct text *text, struct spool *out)
{
    for (uint64_t at = 0; at < text->size;) {
        char wide[CONVERTED_AT_ONCE + 1], narrow[2 * CONVERTED_AT_ONCE], *from = wide, *to = narrow;
        size_t left = text_string(text, (struct slice){at, text->size}, wide, sizeof(wide)),
               room = sizeof(narrow);
        iconv(converter, &from, &left, &to, &room);
        if (from == wide)
            return -EILSEQ;
        TRY(spool_add(out, narrow, (size_t)(to - narrow)));
        at += (uint64_t)(from - wide);
    }
    return 0;
}

static int from_utf16(const struct patch_reader *reader, struct spool *out)
{
    iconv_t converter = iconv_open("UTF-8", "UTF-16");
    if ((intptr_t)converter == -1)
        return FAIL_ERRNO(reader->error, last_error(), "cannot convert the patch from UTF-16");
    int r = convert(converter, reader->text, out);
    iconv_close(converter);
    return r == -EILSEQ
               ? FAIL_HINT(reader->error, -EINVAL, "save it as UTF-8",
                           "the patch has the byte-order mark of UTF-16, but is not valid UTF-16")
               : r;
}

static int from_returns(struct text *text, struct spool *out)
{
    for (uint64_t at = 0; at < text->size; at++) {
        char byte = (char)text_byte(text, at);
        TRY(spool_add(out, byte == '\r' ? "\n" : &byte, 1));
    }
    return 0;
}

/* The spaces between a line's text and its ending. */
static struct slice padding_of(struct text *text, struct slice line)
{
    line = text_strip_end(text, line, "\r\n");
    return (struct slice){text_strip_end(text, line, " ").end, line.end};
}

/* A real patch has no space after its headers, so a copy from a terminal or a page added these. */
static bool is_padded(struct text *text)
{
    for (struct slice line = text_line(text, 0); slice_length(line);
         line = text_line(text, line.end)) {
        struct slice padding = padding_of(text, line);
        if (!slice_length(padding) && padding.start > line.start)
            return false;
    }
    return true;
}

/* Where one space was added to each line, any others are the line's own. */
static int from_padded(struct text *text, struct spool *out)
{
    bool is_single = slice_length(padding_of(text, text_line(text, 0))) <= 1;
    for (struct slice line = text_line(text, 0); slice_length(line);
         line = text_line(text, line.end)) {
        struct slice padding = padding_of(text, line);
        if (is_single && slice_length(padding))
            padding.start = padding.end - 1;
        TRY(text_copy(text, (struct slice){line.start, padding.start}, sink_of_spool(out)));
        TRY(text_copy(text, (struct slice){padding.end, line.end}, sink_of_spool(out)));
    }
    return 0;
}

int reader_open(struct patch_reader *reader, struct spool *spool, struct text *converted)
{
    struct text *text = reader->text;
    bool wide = READER_SEES_ANY(reader, "\xff\xfe", "\xfe\xff");
    bool one_line = text_line(text, 0).end == text->size;
    if (wide || one_line || is_padded(text)) {
        TRY(wide ? from_utf16(reader, spool)
                 : (one_line ? from_returns : from_padded)(text, spool));
        *converted = text_of_spool(spool, 0);
        reader->text = converted;
    }
    reader->at = reader_sees(reader, UTF8_MARK) ? strlen(UTF8_MARK) : 0;
    return text->failure;
}

static struct slice without_ending(const struct patch_reader *reader, struct slice line)
{
    line.end -= slice_length(line) && text_byte(reader->text, line.end - 1) == '\n';
    line.end -= reader->crlf && slice_length(line) && text_byte(reader->text, line.end - 1) == '\r';
    return line;
}

struct slice reader_line(const struct patch_reader *reader)
{
    return without_ending(reader, text_line(reader->text, reader->at));
}

bool reader_sees(const struct patch_reader *reader, const char *lead)
{
    return !reader_at_end(reader) &&
           text_starts_with(reader->text, (struct slice){reader->at, reader->text->size}, lead);
}

bool reader_sees_any(const struct patch_reader *reader, const char *const *leads)
{
    while (*leads && !reader_sees(reader, *leads))
        leads++;
    return *leads;
}

bool reader_take(struct patch_reader *reader, const char *lead, struct slice *rest)
{
    if (!reader_sees(reader, lead))
        return false;
    struct slice line = text_line(reader->text, reader->at + strlen(lead));
    reader->at = line.end;
    if (rest)
        *rest = without_ending(reader, line);
    return true;
}

bool reader_sees_empty(const struct patch_reader *reader)
{
    return reader_sees(reader, "\n") || reader_sees(reader, "\r\n");
}

bool reader_sees_blank(const struct patch_reader *reader)
{
    return !reader_at_end(reader) &&
           !slice_length(text_strip_start(reader->text, reader_line(reader), BLANKS));
}

struct patch_reader reader_past_line(struct patch_reader reader)
{
    reader_take(&reader, "", NULL);
    return reader;
}

struct patch_reader reader_past_empty(struct patch_reader reader)
{
    while (reader_sees_blank(&reader))
        reader = reader_past_line(reader);
    return reader;
}

uint64_t reader_line_number(const struct patch_reader *reader, uint64_t at)
{
    uint64_t start =
        at ? text_line_before(reader->text, min_u64(at + 1, reader->text->size)).start : 0;
    return text_count_lines(reader->text, (struct slice){0, start}) + 1;
}

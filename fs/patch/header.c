#include "fs/patch/header.h"

#include "fs/base/hex.h"

#include <limits.h>
#include <stdio.h>
#include <time.h>

enum {
    LINE_LIMIT = 9 * PATH_MAX, /* room for two quoted names */
    SHORTEST_ID = 4,
};

void header_release(struct header *header)
{
    buf_free(&header->old);
    buf_free(&header->new);
}

bool header_sees_sides(const struct patch_reader *reader)
{
    struct patch_reader ahead = *reader;
    return reader_take(&ahead, "--- ", NULL) && reader_sees(&ahead, "+++ ");
}

static bool sees_operation(const struct patch_reader *reader)
{
    return READER_SEES_ANY(reader, "*** Add File:", "*** Update File:", "*** Delete File:");
}

bool header_sees(const struct patch_reader *reader)
{
    return reader_sees(reader, "diff --git ") || header_sees_sides(reader) ||
           sees_operation(reader);
}

bool header_sees_commit(const struct patch_reader *reader)
{
    struct patch_reader ahead = *reader;
    struct slice rest;
    if (reader_take(&ahead, "From ", &rest) || reader_take(&ahead, "commit ", &rest))
        return text_strip_start(reader->text, rest, HEX_DIGITS).start >= rest.start + 7;
    return READER_SEES_ANY(reader, "From: ", "Subject: [");
}

static int unquote(const char *text, struct buf *out)
{
    for (text++; *text && *text != '"';) {
        char byte = *text++;
        if (byte == '\\' && strspn(text, "01234567") >= 3) {
            byte = (char)((text[0] - '0') << 6 | (text[1] - '0') << 3 | (text[2] - '0'));
            text += 3;
        } else if (byte == '\\' && *text) {
            byte = QUOTED_CHARACTERS[strcspn(QUOTED_LETTERS, (char[]){*text++, 0})];
        }
        TRY(buf_add(out, &byte, 1));
    }
    return 0;
}

static int read_name(const struct patch_reader *reader, struct slice line, struct buf *out)
{
    AUTO_BUF struct buf text = {0};
    if (slice_length(line) > LINE_LIMIT)
        return PATCH_MALFORMED_AT(reader, line.start, REMAKE_HINT, "has a name that is too long");
    TRY(text_copy(reader->text, line, sink_of_buf(&text)));
    const char *name = buf_text(&text);
    size_t length = strcspn(name, "\t");
    for (bool has_tab = name[length]; !has_tab && length && name[length - 1] == ' ';)
        length--;
    if (memchr(name, '\033', length)) /* git would have quoted one that is part of the name */
        return PATCH_COLOURED_AT(reader, line.start);
    size_t space = strlen(NO_BREAK_SPACE);
    if (length >= space && (strncmp(name, NO_BREAK_SPACE, space) == 0 ||
                            strncmp(name + length - space, NO_BREAK_SPACE, space) == 0))
        return PATCH_NO_BREAK_AT(reader, line.start);
    buf_resize(out, 0);
    TRY(*name == '"' ? unquote(name, out) : buf_add(out, name, length));
    return strlen(name) < text.length || strlen(buf_text(out)) < out->length
               ? PATCH_MALFORMED_AT(reader, line.start, REMAKE_HINT,
                                    "has a name with a NUL or an unknown escape")
               : 0;
}

/* Unless other lines give them, the two names are equal, and so the line splits in the middle. */
static int read_both_names(const struct patch_reader *reader, struct slice line,
                           struct header *header)
{
    uint64_t middle = line.start + slice_length(line) / 2;
    if (text_byte(reader->text, middle) != ' ')
        return 0;
    TRY(read_name(reader, (struct slice){line.start, middle}, &header->old));
    return read_name(reader, (struct slice){middle + 1, line.end}, &header->new);
}

/* Gives whether a time follows the name. diff -N marks a missing file with the time 0. */
static bool read_time(const struct patch_reader *reader, struct slice line, bool *missing)
{
    char end[64];
    line.start = line.end - min_u64(slice_length(line), sizeof(end) - 1);
    text_string(reader->text, line, end, sizeof(end));
    const char *tab = strrchr(end, '\t');
    struct tm parts = {0};
    const char *rest = tab ? strptime(tab + 1, "%F %T", &parts) : NULL;
    if (rest && strptime(rest + strspn(rest, ".0 "), "%z", &parts)) {
        long offset = parts.tm_gmtoff;
        *missing |= timegm(&parts) == offset;
    }
    return rest;
}

static int read_side(struct patch_reader *reader, struct header *header, struct buf *name,
                     bool *missing)
{
    AUTO_BUF struct buf given = {0};
    struct slice line = {0};
    reader_take(reader, "", &line);
    line.start += strlen("--- ");
    if (header->plain_names)
        return 0;
    TRY(read_name(reader, line, &given));
    header->from_tool |= read_time(reader, line, missing);
    if (strcmp(buf_text(&given), "/dev/null") == 0) {
        *missing = true;
        return 0;
    }
    buf_resize(name, 0);
    return buf_add(name, buf_text(&given), given.length);
}

static bool is_empty_id(const struct blob_id *id)
{
    return strncmp(id->text, "e69d", SHORTEST_ID) == 0 ||
           strncmp(id->text, "473a", SHORTEST_ID) == 0; /* in SHA-1 and SHA-256 */
}

static void read_ids(const struct patch_reader *reader, struct slice line, struct header *header)
{
    char text[160];
    text_string(reader->text, line, text, sizeof(text));
    size_t old = strspn(text, HEX_DIGITS);
    if (old < SHORTEST_ID || !starts_with(text + old, ".."))
        return;
    const char *new = text + old + 2;
    header->from_tool = strspn(new, HEX_DIGITS) == old;
    if (header->from_tool && old <= BLOB_ID_DIGITS) {
        snprintf(header->old_id.text, sizeof(header->old_id.text), "%.*s", (int)old, text);
        snprintf(header->new_id.text, sizeof(header->new_id.text), "%.*s", (int)old, new);
        header->needs_body |=
            !header->deleted && !is_empty_id(&header->new_id) && strncmp(text, new, old) != 0;
    }
}

/* Returns 1 if it took a line of git's extended header, else 0. */
static int read_extended(struct patch_reader *reader, struct header *header)
{
    struct slice line;
    char mode[16];
    header->created |= reader_sees(reader, "new file mode ");
    header->deleted |= reader_sees(reader, "deleted file mode ");
    header->renamed |= READER_SEES_ANY(reader, "rename from ", "rename to ");
    header->copied |= READER_SEES_ANY(reader, "copy from ", "copy to ");
    header->plain_names = header->renamed || header->copied;
    header->needs_body |=
        reader_sees(reader, "similarity ") && !reader_sees(reader, "similarity index 100");
    if (reader_take(reader, "rename from ", &line) || reader_take(reader, "copy from ", &line))
        return read_name(reader, line, &header->old) ?: 1;
    if (reader_take(reader, "rename to ", &line) || reader_take(reader, "copy to ", &line))
        return read_name(reader, line, &header->new) ?: 1;
    if (reader_take(reader, "new file mode ", &line) || reader_take(reader, "new mode ", &line)) {
        text_string(reader->text, line, mode, sizeof(mode));
        header->mode = (mode_t)strtoul(mode, NULL, 8);
        return 1;
    }
    if (reader_take(reader, "index ", &line)) {
        read_ids(reader, line, header);
        return 1;
    }
    return READER_SEES_ANY(reader, "old mode ", "deleted file mode ", "similarity ",
                           "dissimilarity ") &&
           reader_take(reader, "", NULL);
}

static int read_git_header(struct patch_reader *reader, struct header *header)
{
    struct slice line;
    int r =
        reader_take(reader, "diff --git ", &line) ? read_both_names(reader, line, header) ?: 1 : 0;
    while (r > 0)
        r = read_extended(reader, header);
    return r;
}

static int read_operation(struct patch_reader *reader, struct header *header)
{
    struct slice line = {0};
    header->in_order = header->plain_names = true;
    header->created = reader_take(reader, "*** Add File:", &line);
    header->deleted = !header->created && reader_take(reader, "*** Delete File:", &line);
    bool updated =
        !header->created && !header->deleted && reader_take(reader, "*** Update File:", &line);
    TRY(read_name(reader, text_strip_start(reader->text, line, BLANKS), &header->old));
    header->renamed = updated && reader_take(reader, "*** Move to:", &line);
    return read_name(reader, text_strip_start(reader->text, line, BLANKS), &header->new);
}

/* Sides that follow a header which is complete without them may start the next section instead. */
static bool sees_own_sides(const struct patch_reader *reader, const struct header *header)
{
    if (!header_sees_sides(reader) || reader->at == header->at)
        return header_sees_sides(reader);
    struct patch_reader side = header->created ? reader_past_line(*reader) : *reader;
    const struct buf *name = header->created ? &header->new : &header->old;
    AUTO_BUF struct buf given = {0};
    struct slice line = reader_line(&side);
    line.start += strlen("--- ");
    return read_name(reader, line, &given) < 0 ||
           strstr(buf_text(&given), basename(buf_text(name))) ||
           strcmp(buf_text(&given), "/dev/null") == 0;
}

int header_read(struct patch_reader *reader, struct header *out)
{
    out->at = reader->at;
    reader->crlf = text_byte(reader->text, text_line(reader->text, reader->at).end - 2) == '\r';
    TRY(sees_operation(reader) ? read_operation(reader, out) : read_git_header(reader, out));
    out->has_sides = sees_own_sides(reader, out);
    if (out->has_sides) {
        TRY(read_side(reader, out, &out->old, &out->created));
        TRY(read_side(reader, out, &out->new, &out->deleted));
    }
    bool says_more = out->created || out->deleted || out->renamed || out->copied ||
                     (out->mode && !out->has_sides);
    out->needs_body = (out->needs_body && !out->deleted) || !says_more;
    return 0;
}

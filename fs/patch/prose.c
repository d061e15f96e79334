#include "fs/patch/prose.h"

#include "fs/patch/header.h"

static struct slice stripped(struct text *text, struct slice line)
{
    return text_strip_end(text, text_strip_start(text, line, BLANKS), BLANKS);
}

static bool has_line(struct text *file, struct text *patch, struct slice wanted)
{
    for (struct slice line = text_line(file, 0); slice_length(line);
         line = text_line(file, line.end))
        if (text_equal(file, stripped(file, line), patch, wanted))
            return true;
    return false;
}

static bool sees_item(const struct patch_reader *reader)
{
    int third = text_byte(reader->text, reader->at + 2);
    return text_byte(reader->text, reader->at + 1) == ' ' && third > ' ';
}

bool prose_sees_dash(const struct patch_reader *reader, struct text *file)
{
    if (!reader_sees(reader, "-"))
        return false;
    struct slice line = stripped(reader->text, reader_line(reader));
    bool like_header = reader_sees(reader, "--- ") && text_byte(reader->text, line.end - 1) != '-';
    if (like_header || !(sees_item(reader) || READER_SEES_ANY(reader, "--", "->")))
        return false;
    line.start++;
    return !file || !has_line(file, reader->text, stripped(reader->text, line));
}

bool prose_sees_signature(const struct patch_reader *reader)
{
    struct patch_reader next = reader_past_line(*reader);
    return READER_SEES_ANY(reader, "-- \n", "-- \r\n") && !reader_at_end(&next) &&
           !reader_sees_empty(&next) && !READER_SEES_ANY(&next, " ", "+", "-", "\\") &&
           !prose_sees_frame(&next);
}

bool prose_sees_frame(const struct patch_reader *reader)
{
    return header_sees(reader) || header_sees_commit(reader) ||
           READER_SEES_ANY(reader, "@@", "```", "~~~", "*** Begin Patch", "*** End", "diff -",
                           "Index: ", "Only in ", "</");
}

static bool sees_coloured_change(struct patch_reader reader)
{
    uint64_t start = reader.at;
    while (reader_sees(&reader, "\033[")) {
        reader.at = text_strip_start(reader.text, (struct slice){reader.at + 2, reader.text->size},
                                     "0123456789;:")
                        .start;
        reader.at += reader_sees(&reader, "m");
    }
    return reader.at > start && READER_SEES_ANY(&reader, "diff --git ", "@@", "+", "-");
}

static bool sees_indented_patch(struct patch_reader reader)
{
    reader.at = text_strip_start(reader.text, reader_line(&reader), " \t>").start;
    return READER_SEES_ANY(&reader, "diff --git ", "@@ -", "+++ b/",
                           "*** Add File:", "*** Update File:", "*** Delete File:");
}

static bool holds_hunk_after_return(const struct patch_reader *reader)
{
    for (struct slice rest = reader_line(reader); rest.start < rest.end; rest.start++)
        if (text_starts_with(reader->text, rest, "\r@@"))
            return true;
    return false;
}

/* As in "12,14c12", which starts a change of diff without -u. */
static bool sees_normal_diff(const struct patch_reader *reader)
{
    struct patch_reader next = reader_past_line(*reader);
    struct slice line = reader_line(reader);
    return slice_length(line) >= 3 &&
           !slice_length(text_strip_start(reader->text, line, "0123456789,acd\r")) &&
           READER_SEES_ANY(&next, "<", ">");
}

/* Not even a commit's message may hold these. */
static int check_no_hunk(const struct patch_reader *reader)
{
    if (sees_coloured_change(*reader))
        return PATCH_COLOURED_AT(reader, reader->at);
    if (READER_SEES_ANY(reader, "diff --cc ", "diff --combined ", "@@@ -"))
        return PATCH_MALFORMED(reader,
                               "starts the combined diff of a merge, which cannot be applied");
    if (reader_sees(reader, "@@ -"))
        return PATCH_MALFORMED(reader, "starts a hunk that follows no file's header");
    struct slice line = text_strip_end(reader->text, reader_line(reader), BLANKS);
    line.start = line.end - min_u64(slice_length(line), strlen(" differ"));
    if (reader_sees(reader, "Binary files ") && text_starts_with(reader->text, line, " differ"))
        return PATCH_MALFORMED(reader, "names a binary file, but lacks its content");
    return holds_hunk_after_return(reader)
               ? PATCH_MALFORMED(reader,
                                 "holds a hunk whose lines end in CR alone, unlike the rest")
               : 0;
}

static int check_prose(const struct patch_reader *reader, struct text *file)
{
    TRY(check_no_hunk(reader));
    if (reader_sees(reader, "@@"))
        return PATCH_MALFORMED(reader, "starts a hunk that follows no file's header");
    if (sees_indented_patch(*reader))
        return PATCH_MALFORMED_AT(reader, reader->at,
                                  "start each line of the patch in the first column",
                                  "is part of a patch that is indented or quoted");
    if (sees_normal_diff(reader) ||
        READER_SEES_ANY(reader, "***************\n", "***************\r", "*************** ",
                        "<<<<<<< "))
        return PATCH_MALFORMED(reader, "starts a change that is not in the unified format");
    if (READER_SEES_ANY(reader, "rename from ", "copy from ", "new file mode ",
                        "deleted file mode ", "new mode ", "GIT binary patch", "*** Move to:"))
        return PATCH_MALFORMED(reader, "is part of a file's header, but follows none");
    bool is_change = reader_sees(reader, "+")
                         ? file || !sees_item(reader)
                         : reader_sees(reader, "-") && !prose_sees_dash(reader, file);
    if (is_change)
        return PATCH_MALFORMED_AT(
            reader, reader->at,
            "start each line of a hunk with a space, + or -, and each hunk with @@",
            "looks like a change, but is outside any hunk");
    if (reader->enclosed && slice_length(stripped(reader->text, reader_line(reader))) &&
        !prose_sees_frame(reader))
        return PATCH_MALFORMED_AT(reader, reader->at,
                                  "start each line of a hunk with a space, + or -",
                                  "is neither part of a hunk nor a known *** line");
    return 0;
}

int prose_skip(struct patch_reader *reader, struct text *file)
{
    for (; !reader_at_end(reader) && !header_sees(reader) &&
           (reader->enclosed || !header_sees_commit(reader));
         *reader = reader_past_line(*reader)) {
        if (READER_SEES_ANY(reader, "*** Begin Patch", "*** End Patch"))
            reader->enclosed = reader_sees(reader, "*** Begin Patch");
        else if (!prose_sees_signature(reader))
            TRY(check_prose(reader, file));
    }
    return 0;
}

int prose_skip_message(struct patch_reader *reader)
{
    for (; !reader_at_end(reader) && !header_sees(reader); *reader = reader_past_line(*reader)) {
        reader->enclosed |= reader_sees(reader, "*** Begin Patch");
        TRY(check_no_hunk(reader));
    }
    return 0;
}

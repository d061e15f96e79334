/*
 * A hunk must match exactly, but may have moved: the match nearest to its stated line is taken. If
 * there is none, line endings are overlooked, and the lines that it adds take the file's.
 * Whoever writes a patch by hand sees neither a byte-order mark nor that the last newline is
 * missing. A patch may leave both unsaid, and the file keeps them.
 */
#include "fs/patch/patch_read.h"

#include "fs/merge/content.h"

struct hunk_line {
    struct line line;
    char origin;
    bool unended; /* the file's last line, with no newline */
};

struct hunk {
    size_t start, old_count, new_count;
    struct buf lines; /* of struct hunk_line */
};

struct patcher {
    struct buf lines; /* of struct line: the old file */
    bool unended;
    size_t done;   /* old lines that have been dealt with */
    ssize_t drift; /* of the last hunk from its stated line */
    struct buf *out;
};

static void hunk_release(struct hunk *hunk)
{
    buf_free(&hunk->lines);
}

static void patcher_release(struct patcher *patcher)
{
    buf_free(&patcher->lines);
}

bool patch_sees(const struct patch_reader *reader, const char *lead)
{
    return reader->next < reader->end && strncmp(reader->next, lead, strlen(lead)) == 0;
}

static bool has_return(struct line line)
{
    return line.length && line.text[line.length - 1] == '\r';
}

static struct line next_line(const char **at, const char *end)
{
    const char *newline = memchr(*at, '\n', (size_t)(end - *at));
    struct line line = {*at, (size_t)((newline ?: end) - *at)};
    *at = newline ? newline + 1 : end;
    return line;
}

bool patch_take(struct patch_reader *reader, const char *lead, struct line *out)
{
    if (!patch_sees(reader, lead))
        return false;
    reader->next += strlen(lead);
    reader->number++;
    *out = next_line(&reader->next, reader->end);
    out->length -= reader->crlf && has_return(*out);
    return true;
}

static bool read_range(const char **at, char sign, size_t *start, size_t *count)
{
    char *end;
    *at += strspn(*at, " ");
    if (**at != sign || (*at)[1] < '0' || (*at)[1] > '9')
        return false;
    *start = strtoul(*at + 1, &end, 10);
    *count = *end == ',' ? strtoul(end + 1, &end, 10) : 1;
    *at = end;
    return *start < INT32_MAX;
}

/* Editors strip the space from an empty line of context, and empty lines from the end. */
static int read_hunk_line(struct patch_reader *reader, struct hunk_line *out)
{
    struct line line = {"", 0};
    patch_take(reader, "", &line);
    *out = (struct hunk_line){.line = line, .origin = ' '};
    if (line.length > (size_t)has_return(line))
        *out = (struct hunk_line){.line = {line.text + 1, line.length - 1}, .origin = *line.text};
    if (!out->origin || !strchr(" +-", out->origin))
        return PATCH_MALFORMED(reader, "ends a hunk that is shorter than its @@ line says");
    out->unended = patch_take(reader, "\\", &line);
    return 0;
}

static bool take_empty(struct patch_reader *reader)
{
    return (patch_sees(reader, "\n") || patch_sees(reader, "\r\n")) &&
           patch_take(reader, "", &(struct line){0});
}

/*
 * Lines that a hunk's counts leave out would silently be lost, also behind context that an editor
 * has emptied. "-- " starts a mail's signature, and "- " after an empty line a list in prose.
 */
static int check_hunk_ended(struct patch_reader reader)
{
    struct line line;
    bool gap = false;
    for (bool more = true; more;) {
        bool empty = take_empty(&reader);
        gap |= empty;
        more = empty || patch_take(&reader, " ", &line);
    }
    if (patch_sees(&reader, "---") || patch_sees(&reader, "--\n") || patch_sees(&reader, "--\r") ||
        patch_sees(&reader, "-- \n") || patch_sees(&reader, "-- \r") ||
        (gap && patch_sees(&reader, "- ") && !patch_sees(&reader, "-  ")))
        return 0;
    return patch_take(&reader, "+", &line) || patch_take(&reader, "-", &line)
               ? PATCH_MALFORMED(&reader, "lies beyond the hunk that its @@ line describes")
               : 0;
}

static int read_hunk(struct patch_reader *reader, struct line header, struct hunk *hunk)
{
    size_t unused;
    if (!read_range(&header.text, '-', &hunk->start, &hunk->old_count) ||
        !read_range(&header.text, '+', &unused, &hunk->new_count))
        return PATCH_MALFORMED(reader, "is not of the form @@ -1,2 +3,4 @@");
    for (size_t old = hunk->old_count, new = hunk->new_count; old || new;) {
        struct hunk_line line;
        if (reader->next == reader->end && (old != new || old > 3))
            return PATCH_MALFORMED(reader, "is its last, in the middle of a hunk");
        TRY(read_hunk_line(reader, &line));
        if ((line.origin != '+' && !old--) || (line.origin != '-' && !new --))
            return PATCH_MALFORMED(reader, "lies beyond the hunk that its @@ line describes");
        TRY(buf_add(&hunk->lines, &line, sizeof(line)));
    }
    return check_hunk_ended(*reader);
}

static size_t line_count(const struct patcher *patcher)
{
    return BUF_COUNT(&patcher->lines, struct line);
}

static struct line old_line(const struct patcher *patcher, size_t index)
{
    return ((const struct line *)(const void *)buf_text(&patcher->lines))[index];
}

static bool fits_at(const struct patcher *patcher, const struct hunk *hunk, size_t at, bool loosely)
{
    BUF_EACH (struct hunk_line, wanted, &hunk->lines) {
        if (wanted->origin == '+')
            continue;
        struct line a = wanted->line, b = old_line(patcher, at++);
        a.length -= loosely && has_return(a);
        b.length -= loosely && has_return(b);
        if (a.length != b.length || memcmp(a.text, b.text, a.length) != 0 ||
            wanted->unended != (patcher->unended && at == line_count(patcher)))
            return false;
    }
    return true;
}

/* Gives the index of the hunk's first old line, or -1. With no such line it cannot move. */
static ssize_t find_hunk(const struct patcher *patcher, const struct hunk *hunk, bool loosely)
{
    ssize_t first = (ssize_t)patcher->done,
            last = (ssize_t)line_count(patcher) - (ssize_t)hunk->old_count,
            stated = (ssize_t)hunk->start - (hunk->old_count > 0) + patcher->drift;
    if (hunk->old_count == 0)
        return stated >= first && stated <= last ? stated : -1;
    stated = stated > last ? last : stated;
    for (ssize_t distance = 0; stated - distance >= first || stated + distance <= last; distance++)
        for (ssize_t at = stated + distance; at >= stated - distance; at -= 2 * distance ?: 1)
            if (at >= first && at <= last && fits_at(patcher, hunk, (size_t)at, loosely))
                return at;
    return -1;
}

static int copy_until(struct patcher *patcher, size_t end)
{
    for (; patcher->done < end; patcher->done++) {
        struct line line = old_line(patcher, patcher->done);
        bool unended = patcher->unended && patcher->done + 1 == line_count(patcher);
        TRY(buf_add(patcher->out, line.text, line.length + !unended));
    }
    return 0;
}

static int write_hunk(struct patcher *patcher, const struct hunk *hunk, size_t at, bool loosely)
{
    TRY(copy_until(patcher, at));
    const char *ending = loosely && has_return(old_line(patcher, at)) ? "\r\n" : "\n";
    BUF_EACH (struct hunk_line, line, &hunk->lines) {
        if (line->origin == ' ')
            TRY(copy_until(patcher, patcher->done + 1));
        patcher->done += line->origin == '-';
        if (line->origin != '+')
            continue;
        TRY(buf_add(patcher->out, line->line.text,
                    line->line.length - (loosely && has_return(line->line))));
        TRY(buf_printf(patcher->out, "%s", line->unended ? "" : ending));
    }
    return 0;
}

static bool has_mark(struct line line)
{
    return line.length >= strlen(UTF8_MARK) && memcmp(line.text, UTF8_MARK, strlen(UTF8_MARK)) == 0;
}

/* Copies the file's byte-order mark ahead of a hunk that does not know of it. */
static int pass_mark(struct patcher *patcher, const struct hunk *hunk)
{
    if (patcher->done || !hunk->old_count || !line_count(patcher) ||
        !has_mark(old_line(patcher, 0)))
        return 0;
    BUF_EACH (struct hunk_line, line, &hunk->lines)
        if (has_mark(line->line))
            return 0;
    struct line *first = BUF_ITEMS(&patcher->lines, struct line);
    *first = (struct line){first->text + strlen(UTF8_MARK), first->length - strlen(UTF8_MARK)};
    return buf_printf(patcher->out, UTF8_MARK);
}

/* Gives 1 if the hunk fitted, else 0. */
static int apply_hunk(struct patcher *patcher, const struct hunk *hunk)
{
    TRY(pass_mark(patcher, hunk));
    ssize_t exact = find_hunk(patcher, hunk, false),
            at = exact >= 0 ? exact : find_hunk(patcher, hunk, true);
    if (at < 0)
        return 0;
    patcher->drift = at - ((ssize_t)hunk->start - (hunk->old_count > 0));
    return write_hunk(patcher, hunk, (size_t)at, exact < 0) ?: 1;
}

/* Takes a hunk's header, which empty lines may precede. */
static bool take_header(struct patch_reader *reader, struct line *out)
{
    struct patch_reader ahead = *reader;
    while (take_empty(&ahead))
        continue;
    if (!patch_take(&ahead, "@@", out))
        return false;
    *reader = ahead;
    return true;
}

static int apply_hunks(struct patch_reader *reader, const char *path, const struct buf *old,
                       struct buf *out)
{
    AUTO(patcher_release)
    struct patcher patcher = {.unended = old->length && old->data[old->length - 1] != '\n',
                              .out = out};
    for (const char *at = buf_text(old), *end = at + old->length; at < end;) {
        struct line line = next_line(&at, end);
        TRY(buf_add(&patcher.lines, &line, sizeof(line)));
    }
    for (struct line header; take_header(reader, &header);) {
        AUTO(hunk_release) struct hunk hunk = {0};
        size_t number = reader->number;
        TRY(read_hunk(reader, header, &hunk));
        int fitted = apply_hunk(&patcher, &hunk);
        TRY(fitted);
        if (!fitted)
            return FAIL_HINT(reader->error, -ENOTEMPTY, "make the patch against this version",
                             "the hunk at line %zu of the patch does not match %s", number, path);
    }
    return copy_until(&patcher, line_count(&patcher));
}

/* The file is lent a last newline like the one before it. */
static int apply_as_if_ended(struct patch_reader *reader, const char *path, const struct buf *old,
                             struct buf *out)
{
    const char *newline = memrchr(old->data, '\n', old->length);
    bool crlf = newline && newline > old->data && newline[-1] == '\r';
    AUTO_BUF struct buf ended = {0};
    TRY(buf_add(&ended, old->data, old->length) ?: buf_printf(&ended, crlf ? "\r\n" : "\n"));
    TRY(apply_hunks(reader, path, &ended, out));
    if (out->length && out->data[out->length - 1] == '\n')
        buf_resize(out, out->length - 1 -
                            (crlf && out->length > 1 && out->data[out->length - 2] == '\r'));
    *reader->error = (struct error){0};
    return 0;
}

int patch_apply_hunks(struct patch_reader *reader, const char *path, const struct buf *old,
                      struct buf *out)
{
    struct patch_reader start = *reader;
    size_t length = out->length;
    int r = apply_hunks(reader, path, old, out);
    if (r != -ENOTEMPTY || !old->length || old->data[old->length - 1] == '\n')
        return r;
    *reader = start;
    buf_resize(out, length);
    return apply_as_if_ended(reader, path, old, out);
}

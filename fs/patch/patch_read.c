/* The headers of a patch, and the files that they name. Other text is passed over. */
#include "fs/patch/patch_read.h"

#include "fs/merge/edit.h"
#include "fs/merge/repository.h"
#include "fs/patch/format.h"
#include "fs/patch/patch_write.h"

#include <git2.h>
#include <iconv.h>
#include <limits.h>
#include <time.h>

struct header {
    struct buf old, new; /* names */
    bool created, deleted;
    bool renamed, copied; /* then the names have no prefix */
    bool needs_hunk;      /* since it says nothing else that a patch could do */
    mode_t mode;          /* git's, or 0 to keep it */
    struct line old_id;
};

static void header_release(struct header *header)
{
    buf_free(&header->old);
    buf_free(&header->new);
}

/* Appends a quoted name, and gives how much of the line it took. */
static ssize_t unquote(struct line line, struct buf *out)
{
    size_t at = 1;
    while (at < line.length && line.text[at] != '"') {
        char byte = line.text[at++];
        if (byte == '\\' && at + 3 <= line.length && strspn(line.text + at, "01234567") >= 3) {
            const char *digits = line.text + at;
            byte = (char)((digits[0] - '0') << 6 | (digits[1] - '0') << 3 | (digits[2] - '0'));
            at += 3;
        } else if (byte == '\\' && at < line.length) {
            byte = QUOTED_CHARACTERS[strcspn(QUOTED_LETTERS, (char[]){line.text[at++], 0})];
        }
        TRY(buf_add(out, &byte, 1));
    }
    return (ssize_t)min_u64(at + 1, line.length);
}

static int read_name(struct line line, struct buf *out)
{
    buf_resize(out, 0);
    if (line.length && *line.text == '"')
        return unquote(line, out) < 0 ? -ENOMEM : 0;
    const char *tab = memchr(line.text, '\t', line.length);
    while (!tab && line.length && line.text[line.length - 1] == ' ')
        line.length--;
    return buf_add(out, line.text, tab ? (size_t)(tab - line.text) : line.length);
}

/* Unless other lines give them, the two names are equal, and so the line splits in the middle. */
static int read_both_names(struct line line, struct header *header)
{
    size_t half = line.length / 2;
    TRY(read_name((struct line){line.text, half}, &header->old));
    half += half < line.length;
    return read_name((struct line){line.text + half, line.length - half}, &header->new);
}

/* diff -N marks a missing file with the time 0, in the local zone. */
static int read_side(struct line line, struct buf *name, bool *missing)
{
    AUTO_BUF struct buf given = {0};
    TRY(read_name(line, &given));
    const char *tab = memchr(line.text, '\t', line.length);
    struct tm parts = {0};
    const char *rest = tab ? strptime(tab + 1, "%F %T", &parts) : NULL;
    if (rest && strptime(rest + strspn(rest, ".0 "), "%z", &parts)) {
        long offset = parts.tm_gmtoff;
        *missing |= timegm(&parts) == offset;
    }
    if (strcmp(buf_text(&given), "/dev/null") == 0) {
        *missing = true;
        return 0;
    }
    buf_resize(name, 0);
    return buf_add(name, buf_text(&given), given.length);
}

static bool sees_sides(struct patch_reader reader)
{
    struct line line;
    return patch_take(&reader, "--- ", &line) && patch_sees(&reader, "+++ ");
}

static int read_sides(struct patch_reader *reader, struct header *header)
{
    struct line old = {0}, new = {0};
    if (!sees_sides(*reader) || !patch_take(reader, "--- ", &old) ||
        !patch_take(reader, "+++ ", &new) || header->renamed || header->copied)
        return 0;
    TRY(read_side(old, &header->old, &header->created));
    TRY(read_side(new, &header->new, &header->deleted));
    header->needs_hunk = !header->created && !header->deleted;
    return 0;
}

/* Gives 1 if it took a line of git's extended header, else 0. */
static int read_extended(struct patch_reader *reader, struct header *header)
{
    struct line line;
    header->created |= patch_sees(reader, "new file mode ");
    header->deleted |= patch_sees(reader, "deleted file mode ");
    header->renamed |= patch_sees(reader, "rename ");
    header->copied |= patch_sees(reader, "copy ");
    if (patch_take(reader, "new file mode ", &line) || patch_take(reader, "new mode ", &line)) {
        header->mode = (mode_t)strtoul(line.text, NULL, 8);
        return 1;
    }
    if (patch_take(reader, "rename from ", &line) || patch_take(reader, "copy from ", &line))
        return read_name(line, &header->old) ?: 1;
    if (patch_take(reader, "rename to ", &line) || patch_take(reader, "copy to ", &line))
        return read_name(line, &header->new) ?: 1;
    return patch_take(reader, "index ", &header->old_id) ||
           patch_take(reader, "old mode ", &line) ||
           patch_take(reader, "deleted file mode ", &line) ||
           patch_take(reader, "similarity ", &line) || patch_take(reader, "dissimilarity ", &line);
}

static int read_header(struct patch_reader *reader, struct header *header)
{
    const char *newline = memchr(reader->next, '\n', (size_t)(reader->end - reader->next));
    reader->crlf = newline && newline[-1] == '\r';
    struct line line;
    int r = patch_take(reader, "diff --git ", &line) ? read_both_names(line, header) ?: 1 : 0;
    while (r > 0)
        r = read_extended(reader, header);
    return r ?: read_sides(reader, header);
}

static const char *without_prefix(const char *name)
{
    const char *slash = strchr(name, '/');
    return slash ? slash + 1 : name;
}

static bool names_file(const struct tree *tree, const char *name)
{
    AUTO_BUF struct buf path = {0};
    struct inode inode;
    return path_normalise(name, &path) == 0 && content_find(tree, path.data, &inode) == 0 &&
           is_content(&inode);
}

/*
 * The first directories are prefixes if they are all that tells the names apart, as a/ and b/ are.
 */
static const char *choose_name(const struct tree *tree, const struct header *header)
{
    const char *old = buf_text(&header->old), *new = buf_text(&header->new);
    if (!*old || !*new) {
        const char *only = *old ? old : new;
        return strncmp(only, *old ? "a/" : "b/", 2) == 0 ? only + 2 : only;
    }
    if (strcmp(old, new) != 0 && strcmp(without_prefix(old), without_prefix(new)) == 0 &&
        (header->created || names_file(tree, without_prefix(new)) || strncmp(new, "b/", 2) == 0))
        return without_prefix(new);
    const char *guesses[] = {new, old, without_prefix(new), without_prefix(old)};
    for (size_t i = 0; i < COUNT_OF(guesses) && !header->created; i++)
        if (names_file(tree, guesses[i]))
            return guesses[i];
    return new;
}

static int check_name(const struct patch_reader *reader, const char *name, struct buf *out)
{
    if (*name == '/' || path_normalise(name, out) < 0 || !out->length ||
        repository_prefix(out->data))
        return FAIL_HINT(reader->error, -EINVAL, "name files from the top of the project",
                         "the patch names \"%s\", which is no file of the project", name);
    return 0;
}

/* One file's part of a patch. */
struct section {
    struct header header;
    struct buf from, to; /* paths */
    struct inode old;
    struct buf before, after;
};

static void section_release(struct section *section)
{
    header_release(&section->header);
    buf_free(&section->from);
    buf_free(&section->to);
    buf_free(&section->before);
    buf_free(&section->after);
}

static int misfit(const struct patch_reader *reader, const char *path, const char *why)
{
    return FAIL_HINT(reader->error, -ENOTEMPTY, "make the patch against this version",
                     "the patch does not apply: %s %s", path, why);
}

/* git copies files as they were at the `start` of the patch. */
static int read_old(const struct patch_reader *reader, const struct graft *graft,
                    const struct tree *start, struct section *section)
{
    struct header *header = &section->header;
    bool moves = header->renamed || header->copied;
    const char *name = moves ? NULL : choose_name(graft->tree, header);
    TRY(check_name(reader, name ?: buf_text(&header->old), &section->from));
    TRY(check_name(reader, name ?: buf_text(&header->new), &section->to));
    const struct tree *tree = header->copied ? start : graft->tree;
    TRY(content_find(tree, section->from.data, &section->old));
    header->created |= !is_present(&section->old) && patch_sees(reader, "@@ -0,0 ");
    if (header->created)
        section->old = (struct inode){0};
    else if (!is_content(&section->old))
        return misfit(reader, section->from.data, "does not exist");
    if (section->old.size > PATCH_FILE_LIMIT)
        return misfit(reader, section->from.data, "is too large to be patched");
    return content_read(tree, &section->old, &section->before);
}

static bool has_old_id(const struct section *section)
{
    git_oid id;
    char text[GIT_OID_HEXSZ + 1];
    struct line given = section->header.old_id;
    libgit2_prepare();
    return section->header.created || !given.text || strcspn(given.text, ".") != GIT_OID_HEXSZ ||
           (git_odb_hash(&id, section->before.data, section->before.length, GIT_OBJECT_BLOB) == 0 &&
            strncmp(git_oid_tostr(text, sizeof(text), &id), given.text, GIT_OID_HEXSZ) == 0);
}

static int read_hunks(struct patch_reader *reader, struct section *section)
{
    size_t number = reader->number;
    TRY(patch_apply_hunks(reader, section->from.data, &section->before, &section->after));
    return section->header.needs_hunk && reader->number == number
               ? PATCH_MALFORMED(reader, "names a file, but no @@ line follows it")
               : 0;
}

static int read_body(struct patch_reader *reader, struct section *section)
{
    struct line line;
    if (patch_take(reader, "Binary files ", &line))
        return section->header.deleted
                   ? 0
                   : FAIL_HINT(reader->error, -EINVAL, "make it with git diff --binary",
                               "the patch lacks the content of %s", section->to.data);
    if (!patch_take(reader, "GIT binary patch", &line))
        return read_hunks(reader, section);
    if (!has_old_id(section))
        return misfit(reader, section->from.data, "has other content");
    return patch_apply_binary(reader, &section->before, &section->after);
}

static mode_t new_mode(const struct section *section)
{
    mode_t wanted = section->header.mode, old = section->old.mode;
    if (S_ISLNK(wanted) || (!wanted && S_ISLNK(old)))
        return S_IFLNK | ACCESSPERMS;
    mode_t mode = S_IFREG | (S_ISREG(old) ? old & ACCESSPERMS : 0644);
    return !wanted ? mode : wanted & S_IXUSR ? mode | (mode & 0444) >> 2 : mode & ~0111U;
}

static int remove_old(struct graft *graft, struct buf *path)
{
    int r = edit_remove(graft, path->data) ?: 1;
    for (char *slash; r > 0 && (slash = strrchr(path->data, '/'));) {
        *slash = '\0';
        r = edit_prune(graft, path->data);
    }
    return r < 0 ? r : 0;
}

/* A new file, which waits until all that the patch removes is gone. */
struct addition {
    struct buf path, bytes;
    mode_t mode;
};

static void additions_free(struct buf *additions)
{
    BUF_EACH (struct addition, addition, additions) {
        buf_free(&addition->path);
        buf_free(&addition->bytes);
    }
    buf_free(additions);
}

static int add_files(const struct patch_reader *reader, struct graft *graft, struct buf *additions)
{
    BUF_EACH (struct addition, addition, additions) {
        const char *path = addition->path.data;
        ssize_t obstacle = edit_obstacle(graft->tree, path);
        TRY(obstacle);
        if (obstacle || names_file(graft->tree, path))
            return misfit(reader, path, obstacle ? "has something in its way" : "exists already");
        TRY(edit_write(graft, path, addition->mode, &addition->bytes));
    }
    return 0;
}

static int apply_section(struct patch_reader *reader, struct graft *graft, const struct tree *start,
                         struct buf *additions)
{
    AUTO(section_release) struct section section = {0};
    const struct header *header = &section.header;
    TRY(read_header(reader, &section.header));
    if ((header->mode & S_IFMT) == GIT_FILEMODE_COMMIT)
        return PATCH_MALFORMED(reader, "changes a submodule's commit, which is no file");
    TRY(read_old(reader, graft, start, &section));
    TRY(read_body(reader, &section));
    if (header->deleted && section.after.length)
        return misfit(reader, section.from.data, "has more lines than it deletes");
    mode_t mode = new_mode(&section);
    if (!header->deleted && S_ISLNK(mode) &&
        (!section.after.length ||
         strnlen(section.after.data, PATH_MAX - 1) != section.after.length))
        return PATCH_MALFORMED(reader, "ends a symlink that has no valid target");
    if (header->deleted || header->renamed)
        TRY(remove_old(graft, &section.from));
    if (header->deleted)
        return 0;
    if (!header->created && !header->renamed && !header->copied)
        return edit_write(graft, section.to.data, mode, &section.after);
    TRY(buf_add(additions, &(struct addition){section.to, section.after, mode},
                sizeof(struct addition)));
    section.to = section.after = (struct buf){0};
    return 0;
}

/* Applies one patch of a series, up to the line that starts the next. Gives its count of files. */
static int apply_mail(struct patch_reader *reader, struct graft *graft)
{
    AUTO(additions_free) struct buf additions = {0};
    AUTO_TREE struct tree start;
    tree_clone(graft->tree, &start);
    int count = 0;
    for (struct line line; reader->next < reader->end;) {
        if (patch_sees(reader, "diff --git ") || sees_sides(*reader)) {
            TRY(apply_section(reader, graft, &start, &additions));
            count++;
        } else if (count && (patch_sees(reader, "From ") || patch_sees(reader, "commit "))) {
            break;
        } else if (patch_take(reader, "@@ -", &line)) {
            return PATCH_MALFORMED(reader, "starts a hunk that follows no file's header");
        } else if (patch_take(reader, "Binary files ", &line)) {
            return PATCH_MALFORMED(reader, "names a binary file, but lacks its content");
        } else if (patch_take(reader, "", &line) &&
                   memmem(line.text, line.length, "\r@@ -", strlen("\r@@ -"))) {
            return PATCH_MALFORMED(reader,
                                   "holds a hunk whose lines end in CR alone, unlike the rest");
        }
    }
    return add_files(reader, graft, &additions) ?: count;
}

/* PowerShell redirects to UTF-16. Gives 1 if the text was that. */
static int from_utf16(const struct buf *text, struct buf *out)
{
    if (text->length < 2 || (get_le16(text->data) != 0xfeff && get_le16(text->data) != 0xfffe))
        return 0;
    TRY(buf_reserve(out, 2 * text->length));
    char *from = text->data, *to = out->data;
    size_t left = text->length, room = 2 * text->length;
    iconv_t converter = iconv_open("UTF-8", "UTF-16");
    if ((intptr_t)converter == -1)
        return last_error();
    iconv(converter, &from, &left, &to, &room);
    iconv_close(converter);
    buf_resize(out, (size_t)(to - out->data));
    return left == 0;
}

/* Gives 1 if every line of the text ended in CR alone, but for a newline at the very end. */
static int from_returns(const struct buf *text, struct buf *out)
{
    if (!text->length || memchr(text->data, '\n', text->length - 1))
        return 0;
    TRY(buf_add(out, text->data, text->length));
    BUF_EACH (char, byte, out)
        if (*byte == '\r')
            *byte = '\n';
    return 1;
}

/*
 * Colour cannot be taken out, since a file may have such sequences of its own. Nor may a coloured
 * part be passed over as prose, while the rest is applied.
 */
static int check_plain(struct patch_reader reader)
{
    for (struct line line; reader.next < reader.end;) {
        const char *start = reader.next;
        while (patch_sees(&reader, "\033[")) {
            reader.next += 2 + strspn(reader.next + 2, "0123456789;:");
            reader.next += patch_sees(&reader, "m");
        }
        if (reader.next > start &&
            (patch_sees(&reader, "diff --git ") || patch_sees(&reader, "@@ -") ||
             patch_sees(&reader, "+") || patch_sees(&reader, "-")))
            return FAIL_HINT(reader.error, -EINVAL, "make it again with --color=never",
                             "line %zu of the patch has a terminal's colour codes",
                             reader.number + 1);
        patch_take(&reader, "", &line);
    }
    return 0;
}

int patch_apply(struct graft *graft, const struct buf *text, struct error *error)
{
    AUTO_BUF struct buf converted = {0}, ended = {0};
    int is_wide = from_utf16(text, &converted);
    TRY(is_wide);
    text = is_wide ? &converted : text;
    int had_returns = from_returns(text, &ended);
    TRY(had_returns);
    text = had_returns ? &ended : text;
    struct patch_reader reader = {buf_text(text), buf_text(text) + text->length, .error = error};
    reader.next += patch_sees(&reader, UTF8_MARK) ? strlen(UTF8_MARK) : 0;
    TRY(check_plain(reader));
    int sections = 0;
    while (reader.next < reader.end) {
        int count = apply_mail(&reader, graft);
        TRY(count);
        sections += count;
    }
    return sections ? 0
                    : FAIL_HINT(error, -EINVAL, "make it with git diff or diff -u",
                                "the patch holds no unified diff");
}

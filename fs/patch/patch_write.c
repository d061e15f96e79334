/* libgit2 finds the hunks and packs binary files; the headers follow git-diff(1). */
#include "fs/patch/patch_write.h"

#include <git2.h>

enum {
    BINARY_LINE = 52, /* bytes */
    SHORT_ID = 7,
};

struct side {
    const char *prefix, *path;
    const struct inode *inode;
    struct buf bytes;
};

struct file_patch {
    struct side old, new;
    unsigned similarity; /* 0 unless it is a rename */
    struct buf *out;
};

static void file_patch_release(struct file_patch *patch)
{
    buf_free(&patch->old.bytes);
    buf_free(&patch->new.bytes);
}

static struct file_patch patch_of(const struct file_change *change, struct buf *out)
{
    const struct file_change *from = change->partner ?: change;
    return (struct file_patch){{"a/", from->path, &from->old, {0}},
                               {"b/", change->path, &change->new, {0}},
                               change->similarity,
                               out};
}

static int load(const struct changes *changes, struct file_patch *patch)
{
    content_prepare_libgit2();
    TRY(content_read(changes->old, patch->old.inode, &patch->old.bytes));
    return content_read(changes->new, patch->new.inode, &patch->new.bytes);
}

static bool is_binary(const struct file_patch *patch)
{
    return content_is_binary(&patch->old.bytes) || content_is_binary(&patch->new.bytes);
}

static bool needs_quoting(unsigned char byte)
{
    return byte < ' ' || byte >= 0x7f || byte == '"' || byte == '\\';
}

static int put_name(struct buf *out, const char *before, const char *prefix, const char *path,
                    const char *after)
{
    const char *quote = "";
    for (const char *at = path; *at; at++)
        quote = needs_quoting((unsigned char)*at) ? "\"" : quote;
    TRY(buf_printf(out, "%s%s%s", before, quote, prefix));
    for (const char *at = path; *at; at++) {
        const char *special = strchr(QUOTED_CHARACTERS, *at);
        if (special)
            TRY(buf_printf(out, "\\%c",
                           QUOTED_LETTERS[strcspn(QUOTED_CHARACTERS, (char[]){*at, 0})]));
        else
            TRY(buf_printf(out, needs_quoting((unsigned char)*at) ? "\\%03o" : "%c",
                           (unsigned char)*at));
    }
    return buf_printf(out, "%s%s", quote, after);
}

/* A tab tells patch(1) where a name with spaces ends. */
static int put_side(struct buf *out, const char *mark, const struct side *side)
{
    if (!is_present(side->inode))
        return buf_printf(out, "%s/dev/null\n", mark);
    return put_name(out, mark, side->prefix, side->path, strchr(side->path, ' ') ? "\t\n" : "\n");
}

static unsigned git_mode(const struct side *side)
{
    mode_t mode = side->inode->mode;
    if (!S_ISREG(mode))
        return mode & S_IFMT;
    return mode & S_IXUSR ? GIT_FILEMODE_BLOB_EXECUTABLE : GIT_FILEMODE_BLOB;
}

static int put_header(const struct file_patch *patch)
{
    unsigned old = git_mode(&patch->old), new = git_mode(&patch->new);
    TRY(put_name(patch->out, "diff --git ", "a/", patch->old.path, " "));
    TRY(put_name(patch->out, "", "b/", patch->new.path, "\n"));
    if (!old || !new)
        return buf_printf(patch->out, "%s file mode %o\n", old ? "deleted" : "new", old | new);
    if (old != new)
        TRY(buf_printf(patch->out, "old mode %o\nnew mode %o\n", old, new));
    if (!patch->similarity)
        return 0;
    TRY(buf_printf(patch->out, "similarity index %u%%\n", patch->similarity));
    TRY(put_name(patch->out, "rename from ", "", patch->old.path, "\n"));
    return put_name(patch->out, "rename to ", "", patch->new.path, "\n");
}

static int put_id(struct buf *out, const char *before, const struct side *side, int digits)
{
    git_oid id = {{0}};
    char text[GIT_OID_HEXSZ + 1];
    if (is_present(side->inode) &&
        git_odb_hash(&id, buf_text(&side->bytes), side->bytes.length, GIT_OBJECT_BLOB) < 0)
        return -EIO;
    return buf_printf(out, "%s%.*s", before, digits, git_oid_tostr(text, sizeof(text), &id));
}

static int put_index(const struct file_patch *patch)
{
    int digits = is_binary(patch) ? GIT_OID_HEXSZ : SHORT_ID;
    TRY(put_id(patch->out, "index ", &patch->old, digits));
    TRY(put_id(patch->out, "..", &patch->new, digits));
    unsigned mode = git_mode(&patch->new);
    return mode == git_mode(&patch->old) ? buf_printf(patch->out, " %o\n", mode)
                                         : buf_printf(patch->out, "\n");
}

static int put_binary_line(struct buf *out, const uint8_t *bytes, size_t length)
{
    char line[BINARY_LINE / 4 * 5 + 2], *at = line;
    *at++ = (char)(length <= 26 ? 'A' + length - 1 : 'a' + length - 27);
    for (size_t done = 0; done < length; done += 4, at += 5) {
        uint32_t group = 0;
        for (size_t i = done; i < done + 4; i++)
            group = group << 8 | (i < length ? bytes[i] : 0);
        for (int i = 4; i >= 0; i--, group /= 85)
            at[i] = BASE85[group % 85];
    }
    *at++ = '\n';
    return buf_add(out, line, (size_t)(at - line));
}

static int put_packed(struct buf *out, const git_diff_binary_file *file)
{
    TRY(buf_printf(out, "%s %zu\n", file->type == GIT_DIFF_BINARY_DELTA ? "delta" : "literal",
                   file->inflatedlen));
    for (size_t at = 0; at < file->datalen; at += BINARY_LINE)
        TRY(put_binary_line(out, (const uint8_t *)file->data + at,
                            min_u64(file->datalen - at, BINARY_LINE)));
    return buf_printf(out, "\n");
}

static int on_binary(const git_diff_delta *delta, const git_diff_binary *binary, void *out)
{
    (void)delta;
    TRY(buf_printf(out, "GIT binary patch\n"));
    return put_packed(out, &binary->new_file) ?: put_packed(out, &binary->old_file);
}

static int on_hunk(const git_diff_delta *delta, const git_diff_hunk *hunk, void *out)
{
    (void)delta;
    return buf_add(out, hunk->header, hunk->header_len);
}

/* The note that a last newline is missing comes as a line with another origin. */
static int on_line(const git_diff_delta *delta, const git_diff_hunk *hunk,
                   const git_diff_line *line, void *out)
{
    (void)delta;
    (void)hunk;
    if (strchr(" +-", line->origin))
        TRY(buf_add(out, &line->origin, 1));
    return buf_add(out, line->content, line->content_len);
}

static int count_line(const git_diff_delta *delta, const git_diff_hunk *hunk,
                      const git_diff_line *line, void *context)
{
    (void)delta;
    (void)hunk;
    struct line_counts *counts = context;
    counts->insertions += line->origin == GIT_DIFF_LINE_ADDITION;
    counts->deletions += line->origin == GIT_DIFF_LINE_DELETION;
    return 0;
}

static int compare(const struct file_patch *patch, git_diff_hunk_cb hunk, git_diff_line_cb line,
                   void *context)
{
    git_diff_options options;
    git_diff_options_init(&options, GIT_DIFF_OPTIONS_VERSION);
    options.flags = GIT_DIFF_INDENT_HEURISTIC | GIT_DIFF_SHOW_BINARY |
                    (is_binary(patch) ? GIT_DIFF_FORCE_BINARY : GIT_DIFF_FORCE_TEXT);
    const struct buf *old = &patch->old.bytes, *new = &patch->new.bytes;
    return git_diff_buffers(buf_text(old), old->length, NULL, buf_text(new), new->length, NULL,
                            &options, NULL, on_binary, hunk, line, context) < 0
               ? -ENOMEM
               : 0;
}

static int write_one(const struct changes *changes, struct file_patch wanted)
{
    AUTO(file_patch_release) struct file_patch patch = wanted;
    int same = content_equal(changes->old, patch.old.inode, changes->new, patch.new.inode);
    TRY(same);
    if (same) /* git knows no permission but that to execute */
        return patch.similarity || git_mode(&patch.old) != git_mode(&patch.new) ? put_header(&patch)
                                                                                : 0;
    TRY(load(changes, &patch));
    TRY(put_header(&patch));
    TRY(put_index(&patch));
    if (!patch.old.bytes.length && !patch.new.bytes.length)
        return 0;
    if (!is_binary(&patch)) {
        TRY(put_side(patch.out, "--- ", &patch.old));
        TRY(put_side(patch.out, "+++ ", &patch.new));
    }
    return compare(&patch, on_hunk, on_line, patch.out);
}

int patch_write(const struct changes *changes, const struct file_change *change, struct buf *out)
{
    if (change->partner && is_present(&change->old))
        return 0;
    struct file_patch patch = patch_of(change, out), removal = patch;
    if (is_present(&change->old) && is_present(&change->new) &&
        ((change->old.mode ^ change->new.mode) & S_IFMT)) {
        removal.new.inode = patch.old.inode = &no_file;
        TRY(write_one(changes, removal));
    }
    return write_one(changes, patch);
}

int patch_count(const struct changes *changes, const struct file_change *change,
                struct line_counts *out)
{
    AUTO(file_patch_release) struct file_patch patch = patch_of(change, NULL);
    *out = (struct line_counts){.binary = true};
    if (max_u64(patch.old.inode->size, patch.new.inode->size) > TEXT_LIMIT)
        return 0;
    TRY(load(changes, &patch));
    out->binary = is_binary(&patch);
    return out->binary ? 0 : compare(&patch, NULL, count_line, out);
}

/* The headers follow git-diff(1). */
#include "fs/patch/patch_write.h"

#include "fs/patch/format.h"

#include <git2.h>

enum {
    SHORT_ID = 7
};

struct side {
    const char *prefix, *path;
    struct inode inode;
    struct text text;
};

struct file_patch {
    struct side old, new;
    unsigned similarity; /* 0 unless it is a rename */
    bool binary;
    struct text_diff diff;
    struct buf *out; /* for the header */
};

/* Gathers small pieces into larger ones. */
struct batcher {
    struct buf pending;
    struct sink sink;
};

static void file_patch_release(struct file_patch *patch)
{
    text_release(&patch->old.text);
    text_release(&patch->new.text);
    text_diff_release(&patch->diff);
}

static void batcher_release(struct batcher *batcher)
{
    buf_free(&batcher->pending);
}

static int flush(struct batcher *batcher, size_t least)
{
    struct buf *pending = &batcher->pending;
    while (pending->length >= least) {
        size_t length = min_u64(pending->length, OBJECT_MAX);
        TRY(sink_put(batcher->sink, pending->data, length));
        buf_remove(pending, 0, length);
    }
    return 0;
}

static int batch(void *context, const char *bytes, size_t length)
{
    struct batcher *batcher = context;
    return buf_add(&batcher->pending, bytes, length) ?: flush(batcher, OBJECT_MAX);
}

static struct file_patch patch_of(const struct file_change *change, struct buf *out)
{
    const struct file_change *from = change->partner ?: change;
    return (struct file_patch){.old = {"a/", from->path, *INODE_OF(from->old), {0}},
                               .new = {"b/", change->path, *INODE_OF(change->new), {0}},
                               .similarity = change->similarity,
                               .out = out};
}

static int load(const struct changes *changes, struct file_patch *patch)
{
    struct text *old = &patch->old.text, *new = &patch->new.text;
    *old = text_of_file(changes->old, &patch->old.inode);
    *new = text_of_file(changes->new, &patch->new.inode);
    patch->binary = text_is_binary(old) || text_is_binary(new);
    return old->failure ?: new->failure;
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
    if (!is_present(&side->inode))
        return buf_printf(out, "%s/dev/null\n", mark);
    return put_name(out, mark, side->prefix, side->path, strchr(side->path, ' ') ? "\t\n" : "\n");
}

static unsigned git_mode(const struct side *side)
{
    mode_t mode = side->inode.mode;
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

static int put_id(struct buf *out, const char *before, struct side *side, int digits)
{
    struct blob_id id;
    if (!is_present(&side->inode))
        return buf_printf(out, "%s%0*d", before, digits, 0);
    return blob_id_of(&side->text, &id) ?: buf_printf(out, "%s%.*s", before, digits, id.text);
}

static int put_index(struct file_patch *patch)
{
    int digits = patch->binary ? BLOB_ID_DIGITS : SHORT_ID;
    TRY(put_id(patch->out, "index ", &patch->old, digits));
    TRY(put_id(patch->out, "..", &patch->new, digits));
    unsigned mode = git_mode(&patch->new);
    return mode == git_mode(&patch->old) ? buf_printf(patch->out, " %o\n", mode)
                                         : buf_printf(patch->out, "\n");
}

static int write_one(const struct changes *changes, struct file_patch wanted,
                     struct batcher *batcher)
{
    AUTO(file_patch_release) struct file_patch patch = wanted;
    int same = TRY(content_equal(changes->old, &patch.old.inode, changes->new, &patch.new.inode));
    if (same) /* git knows no permission but that to execute */
        return patch.similarity || git_mode(&patch.old) != git_mode(&patch.new) ? put_header(&patch)
                                                                                : 0;
    TRY(load(changes, &patch));
    TRY(put_header(&patch));
    TRY(put_index(&patch));
    if (!patch.old.text.size && !patch.new.text.size)
        return 0;
    TRY(text_diff(&patch.old.text, &patch.new.text, &patch.diff));
    struct sink sink = {batch, batcher};
    if (patch.binary)
        return patch_write_binary(&patch.diff, sink);
    TRY(put_side(patch.out, "--- ", &patch.old));
    TRY(put_side(patch.out, "+++ ", &patch.new));
    TRY(patch_write_hunks(&patch.diff, sink));
    return patch.old.text.failure ?: patch.new.text.failure;
}

int patch_write(const struct changes *changes, const struct file_change *change, struct sink sink)
{
    if (change->partner && is_present(&change->old))
        return 0;
    AUTO(batcher_release) struct batcher batcher = {.sink = sink};
    struct file_patch patch = patch_of(change, &batcher.pending), removal = patch;
    if (is_present(&change->old) && is_present(&change->new) &&
        ((change->old.mode ^ change->new.mode) & S_IFMT)) {
        removal.new.inode = patch.old.inode = no_file;
        TRY(write_one(changes, removal, &batcher));
    }
    return write_one(changes, patch, &batcher) ?: flush(&batcher, 1);
}

int patch_count(const struct changes *changes, const struct file_change *change,
                struct line_counts *out)
{
    AUTO(file_patch_release) struct file_patch patch = patch_of(change, NULL);
    struct text *old = &patch.old.text, *new = &patch.new.text;
    TRY(load(changes, &patch));
    *out =
        (struct line_counts){.binary = patch.binary || max_u64(old->size, new->size) > TEXT_LIMIT};
    if (out->binary)
        return 0;
    TRY(text_diff(old, new, &patch.diff));
    for (struct text_edit edit = {0}; text_diff_next(&patch.diff, &edit);) {
        out->deletions += text_count_lines(old, edit.old);
        out->insertions += text_count_lines(new, edit.new);
    }
    return old->failure ?: new->failure;
}

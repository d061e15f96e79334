/*
 * A patch is a row of sections, one for each file, with other text around them. Every line is
 * either applied, or shown not to be a change (prose.c), or else the whole patch fails.
 *
 * git orders sections by name, so a new file may come before the removal of what is in its way. New
 * files therefore wait until the end of their commit, or until a later section needs one.
 */
#include "fs/patch/patch_read.h"

#include "fs/merge/edit.h"
#include "fs/merge/repository.h"
#include "fs/patch/hunk.h"
#include "fs/patch/patch_write.h"
#include "fs/patch/prose.h"

#include <git2.h>
#include <limits.h>

struct addition {
    char *path;
    mode_t mode;
    struct slice bytes; /* in the results */
};

/* One commit of a series, or a whole patch that is no series. */
struct commit {
    struct patch_reader *reader;
    struct graft *graft;
    struct tree start;    /* git copies files as they were then */
    struct spool results; /* the new content of each file */
    ARRAY(struct addition) additions;
};

struct section {
    struct header header;
    struct buf from, to; /* paths */
    struct inode old;
    struct text before, after;
};

static void commit_release(struct commit *commit)
{
    ARRAY_FREE_OWNING(&commit->additions, path);
    spool_release(&commit->results);
    tree_release(&commit->start);
}

static void section_release(struct section *section)
{
    header_release(&section->header);
    buf_free(&section->from);
    buf_free(&section->to);
    text_release(&section->before);
    text_release(&section->after);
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
    if (header->plain_names)
        return old;
    if (!*old || !*new) {
        const char *only = *old ? old : new;
        return starts_with(only, *old ? "a/" : "b/") ? only + 2 : only;
    }
    if (strcmp(old, new) != 0 && strcmp(without_prefix(old), without_prefix(new)) == 0 &&
        (header->created || names_file(tree, without_prefix(new)) || starts_with(new, "b/")))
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
                         "the patch names \"%s\", which is not a file in the project", name);
    return 0;
}

static int misfit(const struct patch_reader *reader, const char *path, const char *why)
{
    return FAIL_HINT(reader->error, -ENOTEMPTY, MISFIT_HINT, "the patch does not apply: %s %s",
                     path, why);
}

static int add_files(struct commit *commit)
{
    struct graft *graft = commit->graft;
    ARRAY_EACH (addition, &commit->additions) {
        ssize_t obstacle = TRY(edit_obstacle(graft->tree, addition->path));
        if (obstacle || names_file(graft->tree, addition->path))
            return misfit(commit->reader, addition->path,
                          obstacle ? "has something in its way" : "exists already");
        AUTO_TEXT struct text text = text_of_spool(&commit->results, addition->bytes.start);
        text.size = slice_length(addition->bytes);
        TRY(edit_write_text(graft, addition->path, addition->mode, &text));
    }
    ARRAY_FREE_OWNING(&commit->additions, path);
    return 0;
}

/* By hand, `--- a/old` and `+++ b/new` mean a rename if only the first file exists. */
static bool implies_rename(const struct tree *tree, const struct header *header)
{
    const char *old = buf_text(&header->old), *new = buf_text(&header->new);
    return !header->from_tool && !header->plain_names && !header->created && !header->deleted &&
           starts_with(old, "a/") && starts_with(new, "b/") && names_file(tree, old + 2) &&
           !names_file(tree, new + 2) && !names_file(tree, old);
}

static int find_old(const struct commit *commit, const struct tree *tree, struct section *section)
{
    struct header *header = &section->header;
    if (implies_rename(tree, header)) {
        header->renamed = header->plain_names = true;
        buf_remove(&header->old, 0, strlen("a/"));
        buf_remove(&header->new, 0, strlen("b/"));
    }
    const char *name = choose_name(tree, header);
    buf_resize(&section->from, 0);
    buf_resize(&section->to, 0);
    TRY(check_name(commit->reader, name, &section->from));
    TRY(check_name(commit->reader, header->plain_names ? buf_text(&header->new) : name,
                   &section->to));
    TRY(header->created ? 0 : content_find(tree, section->from.data, &section->old));
    section->before = text_of_file(tree, &section->old);
    return 0;
}

static int open_old(struct commit *commit, struct section *section)
{
    struct header *header = &section->header;
    header->created &= !header->deleted; /* what is deleted must exist, and is compared first */
    TRY(find_old(commit, header->copied ? &commit->start : commit->graft->tree, section));
    if (!header->created && !is_content(&section->old))
        TRY(add_files(commit) ?: find_old(commit, commit->graft->tree, section));
    if (!is_present(&section->old) && !header->created && !header->deleted &&
        reader_sees(commit->reader, "@@ -0,0 ")) {
        header->created = true;
        TRY(find_old(commit, commit->graft->tree, section));
    }
    if (!header->created && !is_content(&section->old))
        return misfit(commit->reader, section->from.data,
                      strstr(section->from.data, NO_BREAK_SPACE)
                          ? "does not exist; its name has a no-break space (U+00A0)"
                          : "does not exist");
    return section->old.size > PATCH_FILE_LIMIT
               ? misfit(commit->reader, section->from.data, "is too large to be patched")
               : 0;
}

/* For a change that has no context to vouch for it. */
static int check_old_id(const struct patch_reader *reader, struct section *section)
{
    const struct header *header = &section->header;
    if (header->created || !*header->old_id.text || (header->deleted && !section->before.size))
        return 0;
    bool matches = TRY(blob_id_matches(&header->old_id, &section->before));
    return matches ? 0 : misfit(reader, section->from.data, "has other content");
}

static int read_hunks(struct commit *commit, struct section *section)
{
    const struct header *header = &section->header;
    struct hunk_source source = {commit->reader, header, section->from.data, &section->before};
    int count = TRY(hunks_apply(&source, &commit->results, &section->after));
    if (!count && header->needs_body)
        return PATCH_MALFORMED_AT(commit->reader, header->at, REMAKE_HINT,
                                  "names a file, but no change follows it");
    if (!header->deleted || !section->after.size)
        return 0;
    return count ? misfit(commit->reader, section->from.data, "has more lines than it deletes")
                 : check_old_id(commit->reader, section);
}

static int read_body(struct commit *commit, struct section *section)
{
    struct patch_reader *reader = commit->reader;
    if (reader_take(reader, "Binary files ", NULL))
        return section->header.deleted
                   ? prose_skip(reader, &section->before)
                   : FAIL_HINT(reader->error, -EINVAL, "make it with git diff --binary",
                               "the patch lacks the content of %s", section->to.data);
    if (!reader_take(reader, "GIT binary patch", NULL))
        return read_hunks(commit, section);
    uint64_t start = spool_size(&commit->results);
    TRY(check_old_id(reader, section));
    TRY(patch_read_binary(reader, &section->before, &commit->results));
    section->after = text_of_spool(&commit->results, start);
    return prose_skip(reader, &section->before);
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
    TRY(edit_remove(graft, path->data));
    for (char *slash; (slash = strrchr(path->data, '/'));) {
        *slash = '\0';
        if (!TRY(edit_prune(graft, path->data)))
            break;
    }
    return 0;
}

static bool is_link_target(struct text *text)
{
    return text->size && text->size < PATH_MAX && !text_is_binary(text);
}

static int write_section(struct commit *commit, struct section *section)
{
    const struct header *header = &section->header;
    struct text *after = &section->after;
    mode_t mode = new_mode(section);
    if (!header->deleted && S_ISLNK(mode) && !is_link_target(after))
        return PATCH_MALFORMED_AT(commit->reader, header->at, REMAKE_HINT,
                                  "names a symlink that has no valid target");
    if (header->deleted || header->renamed)
        TRY(remove_old(commit->graft, &section->from));
    if (header->deleted)
        return 0;
    if (!header->created && !header->renamed && !header->copied)
        return edit_write_text(commit->graft, section->to.data, mode, after);
    struct addition addition = {section->to.data, mode, {after->start, after->start + after->size}};
    TRY(ARRAY_PUSH(&commit->additions, addition));
    section->to = (struct buf){0};
    return header->in_order ? add_files(commit) : 0;
}

static int apply_section(struct commit *commit)
{
    AUTO(section_release) struct section section = {0};
    TRY(header_read(commit->reader, &section.header));
    if ((section.header.mode & S_IFMT) == GIT_FILEMODE_COMMIT)
        return PATCH_MALFORMED_AT(commit->reader, section.header.at, REMAKE_HINT,
                                  "changes a submodule's commit, which is not a file");
    TRY(open_old(commit, &section));
    int r = read_body(commit, &section);
    if (section.before.failure) {
        *commit->reader->error = (struct error){0};
        return section.before.failure;
    }
    return r ?: write_section(commit, &section);
}

/* Returns the count of files. */
static int apply_commit(struct patch_reader *reader, struct graft *graft)
{
    AUTO(commit_release)
    struct commit commit = {reader, graft, {0}, spool_new(graft->tree->pool->store), {0}};
    tree_clone(graft->tree, &commit.start);
    TRY(header_sees_commit(reader) ? prose_skip_message(reader) : prose_skip(reader, NULL));
    int count = 0;
    for (; header_sees(reader); count++)
        TRY(apply_section(&commit));
    return add_files(&commit) ?: count;
}

static int apply_commits(struct patch_reader reader, struct graft *graft)
{
    struct error *error = reader.error;
    int sections = 0;
    while (!reader_at_end(&reader)) {
        int count = apply_commit(&reader, graft);
        TRY(reader.text->failure ?: count);
        sections += count;
    }
    if (reader.enclosed)
        return FAIL_HINT(error, -EINVAL, "send the rest of it",
                         "the patch is cut off before *** End Patch");
    return sections ? 0
                    : FAIL_HINT(error, -EINVAL, "make it with git diff or diff -u",
                                "the patch holds no unified diff");
}

/* A line that a no-break space keeps from being a header makes some other line fail. */
static int blame_no_break_space(struct patch_reader reader)
{
    for (; !reader_at_end(&reader); reader = reader_past_line(reader))
        if (READER_SEES_ANY(&reader, "diff" NO_BREAK_SPACE, "diff --git" NO_BREAK_SPACE,
                            "---" NO_BREAK_SPACE, "+++" NO_BREAK_SPACE, "@@" NO_BREAK_SPACE,
                            "***" NO_BREAK_SPACE, NO_BREAK_SPACE)) {
            *reader.error = (struct error){0};
            return PATCH_NO_BREAK_AT(&reader, reader.at);
        }
    return 0;
}

int patch_apply(struct graft *graft, struct text *patch, struct error *error)
{
    AUTO_SPOOL struct spool spool = spool_new(graft->tree->pool->store);
    AUTO_TEXT struct text converted = {0};
    struct patch_reader reader = {.text = patch, .error = error};
    TRY(reader_open(&reader, &spool, &converted));
    int r = apply_commits(reader, graft);
    return r == -EINVAL || r == -ENOTEMPTY ? blame_no_break_space(reader) ?: r : r;
}

#include "fs/merge/content.h"

#include "fs/tree/file.h"

#include <git2.h>

enum {
    BINARY_PROBE = 8000 /* bytes, as in git */
};

const struct inode no_file;

int content_find(const struct tree *tree, const char *path, struct inode *out)
{
    int r = path_lookup(tree, (struct tree_path){AREA_PROJECT, path}, out);
    if (r < 0)
        *out = (struct inode){0};
    return r == -ENOENT || r == -ENOTDIR ? 0 : r;
}

int content_read(const struct tree *tree, const struct inode *inode, struct buf *out)
{
    if (!is_content(inode))
        return buf_reserve(out, 0);
    if (S_ISLNK(inode->mode))
        return file_read_link(tree, inode->id, out);
    TRY(buf_reserve(out, inode->size));
    ssize_t n = file_read(tree, inode->id, 0, out->data + out->length, inode->size);
    TRY(n);
    buf_resize(out, out->length + (size_t)n);
    return 0;
}

int content_read_at(const struct tree *tree, const char *directory, const char *name,
                    struct buf *out)
{
    AUTO_BUF struct buf path = {0};
    struct inode inode;
    TRY(buf_printf(&path, "%s/%s", directory, name));
    int r = content_find(tree, path.data, &inode);
    if (r < 0 || !S_ISREG(inode.mode) || inode.size > TEXT_LIMIT)
        return r == -ENAMETOOLONG ? 0 : r;
    return content_read(tree, &inode, out) ?: 1;
}

int content_equal(const struct tree *a_tree, const struct inode *a, const struct tree *b_tree,
                  const struct inode *b)
{
    if ((a->mode ^ b->mode) & S_IFMT)
        return 0;
    return is_content(a) ? file_same_content(a_tree, a, b_tree, b) : 1;
}

int content_alike(const struct tree *a_tree, const struct inode *a, const struct tree *b_tree,
                  const struct inode *b)
{
    return (a->mode ^ b->mode) & ACCESSPERMS ? 0 : content_equal(a_tree, a, b_tree, b);
}

bool content_is_binary(const struct buf *bytes)
{
    return memchr(buf_text(bytes), '\0', min_u64(bytes->length, BINARY_PROBE));
}

static void start_libgit2(void)
{
    git_libgit2_init();
}

void content_prepare_libgit2(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, start_libgit2);
}

static git_merge_file_input as_input(const struct buf *bytes)
{
    return (git_merge_file_input){.version = GIT_MERGE_FILE_INPUT_VERSION,
                                  .ptr = buf_text(bytes),
                                  .size = bytes->length,
                                  .path = "file",
                                  .mode = GIT_FILEMODE_BLOB};
}

/* git aligns lines by histogram, which libgit2 lacks. Patience is nearest; Myers gets a try too. */
int content_merge(const struct buf *base, const struct buf *ours, const struct buf *theirs,
                  struct merge_labels labels, struct buf *out)
{
    static const uint32_t algorithms[] = {GIT_MERGE_FILE_DIFF_PATIENCE, GIT_MERGE_FILE_DEFAULT};
    content_prepare_libgit2();
    git_merge_file_input inputs[] = {as_input(base), as_input(ours), as_input(theirs)};
    for (size_t i = 0;; i++) {
        git_merge_file_options options = {.version = GIT_MERGE_FILE_OPTIONS_VERSION,
                                          .our_label = labels.ours,
                                          .their_label = labels.theirs,
                                          .flags = algorithms[i]};
        AUTO(git_merge_file_result_free) git_merge_file_result result = {0};
        if (git_merge_file(&result, &inputs[0], &inputs[1], &inputs[2], &options) < 0)
            return -ENOMEM;
        if (result.automergeable || i + 1 == COUNT_OF(algorithms))
            return buf_add(out, result.ptr ?: "", result.len) ?: !result.automergeable;
    }
}

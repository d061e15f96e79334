#include "fs/merge/content.h"

#include "fs/text/text.h"
#include "fs/tree/file.h"

const struct inode no_file;

int content_find(const struct tree *tree, const char *path, struct inode *out)
{
    int r = path_lookup(tree, (struct tree_path){AREA_PROJECT, path}, out);
    if (r < 0)
        *out = (struct inode){0};
    return is_missing_path(r) ? 0 : r;
}

int content_read(const struct tree *tree, const struct inode *inode, struct buf *out)
{
    if (!is_content(inode))
        return buf_reserve(out, 0);
    if (S_ISLNK(inode->mode))
        return file_read_link(tree, inode->id, out);
    TRY(buf_reserve(out, inode->size));
    ssize_t n = TRY(file_read(tree, inode->id, 0, out->data + out->length, inode->size));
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

#include "fs/merge/repository.h"

#include "fs/base/io.h"

#include <fcntl.h>

enum {
    INDEX_LIMIT = 1024 * 1024 * 1024, /* about ten million files; it is held in memory */
};

size_t repository_prefix(const char *path)
{
    for (const char *name = path; *name; name += strspn(name, "/")) {
        size_t length = strcspn(name, "/");
        if (length == strlen(".git") && strncasecmp(name, ".git", length) == 0)
            return (size_t)(name - path) + length;
        name += length;
    }
    return 0;
}

int repository_read(const struct tree *tree, const char *directory, const char *name,
                    struct buf *out)
{
    AUTO_BUF struct buf path = {0};
    struct inode inode;
    struct stat status;
    TRY(buf_printf(&path, "%s%s%s", directory, *directory ? "/" : "", name));
    if (tree) {
        TRY(content_find(tree, path.data, &inode));
        return S_ISREG(inode.mode) && inode.size <= INDEX_LIMIT ? content_read(tree, &inode, out)
                                                                : 0;
    }
    if (stat(path.data, &status) < 0 || !S_ISREG(status.st_mode) || status.st_size > INDEX_LIMIT)
        return 0;
    int r = read_file(AT_FDCWD, path.data, out);
    return r == -EACCES || r == -ENOENT ? 0 : r;
}

int repository_read_text(const struct tree *tree, const char *directory, const char *name,
                         struct buf *out)
{
    return (tree ? content_read_at : repository_read)(tree, directory, name, out);
}

/* Appends the rest of a file's first line, if it starts with `lead`. */
static int read_line_after(const struct tree *tree, const char *directory, const char *name,
                           const char *lead, struct buf *out)
{
    AUTO_BUF struct buf text = {0};
    TRY(repository_read_text(tree, directory, name, &text));
    if (!starts_with(buf_text(&text), lead))
        return buf_reserve(out, 0);
    const char *rest = buf_text(&text) + strlen(lead);
    return buf_add(out, rest, strcspn(rest, "\r\n"));
}

bool repository_is_lock(const char *path)
{
    return ends_with(path, ".lock") && repository_prefix(path);
}

int repository_find(const struct tree *tree, const char *worktree, struct buf *out)
{
    AUTO_BUF struct buf link = {0}, path = {0};
    struct inode inode;
    TRY(read_line_after(tree, worktree, ".git", "gitdir: ", &link));
    TRY(buf_printf(&path, "%s/%s", worktree, link.length ? link.data : ".git"));
    if (*buf_text(&link) == '/' || path_normalise(path.data, out) < 0)
        return 0;
    TRY(content_find(tree, out->data, &inode));
    return S_ISDIR(inode.mode);
}

bool repository_is_ref_name(const char *name)
{
    for (size_t length;; name += length + 1) {
        length = strcspn(name, "/");
        if (!length || length > NAME_LIMIT || *name == '.' || strcspn(name, " \t\r\n") < length)
            return false;
        if (!name[length])
            return !ends_with(name, ".lock");
    }
}

int repository_branch(const struct tree *tree, const char *repository, struct buf *out)
{
    return read_line_after(tree, repository, "HEAD", "ref: ", out);
}

const char *repository_packed_name(const char *line)
{
    line += strspn(line, HEX_DIGITS);
    return *line == ' ' ? line + 1 : NULL;
}

static int find_packed(const struct tree *tree, const char *repository, const char *ref,
                       struct buf *out)
{
    AUTO_BUF struct buf packed = {0};
    TRY(content_read_at(tree, repository, "packed-refs", &packed));
    for (char *rest = packed.data, *line; (line = strsep(&rest, "\n"));) {
        const char *name = repository_packed_name(line);
        if (name && strcmp(name, ref) == 0)
            return buf_add(out, line, (size_t)(name - 1 - line));
    }
    return 0;
}

int repository_ref(const struct tree *tree, const char *repository, const char *ref,
                   struct buf *out)
{
    size_t length = out->length;
    if (!repository_is_ref_name(ref))
        return buf_reserve(out, 0);
    TRY(read_line_after(tree, repository, ref, "", out));
    return out->length > length ? 0 : find_packed(tree, repository, ref, out);
}

int repository_head(const struct tree *tree, const char *repository, struct buf *out)
{
    AUTO_BUF struct buf branch = {0};
    TRY(repository_branch(tree, repository, &branch));
    TRY(repository_ref(tree, repository, branch.length ? branch.data : "HEAD", out));
    return (out->length == 2UL * SHA1_SIZE || out->length == 2UL * SHA256_SIZE) &&
           strspn(out->data, HEX_DIGITS) == out->length;
}

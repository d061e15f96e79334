#include "fs/tree/file.h"

#include "fs/tree/extent.h"
#include "fs/tree/twins.h"

#include <fcntl.h>
#include <limits.h>

static int open_file(const struct tree *tree, file_id id, struct inode *out)
{
    TRY(inode_get(tree, id, out));
    return S_ISREG(out->mode) || S_ISLNK(out->mode) ? 0 : S_ISDIR(out->mode) ? -EISDIR : -EINVAL;
}

static int check_range(uint64_t offset, uint64_t length)
{
    return offset > FILE_SIZE_LIMIT || length > FILE_SIZE_LIMIT - offset ? -EFBIG : 0;
}

/* Where a range that starts at `at` leaves its window, or ends. */
static uint64_t piece_end(uint64_t at, uint64_t end)
{
    return min_u64(window_start(at) + WINDOW, end);
}

ssize_t file_read(const struct tree *tree, file_id id, uint64_t offset, void *out, size_t length)
{
    struct inode inode;
    TRY(open_file(tree, id, &inode));
    if (offset >= inode.size)
        return 0;
    uint64_t end = offset + min_u64(length, inode.size - offset);
    for (uint64_t at = offset; at < end; at = piece_end(at, end)) {
        AUTO_WINDOW struct window window;
        window.count = 0;
        TRY(window_load(tree, id, at, &window));
        TRY(window_read(tree->pool, &window, at, piece_end(at, end), (char *)out + (at - offset)));
    }
    return (ssize_t)(end - offset);
}

int file_read_link(const struct tree *tree, file_id id, struct buf *out)
{
    char target[PATH_MAX];
    ssize_t length = file_read(tree, id, 0, target, sizeof(target) - 1);
    TRY(length);
    return buf_add(out, target, (size_t)length);
}

static int put_range(struct tree *tree, const struct inode *inode, uint64_t from, uint64_t to)
{
    return twins_put(tree, inode, (struct item_span){ITEM_EXTENT, from, to});
}

static int write_blobs(struct tree *tree, struct inode *inode, uint64_t offset, const char *bytes,
                       size_t length)
{
    uint64_t end = offset + length;
    for (uint64_t at = offset; at < end; at = piece_end(at, end)) {
        AUTO(ref_release) struct ref blob = {0};
        size_t size = piece_end(at, end) - at;
        TRY(blob_new(tree->pool, bytes + (at - offset), size, &blob));
        TRY(extent_place(tree, inode, &(struct extent){at, (uint32_t)size, 0, blob}));
        BTREE_OF(tree, inode->id)->dirtied += size + sizeof(struct blob);
    }
    return put_range(tree, inode, offset, end);
}

/* No blob of a file with twins is written in place, since they hold it too. */
static int write_piece(struct tree *tree, struct inode *inode, uint64_t offset, const char *bytes,
                       size_t length)
{
    inode->size = max_u64(inode->size, offset + length);
    if (offset + length <= window_start(offset) + WINDOW) {
        int done = extent_write_in_place(tree, inode, offset, bytes, length);
        if (done != 0)
            return done < 0 ? done : 0;
    }
    return TRANSACTION(tree, write_blobs(tree, inode, offset, bytes, length));
}

int file_write(struct tree *tree, file_id id, uint64_t offset, const void *bytes, size_t length)
{
    TRY(check_range(offset, length));
    struct inode inode;
    TRY(open_file(tree, id, &inode));
    if (length == 0)
        return 0;
    inode_touch(tree, &inode);
    return write_piece(tree, &inode, offset, bytes, length);
}

static int keep_start(void *out, const struct extent *extent)
{
    *(uint64_t *)out = extent->start;
    return 1;
}

/* Moves `at` to the next byte of data, or to UINT64_MAX. */
static int skip_hole(const struct tree *tree, file_id id, uint64_t *at)
{
    uint64_t start = UINT64_MAX;
    TRY(extent_scan(tree, id, *at, keep_start, &start));
    *at = max_u64(*at, start);
    return 0;
}

static int skip_data(void *context, const struct extent *extent)
{
    uint64_t *at = context;
    if (extent->start > *at)
        return 1;
    *at = extent_end(extent);
    return 0;
}

int file_seek(const struct tree *tree, file_id id, uint64_t offset, int whence, uint64_t *out)
{
    struct inode inode;
    TRY(open_file(tree, id, &inode));
    if (whence != SEEK_DATA && whence != SEEK_HOLE)
        return -EINVAL;
    if (offset >= inode.size)
        return -ENXIO;
    TRY(whence == SEEK_DATA ? skip_hole(tree, id, &offset)
                            : extent_scan(tree, id, offset, skip_data, &offset));
    if (offset == UINT64_MAX)
        return -ENXIO;
    *out = offset;
    return 0;
}

/* Visits only the windows that hold data, so a hole of any size costs nothing. */
static int punch(struct tree *tree, struct inode *inode, uint64_t at, uint64_t end)
{
    while (at < end) {
        uint64_t data = at;
        TRY(skip_hole(tree, inode->id, &data));
        if (data >= end)
            break;
        at = max_u64(at, window_start(data));
        TRY(extent_punch(tree, inode, at, piece_end(at, end)));
        at = piece_end(at, end);
    }
    return 0;
}

static int punch_and_store(struct tree *tree, struct inode *inode, uint64_t from, uint64_t to)
{
    TRY(punch(tree, inode, from, to));
    inode_touch(tree, inode);
    return put_range(tree, inode, from, to);
}

int file_truncate(struct tree *tree, file_id id, uint64_t size)
{
    TRY(check_range(size, 0));
    struct inode inode;
    TRY(open_file(tree, id, &inode));
    inode.size = size;
    return TRANSACTION(tree, punch_and_store(tree, &inode, size, FILE_SIZE_LIMIT));
}

int file_allocate(struct tree *tree, file_id id, int mode, uint64_t offset, uint64_t length)
{
    if (mode & ~(FALLOC_FL_KEEP_SIZE | FALLOC_FL_PUNCH_HOLE | FALLOC_FL_ZERO_RANGE))
        return -EOPNOTSUPP;
    TRY(check_range(offset, length));
    struct inode inode;
    TRY(open_file(tree, id, &inode));
    if (!(mode & FALLOC_FL_KEEP_SIZE))
        inode.size = max_u64(inode.size, offset + length);
    bool clears = mode & (FALLOC_FL_PUNCH_HOLE | FALLOC_FL_ZERO_RANGE);
    return TRANSACTION(tree,
                       punch_and_store(tree, &inode, offset, clears ? offset + length : offset));
}

struct sharing {
    struct tree *tree;
    struct inode inode;
    uint64_t offset;
    struct file_range source;
};

static int share_extent(void *context, const struct extent *extent)
{
    struct sharing *sharing = context;
    const struct file_range *source = &sharing->source;
    struct extent moved = extent_clip(extent, source->offset, source->offset + source->length);
    if (moved.length == 0)
        return 1;
    moved.start = moved.start - source->offset + sharing->offset;
    uint64_t end = extent_end(&moved);
    for (uint64_t at = moved.start; at < end; at = piece_end(at, end)) {
        struct extent piece = extent_clip(&moved, at, piece_end(at, end));
        TRY(extent_place(sharing->tree, &sharing->inode, &piece));
    }
    return 0;
}

static int share(struct sharing *sharing)
{
    /* The source may be the very file that is about to change. */
    AUTO_TREE struct tree source;
    tree_clone(sharing->source.tree, &source);
    uint64_t end = sharing->offset + sharing->source.length;
    TRY(punch(sharing->tree, &sharing->inode, sharing->offset, end));
    TRY(extent_scan(&source, sharing->source.id, sharing->source.offset, share_extent, sharing));
    sharing->inode.size = max_u64(sharing->inode.size, end);
    inode_touch(sharing->tree, &sharing->inode);
    return put_range(sharing->tree, &sharing->inode, sharing->offset, end);
}

int file_share(struct tree *tree, file_id id, uint64_t offset, struct file_range *source)
{
    struct inode from;
    TRY(open_file(source->tree, source->id, &from));
    source->length = min_u64(source->length, from.size - min_u64(source->offset, from.size));
    TRY(check_range(offset, source->length));
    struct sharing sharing = {.tree = tree, .offset = offset, .source = *source};
    TRY(open_file(tree, id, &sharing.inode));
    return source->length ? TRANSACTION(tree, share(&sharing)) : 0;
}

static int same_window(struct pool *pool, const struct window *a, const struct window *b,
                       uint64_t start, size_t length)
{
    if (window_equal(a, b))
        return 1;
    char a_bytes[WINDOW], b_bytes[WINDOW];
    TRY(window_read(pool, a, start, start + length, a_bytes));
    TRY(window_read(pool, b, start, start + length, b_bytes));
    return memcmp(a_bytes, b_bytes, length) == 0;
}

int file_same_content(const struct tree *a_tree, const struct inode *a, const struct tree *b_tree,
                      const struct inode *b)
{
    if (a->size != b->size)
        return 0;
    for (uint64_t at = 0; at < a->size; at += WINDOW) {
        uint64_t a_data = at, b_data = at;
        TRY(skip_hole(a_tree, a->id, &a_data));
        TRY(skip_hole(b_tree, b->id, &b_data));
        at = window_start(min_u64(a_data, b_data));
        if (at >= a->size)
            break;
        AUTO_WINDOW struct window a_window = {0}, b_window = {0};
        TRY(window_load(a_tree, a->id, at, &a_window));
        TRY(window_load(b_tree, b->id, at, &b_window));
        int same =
            same_window(a_tree->pool, &a_window, &b_window, at, min_u64(a->size - at, WINDOW));
        if (same <= 0)
            return same;
    }
    return 1;
}

/* Requests about files' content. */
#include "fs/fuse/internal.h"
#include "fs/tree/file.h"

#define SLOW_READ (128 * KIB) /* worth another thread: read-ahead comes in such pieces */
#define MAX_COPY (1024 * MIB) /* of one request, which holds the lock; the caller asks again */

/* ENOSYS tells the kernel to send no more of these, nor releases, and to keep its caches. */
static void op_open(fuse_req_t request, fuse_ino_t node, struct fuse_file_info *file)
{
    (void)node;
    (void)file;
    reply_result(request, -ENOSYS);
}

static file_id take_view(fuse_req_t request, fuse_ino_t node, struct tree *view)
{
    ENTER(request);
    tree_clone(tree, view);
    return id_of(mount, node);
}

static int read_view(fuse_req_t request, const struct tree *view, file_id id, uint64_t offset,
                     size_t size)
{
    size_t length;
    const char *prefetched =
        offset == 0 ? readahead_find(loop_readahead(), view, id, &length) : NULL;
    if (prefetched) {
        fuse_reply_buf(request, prefetched, min_u64(length, size));
        return 0;
    }
    AUTO_FREE char *bytes = malloc(size);
    ssize_t n = TRY(bytes ? file_read(view, id, offset, bytes, size) : -ENOMEM);
    fuse_reply_buf(request, bytes, (size_t)n);
    return 0;
}

/*
 * Answers, unless it fails. It decompresses with no lock held: the kernel keeps the pages locked,
 * so a restore waits for them.
 */
static int read_now(fuse_req_t request, fuse_ino_t node, uint64_t offset, size_t size)
{
    struct mount *mount = fuse_req_userdata(request); /* the answer frees the request */
    pid_t reader = fuse_req_ctx(request)->pid;
    AUTO_TREE struct tree view;
    file_id id = take_view(request, node, &view);
    TRY(read_view(request, &view, id, offset, size));
    if (offset == 0)
        prefetch_note_read(mount, reader, &view, id);
    if (offset == 0 && size < SLOW_READ)
        readahead_advance(loop_readahead(), &view, id);
    return 0;
}

static void op_read(fuse_req_t request, fuse_ino_t node, size_t size, off_t offset,
                    struct fuse_file_info *file)
{
    (void)file;
    if (size >= SLOW_READ)
        loop_yield(fuse_req_userdata(request));
    int r = read_now(request, node, (uint64_t)offset, size);
    /* A view is no root, so what it showed may have been replaced and collected. */
    if (r == -EBADMSG)
        r = read_now(request, node, (uint64_t)offset, size);
    if (r < 0)
        reply_result(request, r);
}

static void reply_written(fuse_req_t request, int result, size_t count)
{
    if (result < 0)
        reply_result(request, result);
    else
        fuse_reply_write(request, count);
}

/* A mapped page may have been on its way while a restore cut the file short: it extends nothing. */
static int write_back(struct mount *mount, struct tree *tree, file_id id, uint64_t offset,
                      const char *bytes, size_t size)
{
    mount->writebacks++;
    flush_note_held(mount, id);
    struct inode inode;
    TRY(inode_get(tree, id, &inode));
    return offset < inode.size
               ? file_write(tree, id, offset, bytes, min_u64(size, inode.size - offset))
               : 0;
}

static void write_pages(fuse_req_t request, fuse_ino_t node, const char *bytes, size_t size,
                        uint64_t offset)
{
    struct mappers mappers = writers_of_pages(fuse_req_userdata(request), node);
    ENTER(request);
    file_id id = id_of(mount, node);
    handle_of(&mount->handles, node)->was_mapped = true;
    int r = write_back(mount, tree, id, offset, bytes, size);
    for (unsigned i = 0; i < mappers.count; i++)
        note_change_to(mount, tree, mappers.writers[i], id, r);
    reply_written(request, r, size);
}

static void write_now(fuse_req_t request, fuse_ino_t node, const char *bytes, size_t size,
                      uint64_t offset, bool direct)
{
    writer_id writer = direct ? writer_of_direct(request) : writer_of(request);
    ENTER(request);
    file_id id = id_of(mount, node);
    int r = file_write(tree, id, offset, bytes, size);
    reply_written(request, r, size);
    note_change_to(mount, tree, writer, id, r);
}

/*
 * A write of mapped pages keeps reader_lock even when memory is short: flush.c needs their order.
 * Few programs hear of its failure, so it is refused only when the quota is already exceeded.
 */
static void op_write(fuse_req_t request, fuse_ino_t node, const char *bytes, size_t size,
                     off_t offset, struct fuse_file_info *file)
{
    struct mount *mount = fuse_req_userdata(request);
    int r = file->writepage ? quota_check(request, 0) ?: volume_make_room(mount->volume) : 0;
    if (r < 0)
        reply_result(request, r);
    else if (file->writepage)
        write_pages(request, node, bytes, size, (uint64_t)offset);
    else if (await_room(request, size))
        write_now(request, node, bytes, size, (uint64_t)offset, file->flags & O_DIRECT);
}

static void note_sync(fuse_req_t request, fuse_ino_t node)
{
    ENTER(request);
    flush_note_held(mount, id_of(mount, node));
}

static void op_fsync(fuse_req_t request, fuse_ino_t node, int data_only,
                     struct fuse_file_info *file)
{
    (void)data_only;
    (void)file;
    struct mount *mount = fuse_req_userdata(request);
    if (is_self_access(request)) {
        reply_result(request, 0);
        return;
    }
    note_sync(request, node);
    loop_yield(mount);
    reply_result(request, volume_sync(mount->volume));
}

static void op_fallocate(fuse_req_t request, fuse_ino_t node, int mode, off_t offset, off_t length,
                         struct fuse_file_info *file)
{
    (void)file;
    ENTER_TO_CHANGE(request);
    file_id id = id_of(mount, node);
    writers_note_sizing(request, writer, id);
    int r = file_allocate(tree, id, mode, (uint64_t)offset, (uint64_t)length);
    reply_result(request, note_change_to(mount, tree, writer, id, r));
}

static void op_copy_file_range(fuse_req_t request, fuse_ino_t from, off_t from_offset,
                               struct fuse_file_info *from_file, fuse_ino_t to, off_t to_offset,
                               struct fuse_file_info *to_file, size_t length, int flags)
{
    (void)from_file;
    (void)to_file;
    (void)flags;
    if (!await_room(request, min_u64(length, MAX_COPY)))
        return;
    ENTER_TO_CHANGE(request);
    struct file_range source = {tree, id_of(mount, from), (uint64_t)from_offset,
                                min_u64(length, MAX_COPY)};
    int r = file_share(tree, id_of(mount, to), (uint64_t)to_offset, &source);
    reply_written(request, note_change_to(mount, tree, writer, id_of(mount, to), r), source.length);
}

static void op_lseek(fuse_req_t request, fuse_ino_t node, off_t offset, int whence,
                     struct fuse_file_info *file)
{
    (void)file;
    ENTER(request);
    uint64_t found;
    int r = file_seek(tree, id_of(mount, node), (uint64_t)offset, whence, &found);
    if (r < 0)
        reply_result(request, r);
    else
        fuse_reply_lseek(request, (off_t)found);
}

/* With no `flush`, libfuse answers ENOSYS and the kernel stops asking. */
void ops_add_data(struct fuse_lowlevel_ops *ops)
{
    ops->open = ops->opendir = op_open;
    ops->read = op_read;
    ops->write = op_write;
    ops->fsync = ops->fsyncdir = op_fsync;
    ops->fallocate = op_fallocate;
    ops->copy_file_range = op_copy_file_range;
    ops->lseek = op_lseek;
}

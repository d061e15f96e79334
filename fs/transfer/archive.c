/* A project as a pax archive, which holds names of any length, exact times, links and holes. */
#include "fs/base/io.h"
#include "fs/base/lock.h"
#include "fs/base/map.h"
#include "fs/base/random.h"
#include "fs/transfer/host.h"
#include "fs/tree/extent.h"
#include "fs/tree/file.h"
#include "fs/tree/generated.h"
#include "fs/tree/image_ids.h"
#include "fs/tree/xattr.h"

#include <archive.h>
#include <archive_entry.h>
#include <fcntl.h>
#include <inttypes.h>
#include <locale.h>

struct packer {
    const struct tree *tree;
    struct progress *progress;
    struct archive *archive;
    int fd; /* -1 once the archive is given up */
    struct buf path;
    struct strings linked; /* the first names of files that have several */
    struct map first;      /* by file_id: one more than the index in `linked` */
    unsigned depth;
};

DEFINE_CLEANUP(struct archive_entry, archive_entry_free)

/*
 * Closing an unfinished archive pads the file in hand to its size, unless that cannot be written.
 */
static void packer_release(struct packer *packer)
{
    packer->fd = -1;
    if (packer->archive)
        archive_write_close(
            packer->archive); /* which freeing omits after a fatal error, and leaks */
    archive_write_free(packer->archive);
    buf_free(&packer->path);
    strings_free(&packer->linked);
    map_free(&packer->first);
}

static bool is_supported(const char *path)
{
    return ends_with(path, ".tar") || ends_with(path, ".tar.zst");
}

bool transfer_names_archive(const char *path)
{
    static const char *const others[] = {".tar.gz", ".tgz", ".tar.xz", ".tar.bz2", ".zip"};
    for (size_t i = 0; i < COUNT_OF(others); i++)
        if (ends_with(path, others[i]))
            return true;
    return is_supported(path);
}

static la_ssize_t put_bytes(struct archive *archive, void *packer, const void *bytes, size_t length)
{
    int r = write_all(((const struct packer *)packer)->fd, bytes, length);
    if (r < 0)
        archive_set_error(archive, -r, "cannot write");
    return r < 0 ? -1 : (la_ssize_t)length;
}

/* A warning is only that a name is not UTF-8, and is stored as it is. */
static int checked(const struct packer *packer, la_ssize_t status)
{
    if (status >= 0 || status == ARCHIVE_WARN)
        return 0;
    return archive_errno(packer->archive) > 0 ? -archive_errno(packer->archive) : -EIO;
}

static int describe_xattrs(const struct tree *tree, file_id id, struct archive_entry *header)
{
    AUTO_STRINGS struct strings names = {0};
    TRY(host_export_xattrs(tree, id, &names));
    ARRAY_EACH (name, &names) {
        AUTO_BUF struct buf value = {0};
        TRY(xattr_get(tree, id, *name, &value));
        archive_entry_xattr_add_entry(header, *name, buf_text(&value), value.length);
    }
    return 0;
}

static int describe_holes(const struct tree *tree, const struct inode *inode,
                          struct archive_entry *header)
{
    for (uint64_t at, end = 0; end < inode->size;) {
        int r = file_seek(tree, inode->id, end, SEEK_DATA, &at);
        if (r == -ENXIO) {
            archive_entry_sparse_add_entry(header, (la_int64_t)inode->size, 0);
            break;
        }
        TRY(r ?: file_seek(tree, inode->id, at, SEEK_HOLE, &end));
        /* tar reads a map of whole blocks, and windows are such. */
        at = window_start(at);
        end = min_u64(window_start(end + WINDOW - 1), inode->size);
        archive_entry_sparse_add_entry(header, (la_int64_t)at, (la_int64_t)(end - at));
    }
    return 0;
}

static int describe_content(struct packer *packer, const struct inode *inode,
                            struct archive_entry *header)
{
    uint64_t first = map_get(&packer->first, inode->id);
    if (first) {
        archive_entry_copy_hardlink(header, strings_array(&packer->linked)[first - 1]);
        return 0;
    }
    if (!S_ISDIR(inode->mode) && inode->links > 1) {
        TRY(strings_add(&packer->linked, packer->path.data));
        TRY(map_set(&packer->first, inode->id, strings_count(&packer->linked)));
    }
    if (S_ISLNK(inode->mode)) {
        AUTO_BUF struct buf target = {0};
        TRY(file_read_link(packer->tree, inode->id, &target));
        archive_entry_copy_symlink(header, buf_text(&target));
    } else if (S_ISREG(inode->mode)) {
        archive_entry_set_size(header, (la_int64_t)inode->size);

        if (inode->allocated < inode->size)
            TRY(describe_holes(packer->tree, inode, header));
    }
    return describe_xattrs(packer->tree, inode->id, header);
}

static int pack_data(const struct packer *packer, file_id id, uint64_t size)
{
    char window[WINDOW];
    for (uint64_t at = 0; at < size; at += WINDOW) {
        ssize_t n = TRY(file_read(packer->tree, id, at, window, WINDOW));
        TRY(checked(packer, archive_write_data(packer->archive, window, (size_t)n)));
        TRY(progress_add(packer->progress, 0, (uint64_t)n));
    }
    return 0;
}

static int pack_file(struct packer *packer, const struct inode *inode)
{
    if (S_ISCHR(inode->mode) || S_ISBLK(inode->mode) || S_ISSOCK(inode->mode)) {
        packer->progress->devices++;
        return 0;
    }
    AUTO(archive_entry_freep) struct archive_entry *header = archive_entry_new();
    if (!header)
        return -ENOMEM;
    archive_entry_copy_pathname(header, packer->path.data);
    /* A file's further names repeat its mode, and are not counted again. */
    bool known = map_get(&packer->first, inode->id);
    archive_entry_set_mode(
        header, host_export_mode(inode, known ? &(struct progress){0} : packer->progress));
    archive_entry_set_uid(header, id_on_host(inode->uid, geteuid()));
    archive_entry_set_gid(header, id_on_host(inode->gid, getegid()));
    archive_entry_set_mtime(header, inode->mtime.tv_sec, inode->mtime.tv_nsec);
    TRY(describe_content(packer, inode, header));
    uint64_t size = (uint64_t)archive_entry_size(header);
    TRY(checked(packer, archive_write_header(packer->archive, header)));
    TRY(pack_data(packer, inode->id, size));
    return progress_add(packer->progress, !S_ISDIR(inode->mode), 0);
}

static int pack_entry(void *context, const struct entry *entry)
{
    struct packer *packer = context;
    size_t length = packer->path.length;
    struct inode inode;
    TRY(path_join(&packer->path, entry->name));
    TRY(inode_get(packer->tree, entry->id, &inode));
    struct tree_path where = {AREA_PROJECT, packer->path.data};
    bool is_own = !TRY(is_generated(packer->tree, where, &inode));
    TRY(is_own ? pack_file(packer, &inode) : 0);
    if (is_own && S_ISDIR(inode.mode)) {
        if (packer->depth++ > DEPTH_LIMIT)
            return -ETOODEEP;
        TRY(entry_list(packer->tree, inode.id, 0, pack_entry, packer));
        packer->depth--;
    }
    buf_resize(&packer->path, length);
    return 0;
}

static int pack(const struct tree *tree, int fd, bool compress, struct progress *progress)
{
    AUTO(packer_release)
    struct packer packer = {
        .tree = tree, .progress = progress, .archive = archive_write_new(), .fd = fd};
    if (!packer.archive)
        return -ENOMEM;
    TRY(checked(&packer, archive_write_set_format_pax(packer.archive)));
    TRY(checked(&packer, archive_write_set_options(packer.archive, "xattrheader=SCHILY")));
    if (compress)
        TRY(checked(&packer, archive_write_add_filter_zstd(packer.archive)));
    TRY(checked(&packer, archive_write_set_bytes_in_last_block(packer.archive, 1)));
    TRY(checked(&packer, archive_write_open(packer.archive, &packer, NULL, put_bytes, NULL)));
    TRY(entry_list(tree, area_root(AREA_PROJECT), 0, pack_entry, &packer));
    TRY(checked(&packer, archive_write_close(packer.archive)));
    return fsync(fd) < 0 ? last_error() : 0;
}

/* libarchive takes names to be in the thread's locale. */
static int pack_as_utf8(const struct tree *tree, int fd, bool compress, struct progress *progress)
{
    static struct mutex lock;
    static locale_t utf8;
    mutex_lock(&lock);
    locale_t before = uselocale(utf8 = utf8 ?: newlocale(LC_CTYPE_MASK, "C.UTF-8", NULL));
    mutex_unlock(&lock);
    int r = pack(tree, fd, compress, progress);
    uselocale(before);
    return r;
}

int transfer_archive(const struct tree *tree, const char *destination, struct progress *progress,
                     struct error *error)
{
    struct stat status;
    if (!is_supported(destination))
        return FAIL_HINT(error, -EINVAL, "name a .tar or a .tar.zst, or end a directory with /",
                         "%s names a kind of archive that snapfs does not write", destination);
    if (lstat(destination, &status) == 0)
        return FAIL_HINT(error, -EEXIST, "remove it, or name a new file", "%s exists", destination);
    AUTO_BUF struct buf staged = {0};
    const char *name;
    TRY(path_split(destination, &staged, &name));
    TRY(buf_printf(&staged, "/" STAGED_PREFIX "%016" PRIx64, random_u64()));
    AUTO_CLOSE int fd = open(staged.data, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    int r = fd < 0 ? last_error() : pack_as_utf8(tree, fd, ends_with(name, ".zst"), progress);
    r = r ?: host_rename_new(AT_FDCWD, staged.data, AT_FDCWD, destination);
    if (r < 0)
        unlink(staged.data);
    return r < 0 ? host_hint_if_full(FAIL_ERRNO(error, r, "cannot write %s", destination), error)
                 : 0;
}

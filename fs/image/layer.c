/*
 * Entries go straight into the tree, and their paths are resolved within it, so there is no way
 * to the host for one to find.
 *
 * - A whiteout, `.wh.NAME`, removes NAME; `.wh..wh..opq` empties its directory. Both act on the
 *   lower layers alone, wherever in the archive they stand.
 * - Files keep their owners, as ids of the image. Devices are left out: a sandbox has its own.
 * - A directory keeps the time that its latest entry gave it, whatever is put in it afterwards.
 */
#include "fs/image/layer.h"

#include "fs/base/map.h"
#include "fs/image/rooted.h"
#include "fs/tree/file.h"
#include "fs/tree/image_ids.h"
#include "fs/tree/xattr.h"

#include <archive_entry.h>
#include <limits.h>

#define WHITEOUT ".wh."
#define RESERVED WHITEOUT WHITEOUT /* aufs kept its own files under such names */
#define OPAQUE RESERVED ".opq"
#define LINKED RESERVED "plnk" /* has files that hard links name, and lasts for one layer */

struct layer {
    struct volume *volume;
    struct unpack_context *unpack_context;
    struct stream *stream;
    struct archive *tar;
    bool explained;
    uint64_t first_number; /* names with a lower one come from lower layers */
    struct map kept;       /* the ids of lower directories that this layer lists or adds to */
    struct map swept;      /* and of those whose lower-layer entries are all removed */
    struct map devices;    /* the hashes of their paths, since a hard link may name one */
    uint64_t offset;       /* in the file, of what `pending` holds */
    struct buf pending;
};

static void layer_release(struct layer *layer)
{
    archive_read_freep(&layer->tar);
    map_free(&layer->kept);
    map_free(&layer->swept);
    map_free(&layer->devices);
    buf_free(&layer->pending);
}

static int explained(struct layer *layer, int result)
{
    layer->explained |= result < 0;
    return result;
}

static int charge(struct layer *layer, uint64_t bytes)
{
    return explained(
        layer, budget_spend(&layer->unpack_context->budget, bytes, layer->unpack_context->error));
}

static int resolve(struct layer *layer, const struct tree *tree, const char *path, struct buf *out)
{
    uint64_t steps;
    TRY(rooted_resolve_entry(tree, path, out, &steps));
    return charge(layer, (steps - min_u64(steps, BUDGET_FREE_STEPS)) * BUDGET_PER_STEP);
}

static int set_times(struct tree *tree, file_id id, struct timespec time)
{
    struct inode inode;
    TRY(inode_get(tree, id, &inode));
    inode.atime = inode.mtime = inode.ctime = time;
    return inode_put(tree, &inode);
}

struct sweep {
    struct layer *layer;
    struct tree *tree;
    unsigned depth;
};

static int sweep_entry(void *context, const struct entry *entry);

/* Once is enough, and a layer that repeats a whiteout would otherwise take quadratic time. */
static int sweep_directory(struct sweep sweep, file_id id)
{
    struct map *swept = &sweep.layer->swept;
    if (map_get(swept, id))
        return 0;
    return map_set(swept, id, 1) ?: entry_list(sweep.tree, id, 0, sweep_entry, &sweep);
}

/* Removes what lower layers put at an entry, and below it. */
static int sweep_entry(void *context, const struct entry *entry)
{
    const struct sweep *sweep = context;
    struct inode inode;
    if (entry->sequence >= sweep->layer->first_number)
        return 0;
    if (!map_get(&sweep->layer->kept, entry->id))
        return path_remove_all(sweep->tree, (struct place){entry->directory, entry->name});
    TRY(sweep->depth > DEPTH_LIMIT ? -ETOODEEP : inode_get(sweep->tree, entry->id, &inode));
    return sweep_directory((struct sweep){sweep->layer, sweep->tree, sweep->depth + 1}, entry->id)
               ?: set_times(sweep->tree, entry->id, inode.mtime);
}

static bool is_whiteout(const char *name)
{
    return starts_with(name, WHITEOUT);
}

static bool is_reserved(const char *path)
{
    return starts_with(path, RESERVED) && strcmp(path, OPAQUE) != 0 &&
           !starts_with(path, LINKED "/");
}

static int white_out(struct layer *layer, struct tree *tree, struct place place)
{
    struct sweep sweep = {layer, tree, 0};
    struct entry entry;
    if (strcmp(place.name, OPAQUE) == 0)
        return sweep_directory(sweep, place.directory);
    const char *name = place.name + strlen(WHITEOUT);
    int r = entry_check_name(name) ?: entry_find(tree, place.directory, name, &entry);
    return r == -ENOENT ? 0 : r ?: sweep_entry(&sweep, &entry);
}

/* Goes down a path that has no symlinks, and if `makes` claims it for this layer. */
static int descend(struct layer *layer, struct tree *tree, char *path, bool makes,
                   struct inode *out)
{
    TRY(inode_get(tree, area_root(AREA_ROOT), out));
    for (char *name; (name = strsep(&path, "/")) && *name;) {
        struct inode above = *out;
        int r = entry_lookup(tree, above.id, name, out);
        if (r == -ENOENT && makes) {
            struct new_file directory = {
                .mode = S_IFDIR | 0755, .uid = image_id(0), .gid = image_id(0)};
            TRY(charge(layer, BUDGET_PER_NAME));
            r = name_create(tree, (struct place){above.id, name}, &directory, out)
                    ?: set_times(tree, above.id, above.mtime);
        }
        TRY(r ?: S_ISDIR(out->mode) ? 0 : -ENOTDIR);
        if (makes && number_of(out->id) < layer->first_number)
            TRY(map_set(&layer->kept, out->id, 1));
    }
    return 0;
}

/*
 * Where a symlink replaces a directory, umoci also whites out what the directory held. That is gone
 * already, and what the symlink leads to is not meant.
 */
static int whites_out_below_new_symlink(struct layer *layer, struct tree *tree, const char *path)
{
    AUTO_BUF struct buf above = {0};
    const char *name;
    struct inode last = {0};
    TRY(path_split(path, &above, &name));
    return is_whiteout(name) && descend(layer, tree, above.data, false, &last) == -ENOTDIR &&
           S_ISLNK(last.mode) && number_of(last.id) >= layer->first_number;
}

static int find_link_target(struct layer *layer, const struct tree *tree, const char *path,
                            struct inode *out)
{
    AUTO_BUF struct buf normal = {0}, real = {0};
    TRY(path_normalise(path, &normal));
    TRY(resolve(layer, tree, normal.data, &real));
    return path_lookup(tree, (struct tree_path){AREA_ROOT, real.data}, out);
}

/* Replaces an existing entry, unless both are directories. */
static int create(struct layer *layer, struct tree *tree, struct place place,
                  struct archive_entry *entry, struct inode *out)
{
    const char *link = archive_entry_hardlink(entry);
    struct new_file file = own_file(tree, archive_entry_mode(entry));
    struct inode linked = {0};
    TRY(link ? find_link_target(layer, tree, link, &linked) : 0);
    int r = entry_lookup(tree, place.directory, place.name, out);
    if (r == 0 && (link ? out->id == linked.id : S_ISDIR(out->mode) && S_ISDIR(file.mode)))
        return S_ISDIR(out->mode) ? map_set(&layer->kept, out->id, 1) : 0;
    TRY(r == -ENOENT ? 0 : r ?: path_remove_all(tree, place));
    if (link)
        return name_link(tree, place, linked.id, out) ?: set_times(tree, out->id, linked.mtime);
    if (S_ISLNK(file.mode)) {
        file.target = archive_entry_symlink(entry) ?: "";
        TRY(!*file.target ? -EINVAL : strlen(file.target) >= PATH_MAX ? -ENAMETOOLONG : 0);
    }
    return name_create(tree, place, &file, out);
}

static int leave_out(struct layer *layer, struct tree *tree, struct place place, const char *path)
{
    TRY(map_set(&layer->devices, path_hash(path), 1));
    return ok_if_missing(path_remove_all(tree, place));
}

static bool is_device(const struct layer *layer, struct archive_entry *entry)
{
    AUTO_BUF struct buf target = {0};
    const char *link = archive_entry_hardlink(entry);
    if (link)
        return path_normalise(link, &target) == 0 &&
               map_get(&layer->devices, path_hash(target.data));
    mode_t mode = archive_entry_mode(entry);
    return !S_ISREG(mode) && !S_ISDIR(mode) && !S_ISLNK(mode) && !S_ISFIFO(mode);
}

/* Returns the file that the entry describes, which stays all zeroes if there is none. */
static int place_entry(struct layer *layer, const char *path, struct archive_entry *entry,
                       struct inode *out)
{
    LOCKED_TREE(tree, layer->volume);
    if (!*path)
        return archive_entry_filetype(entry) == AE_IFDIR
                   ? inode_get(tree, area_root(AREA_ROOT), out)
                   : -EISDIR;
    AUTO_BUF struct buf real = {0}, above = {0};
    struct place place;
    struct inode directory;
    TRY(resolve(layer, tree, path, &real));
    if (is_reserved(path) || TRY(whites_out_below_new_symlink(layer, tree, path)))
        return 0;
    TRY(path_split(real.data, &above, &place.name));
    bool removes = is_whiteout(place.name);
    int r = descend(layer, tree, above.data, !removes, &directory);
    if (r < 0)
        return removes && (r == -ENOENT || r == -ENOTDIR) ? 0 : r;
    place.directory = directory.id;
    if (removes)
        TRY(white_out(layer, tree, place));
    else
        TRY(is_device(layer, entry) ? leave_out(layer, tree, place, path)
                                    : create(layer, tree, place, entry, out));
    return set_times(tree, directory.id, directory.mtime);
}

static int flush(struct layer *layer, file_id id)
{
    TRY(volume_make_room(layer->volume));
    LOCKED_TREE(tree, layer->volume);
    TRY(file_write(tree, id, layer->offset, layer->pending.data, layer->pending.length));
    layer->offset += layer->pending.length;
    buf_resize(&layer->pending, 0);
    return 0;
}

/*
 * Writes end at multiples of a mebibyte, so equal files give equal objects, whatever they came in.
 */
static int take_block(struct layer *layer, file_id id, const char *bytes, size_t length,
                      uint64_t offset)
{
    if (offset != layer->offset + layer->pending.length) {
        TRY(flush(layer, id));
        layer->offset = offset;
    }
    for (size_t done = 0, count; done < length; done += count) {
        count = min_u64(length - done, MIB - (offset + done) % MIB);
        TRY(buf_add(&layer->pending, bytes + done, count));
        TRY((offset + done + count) % MIB ? 0 : flush(layer, id));
    }
    return progress_add(layer->unpack_context->progress, 0, length);
}

static int copy_data(struct layer *layer, file_id id, struct archive_entry *entry)
{
    uint64_t size = (uint64_t)archive_entry_size(entry);
    if (!archive_entry_sparse_count(entry))
        TRY(explained(layer, budget_check(&layer->unpack_context->budget, size - min_u64(size, MIB),
                                          layer->unpack_context->error)));
    layer->offset = 0;
    uint64_t end = (uint64_t)archive_filter_bytes(layer->tar, 0);
    for (;;) {
        const void *bytes;
        size_t length;
        la_int64_t offset;
        int r = archive_read_data_block(layer->tar, &bytes, &length, &offset);
        if (r == ARCHIVE_EOF)
            break;
        TRY(r == ARCHIVE_OK ? take_block(layer, id, bytes, length, (uint64_t)offset)
                            : explained(layer, stream_explain(layer->stream, layer->tar)));
        end += length;
    }
    TRY(explained(layer, stream_check_length(layer->stream, end)));
    TRY(flush(layer, id));
    LOCKED_TREE(tree, layer->volume);
    return layer->offset == size ? 0 : file_truncate(tree, id, size);
}

/*
 * Only user attributes are kept, as in any import, and not those that overlays keep for themselves.
 */
static int copy_xattrs(struct tree *tree, file_id id, struct archive_entry *entry)
{
    const char *name;
    const void *value;
    size_t length;
    AUTO_BUF struct buf former = {0}; /* which a directory of a lower layer may have */
    TRY(xattr_list(tree, id, &former));
    for (size_t at = 0; at < former.length; at += strlen(former.data + at) + 1)
        TRY(xattr_remove(tree, id, former.data + at));
    archive_entry_xattr_reset(entry);
    while (archive_entry_xattr_next(entry, &name, &value, &length) == ARCHIVE_OK)
        if (starts_with(name, "user.") && !starts_with(name, "user.overlay."))
            TRY(xattr_set(tree, id, name, value, length, 0));
    return 0;
}

static int copy_attributes(struct layer *layer, file_id id, struct archive_entry *entry)
{
    LOCKED_TREE(tree, layer->volume);
    struct inode inode;
    TRY(copy_xattrs(tree, id, entry));
    TRY(inode_get(tree, id, &inode));
    inode.mode = (inode.mode & S_IFMT) |
                 (S_ISLNK(inode.mode) ? ACCESSPERMS : archive_entry_perm(entry) & ALLPERMS);
    inode.uid = image_id((uint64_t)archive_entry_uid(entry));
    inode.gid = image_id((uint64_t)archive_entry_gid(entry));
    inode.atime = inode.mtime = inode.ctime =
        (struct timespec){archive_entry_mtime(entry), archive_entry_mtime_nsec(entry)};
    return inode_put(tree, &inode);
}

static int apply_entry(struct layer *layer, struct archive_entry *entry)
{
    AUTO_BUF struct buf path = {0};
    struct inode inode = {0};
    TRY(charge(layer, BUDGET_PER_NAME));
    TRY(path_normalise(archive_entry_pathname(entry) ?: "", &path));
    TRY(volume_make_room(layer->volume));
    TRY(place_entry(layer, path.data, entry, &inode));
    if (!inode.id)
        return 0;
    if (!archive_entry_hardlink(entry)) {
        TRY(S_ISREG(inode.mode) ? copy_data(layer, inode.id, entry) : 0);
        TRY(copy_attributes(layer, inode.id, entry));
    }
    return progress_add(layer->unpack_context->progress, !S_ISDIR(inode.mode), 0);
}

static int explain(struct error *error, int result, struct archive_entry *entry, const char *name)
{
    const char *path = archive_entry_pathname(entry) ?: "", *link = archive_entry_hardlink(entry);
    if (result == -EXDEV)
        return FAIL(error, -EINVAL, "\"%.500s\" in %s leads out of the image's root", path, name);
    if (link && (result == -ENOENT || result == -EPERM))
        return FAIL(error, -EINVAL, "\"%.500s\" in %s is a link to \"%.500s\", which is not a file",
                    path, name, link);
    return FAIL_ERRNO(error, result, "cannot unpack \"%.500s\" in %s", path, name);
}

static uint64_t next_number(struct volume *volume)
{
    LOCKED_TREE(tree, volume);
    return tree->next_number;
}

static int remove_linked(struct volume *volume)
{
    LOCKED_TREE(tree, volume);
    struct inode top;
    TRY(inode_get(tree, area_root(AREA_ROOT), &top));
    int r = path_remove_all(tree, (struct place){top.id, LINKED});
    return r == -ENOENT ? 0 : r ?: set_times(tree, top.id, top.mtime);
}

int layer_apply(struct volume *volume, struct unpack_context *unpack_context, struct stream *stream,
                const char *name)
{
    AUTO(layer_release)
    struct layer layer = {.volume = volume,
                          .unpack_context = unpack_context,
                          .stream = stream,
                          .first_number = next_number(volume)};
    TRY(stream_open_tar(stream, &layer.tar));
    for (;;) {
        struct archive_entry *entry;
        /* A warning is about a name's encoding, and its bytes are what we want. */
        int r = archive_read_next_header(layer.tar, &entry);
        if (r != ARCHIVE_OK && r != ARCHIVE_WARN)
            return r == ARCHIVE_EOF ? remove_linked(volume) : stream_explain(stream, layer.tar);
        TRY(stream_check_length(stream, (uint64_t)archive_filter_bytes(layer.tar, 0)));
        r = apply_entry(&layer, entry);
        if (r < 0)
            return layer.explained ? r : explain(unpack_context->error, r, entry, name);
    }
}

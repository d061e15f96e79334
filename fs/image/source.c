#include "fs/image/source.h"

#include "fs/base/io.h"
#include "fs/base/utf8.h"

#include <archive_entry.h>
#include <fcntl.h>

#define JSON_LIMIT (8 * MIB) /* twice what registries accept for a manifest */

enum {
    MEMBER_LIMIT = 100000, /* an archive has a few for each layer */
    LINK_LIMIT = 8,
};

/* A member is looked up by its normalized path. One that escapes the archive is never found. */
static int add_member(struct source *source, struct archive_entry *entry, int64_t offset)
{
    AUTO_BUF struct buf name = {0}, linked = {0}, target = {0};
    const char *symlink = archive_entry_symlink(entry), *link = archive_entry_hardlink(entry);
    if (path_normalise(archive_entry_pathname(entry) ?: "", &name) < 0)
        return 0;
    if (symlink || link) {
        TRY(symlink ? buf_printf(&linked, "%s/../%s", name.data, symlink)
                    : buf_printf(&linked, "%s", link));
        if (path_normalise(linked.data, &target) < 0)
            return 0;
    } else if (archive_entry_filetype(entry) != AE_IFREG) {
        return 0;
    }
    json_t *member =
        target.data ? json_string_nocheck(target.data)
                    : json_pack("[II]", (json_int_t)offset, (json_int_t)archive_entry_size(entry));
    return json_object_set_new_nocheck(source->members, name.data, member) < 0 ? -ENOMEM : 0;
}

static int list_members(struct source *source, uint64_t size)
{
    AUTO(stream_closep) struct stream *stream = NULL;
    AUTO(archive_read_freep) struct archive *tar = NULL;
    TRY(stream_open(source->unpack_context, (struct span){source->fd, 0, size}, source->path, NULL,
                    false, &stream));
    TRY(stream_open_tar(stream, &tar));
    TRY((source->members = json_object()) ? 0 : -ENOMEM);
    for (int count = 0; count < MEMBER_LIMIT; count++) {
        struct archive_entry *entry;
        int r = archive_read_next_header(tar, &entry);
        if (r == ARCHIVE_EOF || r < ARCHIVE_WARN || r == ARCHIVE_RETRY)
            return r == ARCHIVE_EOF ? 0 : stream_explain(stream, tar);
        TRY(add_member(source, entry, archive_filter_bytes(tar, 0)));
    }
    return FAIL_HINT(source->unpack_context->error, -EINVAL,
                     "if it holds a root directory, unpack it and use rootfs:DIR",
                     "%s holds more than %d files, so it is not a saved image", source->path,
                     MEMBER_LIMIT);
}

/* The manifest may come last, and the layers in any order, so a compressed archive is spooled. */
static int decompress(struct source *source, const char *scratch, uint64_t *size)
{
    AUTO(stream_closep) struct stream *stream = NULL;
    TRY(stream_open(source->unpack_context, (struct span){source->fd, 0, *size}, source->path, NULL,
                    true, &stream));
    if (!stream_is_compressed(stream))
        return 0;
    AUTO_CLOSE int spool = open(scratch, O_TMPFILE | O_RDWR | O_CLOEXEC, 0600);
    int r = spool < 0 ? last_error() : 0;
    const void *bytes;
    *size = 0;
    for (ssize_t n; r == 0 && (n = TRY(stream_read(stream, &bytes))); *size += (uint64_t)n)
        r = write_all(spool, bytes, (size_t)n);
    if (r < 0)
        return FAIL_ERRNO(source->unpack_context->error, r, "cannot decompress %s in %s",
                          source->path, scratch);
    close_fd(&source->fd);
    source->fd = steal_fd(&spool);
    return 0;
}

int source_open(struct unpack_context *unpack_context, const struct unpack_request *request,
                struct source *out)
{
    *out = (struct source){.unpack_context = unpack_context,
                           .path = request->path,
                           .fd = open(request->path, O_RDONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC)};
    struct stat status;
    if (out->fd < 0 || fstat(out->fd, &status) < 0)
        return FAIL_ERRNO(unpack_context->error, last_error(), "cannot read the image %s",
                          request->path);
    if (S_ISDIR(status.st_mode))
        return 0;
    if (!S_ISREG(status.st_mode))
        return FAIL_HINT(unpack_context->error, -EINVAL, "save the image to a file first",
                         "%s is neither a file nor a directory", request->path);
    uint64_t size = out->size = (uint64_t)status.st_size;
    unpack_context->budget = budget_for(size, request->max_size);
    return decompress(out, request->scratch, &size) ?: list_members(out, size);
}

void source_close(struct source *source)
{
    close_fd(&source->fd);
    json_decref(STEAL(source->members));
}

static int find_member(const struct source *source, const char *name, struct span *out)
{
    const json_t *member = json_object_get(source->members, name);
    for (int hops = 0; json_is_string(member) && hops < LINK_LIMIT; hops++)
        member = json_object_get(source->members, json_string_value(member));
    if (!json_is_array(member))
        return -ENOENT;
    *out = (struct span){fcntl(source->fd, F_DUPFD_CLOEXEC, 0),
                         (uint64_t)json_integer_value(json_array_get(member, 0)),
                         (uint64_t)json_integer_value(json_array_get(member, 1))};
    return out->fd < 0 ? last_error() : 0;
}

/* Layouts share blobs by symlinks. Wherever one leads, only content that fits a digest is used. */
static int find_file(const struct source *source, const char *name, struct span *out)
{
    struct stat status;
    if (fstatat(source->fd, name, &status, 0) < 0)
        return last_error();
    if (!S_ISREG(status.st_mode))
        return -ENOENT;
    *out = (struct span){openat(source->fd, name, O_RDONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC), 0,
                         (uint64_t)status.st_size};
    return out->fd < 0 ? last_error() : 0;
}

int source_find(const struct source *source, const char *name, struct span *out)
{
    AUTO_BUF struct buf normal = {0};
    int r = path_normalise(name, &normal)
                ?: (source->members ? find_member : find_file)(source, normal.data, out);
    if (r == -ENOENT || r == -EXDEV)
        return FAIL(source->unpack_context->error, -ENOENT, "the image %s has no file %.200s",
                    source->path, name);
    return r < 0 ? FAIL_ERRNO(source->unpack_context->error, r, "cannot read %.200s in %s", name,
                              source->path)
                 : 0;
}

int source_read_json(const struct source *source, const char *name, const char *digest,
                     json_t **out)
{
    AUTO(span_close) struct span span = {.fd = -1};
    AUTO(stream_closep) struct stream *stream = NULL;
    AUTO_BUF struct buf text = {0};
    struct error *error = source->unpack_context->error;
    TRY(source_find(source, name, &span));
    if (span.length > JSON_LIMIT)
        return FAIL(error, -EFBIG, "%s in %s is larger than %d MiB", name, source->path,
                    (int)(JSON_LIMIT / MIB));
    TRY(stream_open(source->unpack_context, span, name, digest, false, &stream));
    const void *bytes;
    for (ssize_t n; (n = stream_read(stream, &bytes));)
        TRY(n < 0 ? n : buf_add(&text, bytes, (size_t)n));
    TRY(stream_finish(stream));
    size_t mark = utf8_mark_length(buf_text(&text));
    json_error_t problem;
    *out =
        json_loadb(buf_text(&text) + mark, text.length - mark, JSON_DECODE_INT_AS_REAL, &problem);
    return *out ? 0
                : FAIL(error, -EINVAL, "%s in %s is not JSON (line %d, column %d)", name,
                       source->path, problem.line, problem.column);
}

#include "fs/image/stream.h"

#include "fs/base/hex.h"
#include "fs/base/io.h"

enum {
    PIECE = 128 * 1024,
    TAR_BLOCK = 512,
};

struct stream {
    struct unpack_context *unpack_context;
    struct span left;
    const char *name, *digest;
    EVP_MD_CTX *hash;
    struct archive *decompressor; /* NULL for what is read as it is */
    int failure;                  /* already reported; libarchive's callbacks cannot return it */
    uint64_t fed, padding;        /* bytes that a tar reader has been given */
    char input[PIECE], output[PIECE];
};

static const EVP_MD *algorithm_of(const char *digest)
{
    return starts_with(digest, "sha256:")   ? EVP_sha256()
           : starts_with(digest, "sha512:") ? EVP_sha512()
                                            : NULL;
}

bool digest_is_valid(const char *digest)
{
    const EVP_MD *algorithm = algorithm_of(digest);
    const char *hex = algorithm ? strchr(digest, ':') + 1 : "";
    return algorithm && strlen(hex) == 2 * (size_t)EVP_MD_get_size(algorithm) &&
           !hex[strspn(hex, "0123456789abcdef")];
}

static ssize_t read_stored(struct archive *unused, void *context, const void **bytes)
{
    (void)unused;
    struct stream *stream = context;
    size_t wanted = min_u64(stream->left.length, PIECE);
    ssize_t n = pread_full(stream->left.fd, stream->input, wanted, stream->left.offset);
    if (n < 0)
        stream->failure =
            FAIL_ERRNO(stream->unpack_context->error, (int)n, "cannot read %s", stream->name);
    else if ((size_t)n < wanted)
        stream->failure =
            FAIL(stream->unpack_context->error, -EINVAL, "%s is truncated", stream->name);
    stream->left.offset += wanted;
    stream->left.length -= wanted;
    *bytes = stream->input;
    return stream->failure ? -1 : n;
}

int stream_explain(struct stream *stream, struct archive *tar)
{
    if (!stream->failure)
        stream->failure =
            FAIL(stream->unpack_context->error, -EINVAL, "%s is not a valid archive: %s",
                 stream->name, archive_error_string(tar) ?: "it ends too soon");
    return stream->failure;
}

static int start_decompressor(struct stream *stream)
{
    struct archive *raw = stream->decompressor = archive_read_new();
    if (!raw)
        return -ENOMEM;
    archive_read_support_filter_gzip(raw);
    archive_read_support_filter_zstd(raw);
    archive_read_support_filter_xz(raw);
    archive_read_support_filter_bzip2(raw);
    archive_read_support_format_raw(raw);
    archive_read_support_format_empty(raw);
    struct archive_entry *entry;
    int r = archive_read_open(raw, stream, NULL, read_stored, NULL)
                ?: archive_read_next_header(raw, &entry);
    if (r < ARCHIVE_WARN)
        return stream_explain(stream, raw);
    if (r == ARCHIVE_EOF)
        archive_read_free(STEAL(stream->decompressor));
    return 0;
}

int stream_open(struct unpack_context *unpack_context, struct span span, const char *name,
                const char *digest, bool decompress, struct stream **out)
{
    AUTO(stream_closep) struct stream *stream = calloc(1, sizeof(*stream));
    if (!stream)
        return -ENOMEM;
    stream->unpack_context = unpack_context;
    stream->left = span;
    stream->name = name;
    stream->digest = digest;
    if (digest && (!(stream->hash = EVP_MD_CTX_new()) ||
                   !EVP_DigestInit_ex(stream->hash, algorithm_of(digest), NULL)))
        return -ENOMEM;
    TRY(decompress ? start_decompressor(stream) : 0);
    *out = STEAL(stream);
    return 0;
}

void stream_close(struct stream *stream)
{
    archive_read_free(stream->decompressor);
    EVP_MD_CTX_free(stream->hash);
    free(stream);
}

bool stream_is_compressed(const struct stream *stream)
{
    return stream->decompressor && archive_filter_count(stream->decompressor) > 1;
}

static ssize_t read_decompressed(struct stream *stream, const void **bytes)
{
    ssize_t n = archive_read_data(stream->decompressor, stream->output, PIECE);
    if (n < 0)
        return stream_explain(stream, stream->decompressor);
    *bytes = stream->output;
    stream->failure =
        budget_spend(&stream->unpack_context->budget, (uint64_t)n, stream->unpack_context->error);
    return n;
}

ssize_t stream_read(struct stream *stream, const void **bytes)
{
    TRY(stream->failure);
    ssize_t n =
        stream->decompressor ? read_decompressed(stream, bytes) : read_stored(NULL, stream, bytes);
    stream->failure = stream->failure ?: progress_add(stream->unpack_context->progress, 0, 0);
    if (!stream->failure && stream->hash && !EVP_DigestUpdate(stream->hash, *bytes, (size_t)n))
        stream->failure = -ENOMEM;
    return stream->failure ?: n;
}

int stream_finish(struct stream *stream)
{
    const void *bytes;
    while (TRY(stream_read(stream, &bytes)))
        continue;
    if (!stream->hash)
        return 0;
    unsigned char sum[EVP_MAX_MD_SIZE];
    char hex[2 * EVP_MAX_MD_SIZE + 1];
    unsigned length = 0;
    EVP_DigestFinal_ex(stream->hash, sum, &length);
    hex_write(sum, length, hex);
    return strcmp(hex, strchr(stream->digest, ':') + 1) == 0
               ? 0
               : FAIL_HINT(stream->unpack_context->error, -EINVAL, "fetch or save the image again",
                           "%s does not match its digest, %s", stream->name, stream->digest);
}

/* `umoci insert` ends a layer with its last file's last byte, and libarchive wants whole blocks. */
static ssize_t feed_tar(struct archive *unused, void *context, const void **bytes)
{
    (void)unused;
    static const char zeroes[TAR_BLOCK];
    struct stream *stream = context;
    ssize_t n = stream->padding ? 0 : stream_read(stream, bytes);
    if (n < 0)
        return -1;
    stream->fed += (uint64_t)n;
    if (n || !stream->hash || stream->padding)
        return n;
    *bytes = zeroes;
    stream->padding = -stream->fed % TAR_BLOCK;
    return (ssize_t)stream->padding;
}

int stream_check_length(struct stream *stream, uint64_t length)
{
    if (stream->padding && length > stream->fed)
        stream->failure =
            FAIL(stream->unpack_context->error, -EINVAL, "%s is truncated", stream->name);
    return stream->failure;
}

/* Only data that is neither hashed nor decompressed can be skipped. */
static int64_t skip_stored(struct archive *unused, void *context, int64_t wanted)
{
    (void)unused;
    struct stream *stream = context;
    uint64_t count =
        stream->hash || stream->decompressor ? 0 : min_u64((uint64_t)wanted, stream->left.length);
    stream->left.offset += count;
    stream->left.length -= count;
    return (int64_t)count;
}

int stream_open_tar(struct stream *stream, struct archive **out)
{
    AUTO(archive_read_freep) struct archive *tar = archive_read_new();
    if (!tar)
        return -ENOMEM;
    archive_read_support_format_tar(tar);
    archive_read_support_format_empty(tar);
    if (archive_read_open2(tar, stream, NULL, feed_tar, skip_stored, NULL) < ARCHIVE_WARN)
        return stream_explain(stream, tar);
    *out = STEAL(tar);
    return 0;
}

/* A part of a file, read once from start to end, decompressed and hashed on the way. */
#pragma once

#include "fs/base/buf.h"
#include "fs/image/budget.h"
#include "fs/transfer/transfer.h"

#include <archive.h>
#include <openssl/evp.h>

DEFINE_CLEANUP(struct archive, archive_read_free)

struct span {
    int fd;
    uint64_t offset, length;
};

/* What all the steps of one import share. */
struct unpack_context {
    struct budget budget;
    struct progress *progress;
    struct error *error;
};

struct stream;

/*
 * `name` is for messages. `digest`, like "sha256:...", is that of what is read, and may be NULL.
 * Both are borrowed. What is decompressed is charged to the budget.
 */
int stream_open(struct unpack_context *unpack_context, struct span span, const char *name,
                const char *digest, bool decompress, struct stream **out);
void stream_close(struct stream *stream);
DEFINE_CLEANUP(struct stream, stream_close)

bool stream_is_compressed(const struct stream *stream);

/* Returns the next bytes, which last until the next call; 0 at the end. */
ssize_t stream_read(struct stream *stream, const void **bytes);

/* Reads whatever is left, and checks the digest. */
int stream_finish(struct stream *stream);

/* Opens the stream as a tar archive. */
int stream_open_tar(struct stream *stream, struct archive **out);

/* Sets the error for a failed call on that archive. */
int stream_explain(struct stream *stream, struct archive *tar);

/* Whether it is a SHA-256 or a SHA-512, written as the image specification demands. */
bool digest_is_valid(const char *digest);

/* Fails if the tar reader has met the end, and that came before so many bytes. */
int stream_check_length(struct stream *stream, uint64_t length);

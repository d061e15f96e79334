/* The files that make up an image, whether they lie in a directory or in a tar archive. */
#pragma once

#include "fs/image/stream.h"
#include "fs/image/unpack.h"

#include <jansson.h>

struct source {
    struct unpack_context *unpack_context;
    const char *path;
    int fd;          /* of the directory, or of the archive once decompressed */
    json_t *members; /* of an archive, by path: [offset, length], or the path that it links to */
    uint64_t size;   /* of an archive, as it is stored */
};

#define AUTO_SOURCE AUTO(source_close)

/* Whether or not that fails, the caller closes it. */
int source_open(struct unpack_context *unpack_context, const struct unpack_request *request,
                struct source *out);
void source_close(struct source *source);

/* Finds a regular file within the source. The caller closes the span's descriptor. */
int source_find(const struct source *source, const char *name, struct span *out);

static inline void span_close(struct span *span)
{
    close_fd(&span->fd);
}

/* Reads a JSON file. `digest` may be NULL. */
int source_read_json(const struct source *source, const char *name, const char *digest,
                     json_t **out);

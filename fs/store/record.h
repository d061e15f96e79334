/* The records that packs are made of. docs/format.md gives the bytes. */
#pragma once

#include "fs/base/buf.h"
#include "fs/store/object.h"

enum {
    RECORD_HEADER = 56,
    RECORD_BATCH = 3,              /* a record's type is this or an object_type */
    RECORD_MAX = 32 * 1024 * 1024, /* a batch of 10,000 forks takes a quarter of this */
};

struct record {
    uint8_t type;
    bool compressed;
    uint32_t stored_length; /* of the payload that follows the header */
    uint32_t length;        /* once decompressed */
    struct hash name;       /* null for a batch */
};

/* Compression state with a buffer for one record. Taken for a single record, then given back. */
struct codec {
    struct buf bytes;
    struct ZSTD_CCtx_s *compressor;
    struct ZSTD_DCtx_s *decompressor;
    struct codec *next;
};

struct codec *codec_take(void);
void codec_return(struct codec *codec);
DEFINE_CLEANUP(struct codec, codec_return)
#define AUTO_CODEC AUTO(codec_returnp)

/* Leaves a record in the codec's buffer, complete but for record_stamp(). */
int record_encode(struct codec *codec, uint8_t type, const struct hash *name, const void *bytes,
                  size_t length);

/* Sets the checksum, which binds the record to its place in the log. */
void record_stamp(void *bytes, size_t size, uint64_t position);

/* These read RECORD_HEADER bytes, which nothing has vouched for yet. A size includes the header. */
int record_size(const void *header, uint32_t *out);
int record_parse(const void *header, struct record *out);
int record_verify(const void *bytes, size_t size, uint64_t position);

/* The first place in `bytes` that has room for a header, and its magic; or NULL. */
const char *record_search(const char *bytes, size_t size);

/* Writes the `record->length` bytes of the record that is in the codec's buffer. */
int record_decode(struct codec *codec, const struct record *record, void *out);

/* The small formats of the API. Each reader returns -EINVAL for what is malformed. */
#pragma once

#include "client/proto/json.h"

#include <stdint.h>

int base64_add(struct buf *out, const void *bytes, size_t length);

/* Takes both alphabets, with or without padding. */
int base64_read(const char *text, struct buf *out);

/* Reads A=B&C=D into an object. The SDKs escape each name and value twice. */
int filter_read(const char *text, json_t *out);

/* A form writes three characters of a file's name as %22, %0D and %0A, and Python a \ twice. */
int filename_read(const char *text, struct buf *out);

/* Reads an RFC 3339 time as nanoseconds since 1970. */
int time_read(const char *text, int64_t *out);

/* Reads all of a text as a decimal number from 0 to `most`. */
int number_read(const char *text, int64_t most, int64_t *out);

enum {
    ENVELOPE_HEADER = 5, /* flags, and the length in four bytes, the highest first */
    ENVELOPE_END = 2,
};

/* One message of a stream of the Connect protocol. It takes over the reference to `message`. */
int envelope_add(struct buf *out, uint8_t flags, json_t *message);

/* Removes the first message of `bytes`. Returns 1, or 0 if it is not all there. */
int envelope_take(struct buf *bytes, json_t **out);

/* The same for a record of snapfs-files, which becomes an object of strings. */
int record_take(struct buf *bytes, json_t **out);

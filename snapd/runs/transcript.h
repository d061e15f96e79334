/* What runs have printed: all of it, or past a limit its head and its tail. */
#pragma once

#include "snapd/catalog/run_record.h"

enum stream {
    STREAM_OUTPUT,
    STREAM_ERRORS,
    STREAM_ORDER, /* not a stream of the run: where the output switched between the two above */
    STREAM_INPUT, /* what the run was given, for a replay */
    STREAMS,
};

/* For writing or for reading, by one thread. */
struct transcript {
    int directory; /* borrowed */
    json_int_t run;
    uint64_t limit; /* for each stream of output; the input's is 16 times as much */
    struct transcript_file {
        int fd;
        uint64_t at;               /* how far it was written or read */
        uint64_t offered;          /* how much was to be written, even if that failed */
        uint64_t dropped;          /* the end of the hole in its middle */
        struct XXH3_state_s *hash; /* of all the output that was written, kept or not */
    } files[STREAMS];
    enum stream latest;
    bool failed; /* a write did, and nothing more is kept */
};

#define AUTO_TRANSCRIPT AUTO(transcript_close)

struct transcript transcript_open(const struct daemon *daemon, const struct run_record *record);
void transcript_close(struct transcript *transcript);

void transcript_write(struct transcript *transcript, enum stream stream, const char *bytes,
                      size_t length);

/* Writes the hash of one stream of output so far. If hashing failed, it writes nothing. */
void transcript_hash(const struct transcript *transcript, enum stream stream, char out[WORD_SIZE]);

/* Makes what was written durable. */
void transcript_sync(struct transcript *transcript);

/* `bytes` is NULL where `length` bytes were not kept. */
typedef int transcript_reader(void *context, enum stream stream, const char *bytes,
                              uint64_t length);

/*
 * Passes on, in the order in which it was printed, all that has been written since the last call.
 */
int transcript_read(struct transcript *transcript, transcript_reader *handle, void *context);

/* Appends up to `most` bytes of one stream's head and tail. Returns 1 if that is not all of it. */
int transcript_excerpt(struct transcript *transcript, enum stream stream, uint64_t most,
                       struct buf *out);

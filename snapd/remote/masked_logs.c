/*
 * Masking changes a stream's length. If the whole stream was kept, its order and its hash are
 * computed again. If its middle was dropped, the offsets depend on the length, so the stream is
 * padded with spaces, and the hash is removed as it cannot be computed.
 */
#include "snapd/remote/masked_logs.h"

#include "fs/tree/file.h"
#include "fs/tree/path.h"
#include "snapd/runs/secrets.h"
#include "snapd/runs/transcript.h"

#include <inttypes.h>
#include <xxhash.h>

#define INPUT_LIMIT (64 * MIB) /* it is held in memory */

static const char *const file_names[STREAMS] = {"out", "err", "order", "in"};

struct masked_stream {
    file_id file;           /* 0 until it has a byte */
    uint64_t read, written; /* offsets in the original, and in the copy */
    struct buf pending[2];  /* what may begin a variable's value, and a file's */
    bool has_gap, at_gap, has_variable;
    XXH3_state_t *hash;
};

struct copy {
    struct volume *volume;
    const struct strings *variables;
    struct strings values; /* as NAME=VALUE strings: those that the output has */
    struct masked_stream streams[STREAMS];
    enum stream latest;
};

static void copy_release(struct copy *copy)
{
    strings_free(&copy->values);
    for (struct masked_stream *each = copy->streams; each < copy->streams + STREAMS; each++) {
        buf_free(&each->pending[0]);
        buf_free(&each->pending[1]);
        XXH3_freeState(each->hash);
    }
}

static int append(struct copy *copy, enum stream stream, const char *bytes, size_t length)
{
    struct masked_stream *to = &copy->streams[stream];
    TRY(volume_make_room(copy->volume));
    LOCKED_TREE(tree, copy->volume);
    struct inode file = {.id = to->file};
    if (!to->file && length)
        TRY(path_make_file(tree, (struct tree_path){AREA_PROJECT, file_names[stream]}, &file));
    to->file = file.id;
    TRY(length ? file_write(tree, to->file, to->written, bytes, length) : 0);
    to->written += length;
    return 0;
}

/* The hash is of what a replay would keep. */
static int mask_pending(struct copy *copy, enum stream stream, bool last)
{
    struct masked_stream *each = &copy->streams[stream];
    AUTO_BUF struct buf plain = {0}, masked = {0}, out = {0};
    TRY(buf_add(&plain, buf_text(&each->pending[0]), each->pending[0].length));
    TRY(secrets_mask(copy->variables, &each->pending[0], last, &masked));
    buf_resize(&plain, plain.length - each->pending[0].length);
    each->has_variable |= !buf_equal(&plain, &masked);
    XXH3_128bits_update(each->hash, buf_text(&masked), masked.length);
    TRY(buf_add(&each->pending[1], buf_text(&masked), masked.length));
    TRY(secrets_mask(&copy->values, &each->pending[1], last, &out));
    return append(copy, stream, out.data, out.length);
}

static int pad_with_spaces(struct copy *copy, enum stream stream)
{
    struct masked_stream *each = &copy->streams[stream];
    char spaces[4 * KIB];
    memset(spaces, ' ', sizeof(spaces));
    while (each->written < each->read)
        TRY(append(copy, stream, spaces, min_u64(sizeof(spaces), each->read - each->written)));
    return 0;
}

/* What is pending may be the start of a secret that the gap has cut, and is dropped. */
static int skip_gap(struct copy *copy, enum stream stream, uint64_t length)
{
    struct masked_stream *each = &copy->streams[stream];
    buf_resize(&each->pending[0], 0);
    buf_resize(&each->pending[1], 0);
    TRY(pad_with_spaces(copy, stream));
    each->read += length;
    each->written = max_u64(each->written, each->read);
    each->has_gap = each->at_gap = true;
    return 0;
}

/* The length of the longest end of a secret that some bytes start with. */
static size_t secret_end_at(const struct strings *secrets, const char *bytes, size_t length)
{
    size_t longest = 0;
    ARRAY_EACH (secret, secrets)
        for (const char *end = strchr(*secret, '=') + 1; *end && strlen(++end) > longest;)
            if (strlen(end) <= length && memcmp(bytes, end, strlen(end)) == 0)
                longest = strlen(end);
    return longest;
}

static int note_stream_switch(struct copy *copy, enum stream stream)
{
    uint64_t left = copy->streams[copy->latest].written;
    char turn[sizeof(uint64_t)];
    put_le64(turn, left * 2 + copy->latest);
    TRY(stream != copy->latest && left ? append(copy, STREAM_ORDER, turn, sizeof(turn)) : 0);
    copy->latest = stream;
    return 0;
}

static int copy_output(void *context, enum stream stream, const char *bytes, uint64_t length)
{
    struct copy *copy = context;
    struct masked_stream *each = &copy->streams[stream];
    TRY(note_stream_switch(copy, stream));
    if (!bytes)
        return skip_gap(copy, stream, length);
    size_t cut = each->at_gap ? max_u64(secret_end_at(copy->variables, bytes, length),
                                        secret_end_at(&copy->values, bytes, length))
                              : 0;
    each->at_gap = false;
    each->read += length;
    return buf_add(&each->pending[0], bytes + cut, length - cut)
               ?: mask_pending(copy, stream, false);
}

static int finish_output(struct copy *copy, enum stream stream, struct run_record *record)
{
    const struct masked_stream *each = &copy->streams[stream];
    TRY(mask_pending(copy, stream, true));
    TRY(each->has_gap ? pad_with_spaces(copy, stream) : 0);
    if (!each->has_variable || !*record->hashes[stream])
        return 0;
    XXH128_hash_t hash = XXH3_128bits_digest(each->hash);
    if (each->has_gap || record->output_lost)
        memset(record->hashes, 0, sizeof(record->hashes));
    else
        snprintf(record->hashes[stream], WORD_SIZE, "%016" PRIx64 "%016" PRIx64, hash.high64,
                 hash.low64);
    return 0;
}

/* A replay cannot use incomplete input, so that is not sent. */
static int read_input(struct transcript *transcript, const struct run_record *record,
                      struct buf *out)
{
    json_int_t length = record->input.bytes.value;
    int cut = length > (json_int_t)INPUT_LIMIT
                  ? 1
                  : transcript_excerpt(transcript, STREAM_INPUT, INPUT_LIMIT, out);
    if (cut || (json_int_t)out->length != length)
        buf_free(out);
    return cut < 0 ? cut : 0;
}

static int copy_input(struct copy *copy, struct buf *input, struct run_record *record)
{
    for (size_t at = 0; at < input->length; at += MIB) {
        TRY(buf_add(&copy->streams[STREAM_INPUT].pending[0], input->data + at,
                    min_u64(MIB, input->length - at)));
        TRY(mask_pending(copy, STREAM_INPUT, at + MIB >= input->length));
    }
    record->input.bytes.value = (json_int_t)copy->streams[STREAM_INPUT].written;
    return 0;
}

struct secret_scan {
    ARRAY(char *) unseen; /* borrowed */
    struct strings *seen;
    struct buf recent[STREAM_ORDER];
    size_t longest;
};

static void secret_scan_release(struct secret_scan *secret_scan)
{
    ARRAY_FREE(&secret_scan->unseen);
    buf_free(&secret_scan->recent[STREAM_OUTPUT]);
    buf_free(&secret_scan->recent[STREAM_ERRORS]);
}

static int note_values_in(struct secret_scan *secret_scan, const struct buf *bytes)
{
    ARRAY_EACH (value, &secret_scan->unseen)
        if (*value && memmem(buf_text(bytes), bytes->length, *value, strlen(*value)))
            TRY(strings_printf(secret_scan->seen, "file=%s", STEAL(*value)));
    return 0;
}

static int look_for_values(void *context, enum stream stream, const char *bytes, uint64_t length)
{
    struct secret_scan *secret_scan = context;
    struct buf *recent = &secret_scan->recent[stream];
    TRY(buf_add(recent, bytes ?: "", bytes ? length : 0) ?: note_values_in(secret_scan, recent));
    buf_remove(recent, 0, recent->length - min_u64(recent->length, secret_scan->longest));
    return 0;
}

/* Masking takes time for each secret, and most are never printed. */
static int choose_values(struct transcript *transcript, const struct buf *input,
                         const struct strings *values, struct strings *out)
{
    AUTO(secret_scan_release) struct secret_scan secret_scan = {.seen = out};
    TRY(ARRAY_APPEND(&secret_scan.unseen, values->items, values->count));
    ARRAY_EACH (value, values)
        secret_scan.longest = max_u64(secret_scan.longest, strlen(*value));
    TRY(note_values_in(&secret_scan, input));
    TRY(transcript_read(transcript, look_for_values, &secret_scan));
    secrets_sort(out);
    return 0;
}

static int start_hashes(struct copy *copy)
{
    for (enum stream stream = 0; stream < STREAMS; stream++)
        if (!(copy->streams[stream].hash = XXH3_createState()) ||
            XXH3_128bits_reset(copy->streams[stream].hash) != XXH_OK)
            return -ENOMEM;
    return 0;
}

int masked_logs_write(const struct daemon *daemon, struct run_record *record,
                      const struct masking *masking, struct volume *volume)
{
    if (!masking->variables.count && !masking->values.count)
        return 0;
    AUTO(copy_release) struct copy copy = {.volume = volume, .variables = &masking->variables};
    AUTO_BUF struct buf input = {0};
    AUTO_TRANSCRIPT struct transcript searched = transcript_open(daemon, record);
    AUTO_TRANSCRIPT struct transcript copied = transcript_open(daemon, record);
    TRY(read_input(&searched, record, &input) ?: start_hashes(&copy));
    TRY(masking->values.count ? choose_values(&searched, &input, &masking->values, &copy.values)
                              : 0);
    TRY(transcript_read(&copied, copy_output, &copy));
    for (enum stream stream = 0; stream < STREAM_ORDER; stream++)
        TRY(finish_output(&copy, stream, record));
    return (input.length ? copy_input(&copy, &input, record) : 0) ?: 1;
}

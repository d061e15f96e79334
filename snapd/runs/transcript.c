/*
 * Each stream is a file that is only appended to, with a hole punched between its head and its
 * tail. So an offset always means the same byte, a reader needs no lock, and a crash leaves what it
 * can. What is kept follows from the size alone.
 */
#include "snapd/runs/transcript.h"

#include "fs/base/bytes.h"
#include "fs/base/io.h"
#include "snapd/runs/log_files.h"

#include <fcntl.h>
#include <inttypes.h>
#include <sys/stat.h>
#include <xxhash.h>

#define PUNCH_STEP MIB
#define ORDER_LIMIT MIB
#define INPUT_FACTOR 16 /* partial output is useful, but a replay needs all of the input */

enum {
    SWITCH_SIZE =
        8 /* an entry of the order: twice the length of the stream that is left, plus which it is */
};

struct transcript transcript_open(const struct daemon *daemon, const struct run_record *record)
{
    return (struct transcript){.directory = daemon->logs,
                               .run = record->number,
                               .limit = (uint64_t)record->limits.output.value,
                               .files = {{.fd = -1}, {.fd = -1}, {.fd = -1}, {.fd = -1}}};
}

void transcript_close(struct transcript *transcript)
{
    for (int stream = 0; transcript->run && stream < STREAMS; stream++) {
        close_fd(&transcript->files[stream].fd);
        XXH3_freeState(STEAL(transcript->files[stream].hash));
    }
}

static int open_file(struct transcript *transcript, enum stream stream, bool creates)
{
    static const char *const suffixes[STREAMS] = {"out", "err", "order", "in"};
    int *fd = &transcript->files[stream].fd;
    if (*fd < 0)
        *fd = (creates ? log_file_create : log_file_open)(transcript->directory, transcript->run,
                                                          suffixes[stream]);
    return *fd;
}

struct gap {
    uint64_t from, to;
};

static struct gap gap_of(uint64_t limit, uint64_t size)
{
    return (struct gap){limit / 2, limit / 2 + (size - min_u64(size, limit))};
}

static uint64_t limit_of(const struct transcript *transcript, enum stream stream)
{
    return stream == STREAM_ORDER ? ORDER_LIMIT
                                  : transcript->limit * (stream == STREAM_INPUT ? INPUT_FACTOR : 1);
}

static void drop_middle(struct transcript *transcript, enum stream stream, uint64_t step)
{
    struct transcript_file *file = &transcript->files[stream];
    struct gap gap = gap_of(limit_of(transcript, stream), file->at);
    if (gap.to <= max_u64(gap.from, file->dropped) + step)
        return;
    fallocate(file->fd, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, (off_t)gap.from,
              (off_t)(gap.to - gap.from));
    file->dropped = gap.to;
}

static void append(struct transcript *transcript, enum stream stream, const char *bytes,
                   size_t length)
{
    struct transcript_file *file = &transcript->files[stream];
    file->offered += length;
    transcript->failed = transcript->failed || open_file(transcript, stream, true) < 0 ||
                         write_all(file->fd, bytes, length) < 0;
    if (transcript->failed)
        return;
    file->at += length;
    drop_middle(transcript, stream, PUNCH_STEP);
}

static void add_to_hash(struct transcript_file *file, const char *bytes, size_t length)
{
    if (!file->offered && (file->hash = XXH3_createState()))
        XXH3_128bits_reset(file->hash);
    if (file->hash)
        XXH3_128bits_update(file->hash, bytes, length);
}

void transcript_hash(const struct transcript *transcript, enum stream stream, char out[WORD_SIZE])
{
    const struct transcript_file *file = &transcript->files[stream];
    if (file->offered && !file->hash)
        return;
    XXH128_hash_t hash = file->hash ? XXH3_128bits_digest(file->hash) : XXH3_128bits("", 0);
    snprintf(out, WORD_SIZE, "%016" PRIx64 "%016" PRIx64, hash.high64, hash.low64);
}

void transcript_write(struct transcript *transcript, enum stream stream, const char *bytes,
                      size_t length)
{
    if (length == 0)
        return;
    if (stream == STREAM_INPUT) {
        append(transcript, stream, bytes, length);
        return;
    }
    add_to_hash(&transcript->files[stream], bytes, length);
    uint64_t left = transcript->files[transcript->latest].at;
    char turn[SWITCH_SIZE];
    put_le64(turn, left * 2 + transcript->latest);
    if (stream != transcript->latest && left)
        append(transcript, STREAM_ORDER, turn, sizeof(turn));
    transcript->latest = stream;
    append(transcript, stream, bytes, length);
}

/*
 * Writeback starts for all files first, so that one commit of the filesystem's journal covers them.
 */
void transcript_sync(struct transcript *transcript)
{
    bool any = false;
    for (int stream = 0; stream < STREAMS; stream++) {
        if (transcript->files[stream].fd >= 0) {
            drop_middle(transcript, stream, 0);
            sync_file_range(transcript->files[stream].fd, 0, 0, SYNC_FILE_RANGE_WRITE);
            any = true;
        }
    }
    for (int stream = 0; stream < STREAMS; stream++)
        transcript->failed |=
            transcript->files[stream].fd >= 0 && fdatasync(transcript->files[stream].fd) < 0;
    transcript->failed |= any && fsync(transcript->directory) < 0;
}

static uint64_t size_of(struct transcript *transcript, enum stream stream)
{
    struct stat status;
    return open_file(transcript, stream, false) < 0 ||
                   fstat(transcript->files[stream].fd, &status) < 0
               ? 0
               : (uint64_t)status.st_size;
}

/* The gap is worked out after each read, as the writer may have punched what was being read. */
static int read_until(struct transcript *transcript, enum stream stream, uint64_t limit,
                      uint64_t end, transcript_reader *handle, void *context)
{
    struct transcript_file *file = &transcript->files[stream];
    char chunk[64 * KIB];
    for (end = min_u64(end, size_of(transcript, stream)); file->at < end;) {
        uint64_t head = limit / 2, stop = file->at < head ? min_u64(head, end) : end;
        ssize_t n = pread_full(file->fd, chunk, min_u64(sizeof(chunk), stop - file->at), file->at);
        TRY(n ?: -EIO);
        struct gap gap = gap_of(limit, size_of(transcript, stream));
        bool lost = file->at >= gap.from && file->at < gap.to;
        uint64_t length = lost ? gap.to - file->at : (uint64_t)n;
        file->at += length;
        TRY(handle(context, stream, lost ? NULL : chunk, length));
    }
    return 0;
}

static int collect_bytes(void *out, enum stream stream, const char *bytes, uint64_t length)
{
    (void)stream;
    return bytes ? buf_add(out, bytes, length) : 0;
}

int transcript_read(struct transcript *transcript, transcript_reader *handle, void *context)
{
    uint64_t ends[] = {size_of(transcript, STREAM_OUTPUT), size_of(transcript, STREAM_ERRORS)};
    AUTO_BUF struct buf turns = {0};
    TRY(read_until(transcript, STREAM_ORDER, ORDER_LIMIT, UINT64_MAX, collect_bytes, &turns));
    for (size_t at = 0; at + SWITCH_SIZE <= turns.length; at += SWITCH_SIZE) {
        uint64_t turn = get_le64(turns.data + at);
        TRY(read_until(transcript, turn % 2, transcript->limit, turn / 2, handle, context));
    }
    for (enum stream stream = 0; stream < STREAM_ORDER; stream++)
        TRY(read_until(transcript, stream, transcript->limit, ends[stream], handle, context));
    return 0;
}

int transcript_excerpt(struct transcript *transcript, enum stream stream, uint64_t most,
                       struct buf *out)
{
    uint64_t limit = min_u64(most, limit_of(transcript, stream)),
             size = size_of(transcript, stream);
    return read_until(transcript, stream, limit, size, collect_bytes, out) ?: size > limit;
}

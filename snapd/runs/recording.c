/*
 * The run could write to all of its tape, and a stored one may come from anywhere. So the daemon
 * never maps it: it copies out the few items that it needs, and follows only offsets that grow.
 */
#include "snapd/runs/recording.h"

#include "client/proto/gaps.h"
#include "fs/base/bytes.h"
#include "fs/base/io.h"
#include "fs/base/random.h"
#include "snapd/core/options.h"
#include "snapd/init/protocol/annex.h"
#include "snapd/runs/log_files.h"
#include "snapd/runs/schedule.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <zstd.h>

#define PIECE (64 * KIB)

DEFINE_CLEANUP(ZSTD_CCtx, ZSTD_freeCCtx)
DEFINE_CLEANUP(ZSTD_DCtx, ZSTD_freeDCtx)

_Static_assert(COUNT_OF(gaps) >= GAP_KINDS, "each has a name");

void recording_free(struct recording *recording)
{
    if (!recording)
        return;
    inode_log_release(&recording->inode_log);
    close_fd(&recording->tape);
    free(recording);
}

bool recording_is_wanted(const struct run_options *options)
{
    return options->record.value || options->seed.is_set || options->parallel.value;
}

void recording_clear_options(struct run_options *options)
{
    options->record = options->parallel = no_options.record;
    options->seed = no_options.seed;
}

static int make_blank(struct recording **out, struct error *error)
{
    if (!CAN_RECORD)
        return FAIL_HINT(error, -ENOTSUP, "a run without --record can still be replayed",
                         "recordings work only on x86-64");
    struct recording *recording = *out = calloc(1, sizeof(*recording));
    if (!recording)
        return -ENOMEM;
    recording->tape = memfd_create("snapfs-tape", MFD_CLOEXEC | MFD_ALLOW_SEALING);
    return recording->tape < 0 ||
                   ftruncate(recording->tape, TAPE_SIZE + sizeof(struct annex)) < 0 ||
                   fcntl(recording->tape, F_ADD_SEALS, F_SEAL_SHRINK | F_SEAL_GROW | F_SEAL_SEAL) <
                       0
               ? last_error()
               : 0;
}

static int read_item(int tape, uint64_t offset, void *out, size_t length)
{
    return tape_fits(offset, length, TAPE_SIZE) &&
                   pread_full(tape, out, length, offset) == (ssize_t)length
               ? 0
               : -EPROTO;
}

int recording_new(struct optional_number seed, enum recording_kind kind, struct recording **out,
                  struct error *error)
{
    AUTO(recording_freep) struct recording *recording = NULL;
    TRY(make_blank(&recording, error));
    recording->seed = seed.is_set ? seed.value : (json_int_t)(random_u64() % SEED_LIMIT);
    struct tape_header header = {
        .magic = TAPE_MAGIC, .seed = (uint64_t)recording->seed, .used = TAPE_START};
    recording->exact = kind != RECORD_PARALLEL;
    if (recording->exact) {
        static _Atomic uint32_t made; /* so that attempts at one time take different CPUs */
        struct tape_schedule schedule = {.cpu = made++, .chaos = kind == RECORD_CHAOS};
        header.magic = EXACT_TAPE_MAGIC;
        header.used = EXACT_TAPE_START;
        TRY(pwrite_all(recording->tape, &schedule, sizeof(schedule), TAPE_START));
    }
    TRY(pwrite_all(recording->tape, &header, sizeof(header), TAPE_CODE));
    *out = STEAL(recording);
    return 0;
}

/* Returns where the tape ends. */
static int64_t decompress_tape(int file, int tape)
{
    AUTO(ZSTD_freeDCtxp) ZSTD_DCtx *context = ZSTD_createDCtx();
    char packed[PIECE], plain[PIECE];
    ZSTD_inBuffer in = {packed, 0, 0};
    uint64_t end = TAPE_CODE;
    for (size_t left = 1; left;) {
        ssize_t n = in.pos < in.size ? 0 : read_full(file, packed, sizeof(packed));
        TRY(context ? n : -ENOMEM);
        in = n ? (ZSTD_inBuffer){packed, (size_t)n, 0} : in;
        bool dry = in.pos == in.size;
        ZSTD_outBuffer out = {plain, sizeof(plain), 0};
        left = ZSTD_decompressStream(context, &out, &in);
        if (ZSTD_isError(left) || (dry && left && !out.pos) || end + out.pos > TAPE_SIZE)
            return -EPROTO;
        TRY(pwrite_all(tape, plain, out.pos, end));
        end += out.pos;
    }
    return (int64_t)end;
}

static int load(const struct daemon *daemon, json_int_t run, bool other_files,
                struct recording *recording)
{
    AUTO_CLOSE int tape = log_file_open(daemon->logs, run, "tape");
    TRY(tape < 0 ? tape : log_file_read(daemon->logs, run, "stamps", &recording->inode_log.log));
    int64_t end = decompress_tape(tape, recording->tape);
    struct tape_header header;
    TRY(end < 0 ? end : read_item(recording->tape, TAPE_CODE, &header, sizeof(header)));
    bool exact = header.magic == EXACT_TAPE_MAGIC;
    if (!exact && header.magic != TAPE_MAGIC) /* perhaps only its last digit differs */
        return header.magic << 8 == TAPE_MAGIC << 8 ? -ENOTSUP : -EPROTO;
    if (end < (int64_t)(exact ? EXACT_TAPE_START : TAPE_START) || end % 8)
        return -EPROTO;
    recording->exact = exact && !other_files;
    recording->replaying = true;
    header.replaying = true;
    recording->seed = (json_int_t)(header.seed % SEED_LIMIT);
    recording->began = header.began[CLOCK_REALTIME];
    header.used = (uint32_t)end;
    header.other_files = other_files;
    header.spun = header.gaps >> GAP_SPIN & 1;
    header.gaps = 0;
    header.replayed = (struct tape_take){0};
    return pwrite_all(recording->tape, &header, sizeof(header), TAPE_CODE);
}

int recording_load(const struct daemon *daemon, json_int_t run, bool other_files,
                   struct recording **out, struct error *error)
{
    AUTO(recording_freep) struct recording *recording = NULL;
    TRY(make_blank(&recording, error));
    int r = load(daemon, run, other_files, recording);
    if (r == -ENOTSUP)
        return FAIL_HINT(error, r, "upgrade snapfs", "r%lld was recorded by a newer snapfs", run);
    if (r == -ENOENT || r == -EPROTO)
        return FAIL_HINT(error, -EINVAL, "record it again", "the recording of r%lld is %s", run,
                         r == -ENOENT ? "missing" : "damaged");
    TRY(r);
    *out = STEAL(recording);
    return 0;
}

static tape_offset thread_after(const struct tape_thread *thread, tape_offset at)
{
    return thread->next >= at + sizeof(*thread) ? thread->next : 0;
}

int recording_prepare_for_gdb(const struct recording *recording, json_int_t run,
                              const char *program, struct error *error)
{
    if (!recording || !recording->exact)
        return FAIL_HINT(error, -EINVAL,
                         "record it with run --record, or start gdb in replay --shell",
                         "r%lld has no recording of its thread order", run);
    struct tape_header header;
    struct tape_thread thread;
    char name[sizeof(thread.name)] = {0};
    program = strrchr(program, '/') ? strrchr(program, '/') + 1 : program;
    memcpy(name, program, strnlen(program, sizeof(name)));
    TRY(read_item(recording->tape, TAPE_CODE, &header, sizeof(header)));
    for (tape_offset at = header.recorded.threads; *name; at = thread_after(&thread, at)) {
        if (read_item(recording->tape, at, &thread, sizeof(thread)) < 0)
            return FAIL(error, -ENOENT, "r%lld executed no program named \"%s\"", run, program);
        if (strncmp(thread.name, name, sizeof(name)) == 0)
            break;
    }
    return pwrite_all(recording->tape, name, sizeof(name),
                      TAPE_START + offsetof(struct tape_schedule, debugged));
}

int recording_begin(struct recording *recording, struct volume *volume)
{
    if (recording->replaying)
        return inode_log_replay(&recording->inode_log, volume, recording->began);
    inode_log_record(&recording->inode_log, volume);
    return 0;
}

const char *recording_next_gap(struct recording *recording)
{
    struct tape_header header;
    if (read_item(recording->tape, TAPE_CODE, &header, sizeof(header)) < 0)
        return NULL;
    header.gaps |= (unsigned)recording->inode_log.incomplete << GAP_FILES;
    for (unsigned gap = 0; gap < GAP_KINDS; gap++) {
        if ((header.gaps & ~recording->told) >> gap & 1) {
            recording->told |= 1U << gap;
            return gaps[gap].name;
        }
    }
    return NULL;
}

static int compress_tape(int tape, uint64_t end, int file)
{
    AUTO(ZSTD_freeCCtxp) ZSTD_CCtx *context = ZSTD_createCCtx();
    if (!context)
        return -ENOMEM;
    ZSTD_CCtx_setParameter(context, ZSTD_c_compressionLevel, 1);
    ZSTD_CCtx_setParameter(context, ZSTD_c_checksumFlag, true);
    char plain[PIECE], packed[PIECE];
    for (uint64_t at = TAPE_CODE; at < end; at += PIECE) {
        ZSTD_inBuffer in = {plain, min_u64(PIECE, end - at), 0};
        bool last = at + PIECE >= end;
        TRY(read_item(tape, at, plain, in.size));
        for (size_t left = 1; last ? left : in.pos < in.size;) {
            ZSTD_outBuffer out = {packed, sizeof(packed), 0};
            left = ZSTD_compressStream2(context, &out, &in, last ? ZSTD_e_end : ZSTD_e_continue);
            TRY(ZSTD_isError(left) ? -ENOMEM : write_all(file, packed, out.pos));
        }
    }
    return 0;
}

static int store(const struct recording *recording, const struct daemon *daemon, json_int_t run,
                 uint64_t used)
{
    AUTO_CLOSE int tape = log_file_create(daemon->logs, run, "tape"),
                   inode_log = log_file_create(daemon->logs, run, "stamps");
    TRY(tape < 0 ? tape : inode_log);
    TRY(compress_tape(recording->tape, min_u64(max_u64(used, TAPE_START), TAPE_SIZE), tape));
    TRY(write_all(inode_log, recording->inode_log.log.data, recording->inode_log.log.length));
    return fdatasync(tape) < 0 || fdatasync(inode_log) < 0 || fsync(daemon->logs) < 0 ? last_error()
                                                                                      : 0;
}

/* How a replayed thread differs from its recording. A greater kind is likelier to be the cause. */
struct mismatch {
    enum {
        NO_MISMATCH,
        MISMATCH_CLOCK,
        MISMATCH_THREADS,
        MISMATCH_RANDOM,
        MISMATCH_START
    } kind;
    uint64_t recorded, replayed;
    int pid;
    char name[sizeof(((struct tape_thread *)0)->name) + 1];
};

static struct mismatch compare_thread(int tape, const struct tape_thread *thread, bool has_tracks)
{
    struct tape_thread part;
    if (read_item(tape, thread->counterpart, &part, sizeof(part)) < 0)
        return (struct mismatch){.kind = thread->draws ? MISMATCH_START : NO_MISMATCH};
    if (thread->unknown_draws || thread->draws != part.draws)
        return (struct mismatch){
            .kind = MISMATCH_RANDOM, .recorded = part.draws, .replayed = thread->draws};
    if (thread->threads != part.threads)
        return (struct mismatch){
            .kind = MISMATCH_THREADS, .recorded = part.threads, .replayed = thread->threads};
    for (size_t i = 0; has_tracks && i < TRACKS; i++)
        if (thread->tracks[i].count != part.tracks[i].count)
            return (struct mismatch){.kind = MISMATCH_CLOCK,
                                     .recorded = part.tracks[i].count,
                                     .replayed = thread->tracks[i].count};
    return (struct mismatch){.kind = NO_MISMATCH};
}

/* An exact recording has its readings of the clock in the journal, and not in each thread's tracks.
 */
static json_t *find_mismatch(int tape, const struct tape_header *header)
{
    static const char *const calls[] = {[MISMATCH_CLOCK] = "clock",
                                        [MISMATCH_THREADS] = "threads",
                                        [MISMATCH_RANDOM] = "random",
                                        [MISMATCH_START] = "start"};
    struct mismatch worst = {.kind = NO_MISMATCH};
    struct tape_thread thread;
    for (tape_offset at = header->replayed.threads;
         read_item(tape, at, &thread, sizeof(thread)) == 0; at = thread_after(&thread, at)) {
        struct mismatch mismatch = compare_thread(tape, &thread, header->magic == TAPE_MAGIC);
        if (mismatch.kind <= worst.kind)
            continue;
        worst = mismatch;
        worst.pid = thread.pid;
        memcpy(worst.name, thread.name, sizeof(thread.name));
    }
    return worst.kind == NO_MISMATCH
               ? json_null()
               : json_pack("{s:i, s:o, s:s, s:I, s:I}", "pid", worst.pid, "program",
                           json_bytes(worst.name), "calls", calls[worst.kind], "recorded",
                           (json_int_t)(worst.recorded % SEED_LIMIT), "replayed",
                           (json_int_t)(worst.replayed % SEED_LIMIT));
}

int recording_end(struct recording *recording, const struct daemon *daemon, json_int_t run,
                  struct run_recording *summary)
{
    inode_log_stop(&recording->inode_log);
    struct tape_header header;
    TRY(read_item(recording->tape, TAPE_CODE, &header, sizeof(header)));
    struct tape_schedule schedule = {0};
    TRY(recording->exact ? read_item(recording->tape, TAPE_START, &schedule, sizeof(schedule)) : 0);
    header.gaps |= (unsigned)recording->inode_log.incomplete << GAP_FILES;
    summary->uncontrolled = json_array();
    for (unsigned gap = 0; gap < GAP_KINDS; gap++)
        if (header.gaps >> gap & 1)
            TRY(json_push(summary->uncontrolled, json_string(gaps[gap].name)));
    summary->exact = recording->exact && !header.gaps && !schedule.divergence.step;
    summary->switches = recording->exact ? schedule_switches(&schedule) : NULL;
    if (!recording->replaying)
        return store(recording, daemon, run, header.used);
    summary->stray =
        recording->exact ? schedule_divergence(&schedule) : find_mismatch(recording->tape, &header);
    return summary->stray ? 0 : -ENOMEM;
}

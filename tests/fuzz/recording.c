/*
 * An input is what a run left on its tape. It is stored, loaded and judged, and serves as stamps.
 */
#include "snapd/runs/recording.h"

#include "fs/base/io.h"
#include "snapd/init/protocol/tape.h"
#include "tests/fuzz/fuzz.h"

static void give_inode_log(struct daemon *daemon, const uint8_t *data, size_t size)
{
    AUTO(volume_closep) struct volume *volume = NULL;
    AUTO(inode_log_release) struct inode_log inode_log = {0};
    AUTO_MAP struct map given = {0};
    MUST(volume_open(daemon->engine, NULL, &volume));
    MUST(buf_add(&inode_log.log, data, size));
    MUST(inode_log_replay(&inode_log, volume, 1));
    LOCKED_TREE(tree, volume);
    for (size_t at = 0; at + 16 <= size; at += 16) {
        uint64_t number = inode_log.hook.filter(
            &inode_log.hook, get_le64(data + at) | HOOK_KEY_NUMBER, tree->next_number++);
        CHECK(number > ROOT_NUMBER && number < tree->next_number && !map_get(&given, number));
        MUST(map_set(&given, number, 1));
    }
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct daemon *daemon = scratch_daemon();
    struct error error = {0};
    AUTO(recording_freep) struct recording *made = NULL, *loaded = NULL;
    AUTO_RUN_RECORD struct run_record recorded = {0}, replayed = {0};
    give_inode_log(daemon, data, size);
    if (recording_new((struct optional_number){0}, size % 2 ? RECORD_PARALLEL : RECORD_EXACT, &made,
                      &error) < 0)
        return 0;
    MUST(pwrite_all(made->tape, data, size, TAPE_CODE));
    MUST(recording_end(made, daemon, 1, &recorded.recording));
    recording_load(daemon, 1, false, &loaded, &error);
    made->replaying = true;
    MUST(recording_end(made, daemon, 1, &replayed.recording));
    return 0;
}

void make_seeds(void)
{
    struct {
        struct tape_header header;
        struct tape_thread recorded, replayed;
    } tape = {.header = {.magic = TAPE_MAGIC,
                         .used = TAPE_CODE + sizeof(tape),
                         .replayed.threads = TAPE_START + sizeof(struct tape_thread)},
              .replayed = {.counterpart = TAPE_START, .draws = 1, .name = "sh"}};
    add_seed(&tape, sizeof(tape));
    add_seed((uint64_t[]){3, 10, 2, 1000, 3, 11, 5, 11}, 64);
}

#include "fs/text/piece.h"

#include "fs/base/lock.h"

#include <git2.h>

#define SMALL_BYTES (16 * KIB) /* a piece that need not wait for its turn */

struct loaded {
    struct mutex *turn;
    struct buf sides[3];
};

static void loaded_release(struct loaded *loaded)
{
    for (size_t i = 0; i < COUNT_OF(loaded->sides); i++)
        buf_free(&loaded->sides[i]);
    if (loaded->turn)
        mutex_unlock(loaded->turn);
}

static void start_libgit2(void)
{
    git_libgit2_init();
}

void libgit2_prepare(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, start_libgit2);
}

static uint64_t total_bytes(const struct piece_side *sides, size_t count)
{
    uint64_t bytes = 0;
    for (size_t i = 0; i < count; i++)
        bytes += slice_length(sides[i].slice);
    return bytes;
}

bool piece_fits(const struct piece_side *sides, size_t count)
{
    uint64_t bytes = total_bytes(sides, count), lines = 0;
    for (size_t i = 0; i < count && bytes > PIECE_LINES && bytes <= PIECE_BYTES; i++)
        lines += text_count_lines(sides[i].text, sides[i].slice);
    return bytes <= PIECE_BYTES && lines <= PIECE_LINES;
}

static int load(const struct piece_side *sides, size_t count, struct loaded *out)
{
    static struct mutex turn;
    libgit2_prepare();
    if (total_bytes(sides, count) > SMALL_BYTES)
        out->turn = mutex_lock(&turn);
    for (size_t i = 0; i < count; i++) {
        TRY(buf_reserve(&out->sides[i], slice_length(sides[i].slice)));
        TRY(text_copy(sides[i].text, sides[i].slice, sink_of_buf(&out->sides[i])));
    }
    return 0;
}

/* Turns the line numbers of hunks into offsets. */
struct locator {
    struct line_cursor {
        struct text *text;
        uint64_t at, lines_before;
    } old, new;
    struct text_edits *edits;
};

static struct slice locate(struct line_cursor *cursor, int number, int count)
{
    uint64_t lines_before = (uint64_t)number - (count > 0);
    uint64_t start = text_skip_lines(cursor->text, cursor->at, lines_before - cursor->lines_before);
    cursor->at = text_skip_lines(cursor->text, start, (uint64_t)count);
    cursor->lines_before = lines_before + (uint64_t)count;
    return (struct slice){start, cursor->at};
}

static int on_hunk(const git_diff_delta *delta, const git_diff_hunk *hunk, void *context)
{
    (void)delta;
    struct locator *locator = context;
    struct text_edit edit = {locate(&locator->old, hunk->old_start, hunk->old_lines),
                             locate(&locator->new, hunk->new_start, hunk->new_lines)};
    return ARRAY_PUSH(locator->edits, edit);
}

int piece_diff(const struct piece_side sides[2], struct text_edits *edits)
{
    AUTO(loaded_release) struct loaded loaded = {0};
    TRY(load(sides, 2, &loaded));
    git_diff_options options;
    git_diff_options_init(&options, GIT_DIFF_OPTIONS_VERSION);
    options.flags = GIT_DIFF_INDENT_HEURISTIC | GIT_DIFF_FORCE_TEXT;
    options.context_lines = 0;
    struct locator locator = {
        {sides[0].text, sides[0].slice.start, 0}, {sides[1].text, sides[1].slice.start, 0}, edits};
    const struct buf *old = &loaded.sides[0], *new = &loaded.sides[1];
    return git_diff_buffers(old->data, old->length, NULL, new->data, new->length, NULL, &options,
                            NULL, NULL, on_hunk, NULL, &locator) < 0
               ? -ENOMEM
               : 0;
}

static git_merge_file_input as_input(const struct buf *bytes)
{
    return (git_merge_file_input){.version = GIT_MERGE_FILE_INPUT_VERSION,
                                  .ptr = buf_text(bytes),
                                  .size = bytes->length,
                                  .path = "file",
                                  .mode = GIT_FILEMODE_BLOB};
}

/* git aligns lines by histogram, which libgit2 lacks. Patience is nearest; Myers gets a try too. */
int piece_merge(const struct piece_side sides[3], struct merge_labels labels, struct sink sink)
{
    static const uint32_t algorithms[] = {GIT_MERGE_FILE_DIFF_PATIENCE, GIT_MERGE_FILE_DEFAULT};
    AUTO(loaded_release) struct loaded loaded = {0};
    TRY(load(sides, 3, &loaded));
    git_merge_file_input inputs[] = {as_input(&loaded.sides[0]), as_input(&loaded.sides[1]),
                                     as_input(&loaded.sides[2])};
    for (size_t i = 0;; i++) {
        git_merge_file_options options = {.version = GIT_MERGE_FILE_OPTIONS_VERSION,
                                          .our_label = labels.ours,
                                          .their_label = labels.theirs,
                                          .flags = algorithms[i]};
        AUTO(git_merge_file_result_free) git_merge_file_result result = {0};
        if (git_merge_file(&result, &inputs[0], &inputs[1], &inputs[2], &options) < 0)
            return -ENOMEM;
        if (result.automergeable || i + 1 == COUNT_OF(algorithms))
            return sink_put(sink, result.ptr ?: "", result.len) ?: !result.automergeable;
    }
}

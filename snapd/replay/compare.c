/*
 * The output is compared by the hashes of the whole streams, so what was not kept counts too; the
 * kept bytes serve only to name the line. Only files that either run changed are compared.
 */
#include "snapd/replay/compare.h"

#include "fs/base/bytes.h"
#include "fs/merge/content.h"
#include "fs/merge/diff.h"
#include "snapd/replay/supply.h"
#include "snapd/runs/secrets.h"
#include "snapd/runs/transcript.h"

#define SEARCHED (16 * MIB) /* of a stream or a file, for the line that differs */

enum {
    LINE_SHOWN = 200
};

int finished_run_open(const struct caller *caller, struct finished_run *run)
{
    return ref_open(caller, phrase("r%lld@before", run->record.number).text, &run->before)
               ?: ref_open(caller, phrase("r%lld@after", run->record.number).text, &run->after);
}

void finished_run_close(struct finished_run *run)
{
    run_record_release(&run->record);
    ref_close(&run->before);
    ref_close(&run->after);
}

/* Returns null if the text has ended, and of a long line only the part around the difference. */
static json_t *line_json(const struct buf *text, size_t start, size_t difference)
{
    if (start >= text->length)
        return json_null();
    start = difference - start > LINE_SHOWN ? difference - LINE_SHOWN / 2 : start;
    const char *line = text->data + start, *end = memchr(line, '\n', text->length - start);
    size_t length = end ? (size_t)(end - line) : text->length - start;
    return json_stringn_nocheck(line, min_u64(length, LINE_SHOWN + 1));
}

/* Adds "line", "recorded" and "replayed", if the texts differ in their first `trusted` bytes. */
static int locate(const struct buf *texts, size_t trusted, json_t *divergence)
{
    size_t at = 0, start = 0, shorter = min_u64(texts[0].length, texts[1].length);
    json_int_t line = 1;
    for (; at < shorter && texts[0].data[at] == texts[1].data[at]; at++) {
        if (texts[0].data[at] == '\n') {
            start = at + 1;
            line++;
        }
    }
    if (at >= trusted || buf_equal(&texts[0], &texts[1]))
        return 0;
    return json_put(divergence, "line", json_integer(line))
               ?: json_put(divergence, "recorded", line_json(&texts[0], start, at))
               ?: json_put(divergence, "replayed", line_json(&texts[1], start, at));
}

static int compare_stream(struct daemon *daemon, const struct finished_run *const *runs,
                          enum stream stream, json_t **out)
{
    if (strcmp(runs[0]->record.hashes[stream], runs[1]->record.hashes[stream]) == 0)
        return 0;
    *out = json_pack("{s:s, s:s}", "kind", "output", "stream",
                     stream == STREAM_OUTPUT ? "stdout" : "stderr");
    struct buf texts[2] = {0};
    size_t trusted = SIZE_MAX;
    int r = 0;
    for (size_t i = 0; i < 2 && r >= 0; i++) {
        AUTO_TRANSCRIPT struct transcript transcript = transcript_open(daemon, &runs[i]->record);
        if ((r = transcript_excerpt(&transcript, stream, SEARCHED, &texts[i])) > 0)
            trusted = min_u64(trusted, texts[i].length / 2);
    }
    r = r < 0 ? r : locate(texts, trusted, *out);
    buf_free(&texts[0]);
    buf_free(&texts[1]);
    return r ?: *out ? 1 : -ENOMEM;
}

static json_t *ending_of(const struct run_record *record)
{
    struct optional_number code = record->exit.is_set ? record->exit : record->signal;
    return code.is_set ? json_sprintf("%s %lld", record->reason, code.value)
                       : json_bytes(record->reason);
}

static int compare_endings(const struct finished_run *const *runs, json_t **out)
{
    AUTO_JSON json_t *recorded = ending_of(&runs[0]->record),
                     *replayed = ending_of(&runs[1]->record);
    if (json_equal(recorded, replayed))
        return 0;
    *out = json_pack("{s:s, s:O, s:O}", "kind", "exit", "recorded", recorded, "replayed", replayed);
    return *out ? 1 : -ENOMEM;
}

/* Returns 1 if the run changed what is at a path, where it left `now`. */
static int was_written(const struct finished_run *run, struct tree_path where,
                       const struct inode *now)
{
    struct inode was;
    int r = path_lookup(&run->before.tree, where, &was);
    if (r == -ENOENT || r == -ENOTDIR)
        return now != NULL;
    TRY(r);
    r = now ? diff_alike(&run->before.tree, &was, &run->after.tree, now) : 0;
    return r < 0 ? r : !r;
}

struct file_search {
    const struct finished_run *const *runs;
    const struct strings *secrets;
    json_t **out;
};

/* Masked as a whole, since the line that is shown may be cut within a secret. */
static int read_masked(const struct file_search *search, size_t which, const struct inode *file,
                       struct buf *out)
{
    AUTO_BUF struct buf text = {0};
    return content_read(&search->runs[which]->after.tree, file, &text)
               ?: secrets_mask(search->secrets, &text, true, out);
}

static int locate_in_file(const struct file_search *search, const struct difference *difference)
{
    const struct inode *old = difference->old, *new = difference->new;
    if (!old || !new || !is_content(old) || !is_content(new) ||
        max_u64(old->size, new->size) > SEARCHED)
        return 0;
    struct buf texts[2] = {0};
    int r = read_masked(search, 0, old, &texts[0]) ?: read_masked(search, 1, new, &texts[1]);
    if (r == 0 && !content_is_binary(&texts[0]) && !content_is_binary(&texts[1]))
        r = locate(texts, SIZE_MAX, *search->out);
    buf_free(&texts[0]);
    buf_free(&texts[1]);
    return r;
}

static int note_file(void *context, const struct difference *difference)
{
    const struct file_search *search = context;
    enum area area = difference->where.area;
    if ((area == AREA_HOME || area == AREA_TMP) && search->runs[0]->record.without_home)
        return 0; /* the push left these areas out */
    int written = was_written(search->runs[0], difference->where, difference->old)
                      ?: was_written(search->runs[1], difference->where, difference->new);
    if (written <= 0)
        return written;
    AUTO_BUF struct buf path = {0};
    TRY(buf_printf(&path, "%s%s", user_path_prefix(area),
                   *difference->where.path ? difference->where.path : "."));
    if (supply_is_left_out(&search->runs[0]->record, path.data))
        return 0;
    *search->out =
        json_pack("{s:s, s:o, s:s}", "kind", "file", "path", json_bytes(path.data), "change",
                  !difference->old  ? "added"
                  : difference->new ? "modified"
                                    : "missing");
    return *search->out ? locate_in_file(search, difference) ?: 1 : -ENOMEM;
}

/* A run that was lost has no hashes, and one whose files could not be saved no count of changes. */
static int check_comparable(const struct finished_run *const *runs, json_t **out)
{
    for (size_t i = 0; i < 2; i++) {
        const struct run_record *record = &runs[i]->record;
        if (*record->hashes[STREAM_OUTPUT] && *record->hashes[STREAM_ERRORS] &&
            record->changed.is_set)
            continue;
        *out = json_pack("{s:s, s:o}", "kind", "unknown", "run", run_name_json(record->number));
        return *out ? 1 : -ENOMEM;
    }
    return 0;
}

int compare_runs(struct daemon *daemon, const struct finished_run *recorded,
                 const struct finished_run *replayed, const struct strings *secrets, json_t **out)
{
    const struct finished_run *runs[] = {recorded, replayed};
    AUTO_JSON json_t *divergence = NULL;
    int found = check_comparable(runs, &divergence);
    for (enum stream stream = 0; !found && stream < STREAM_ORDER; stream++)
        found = compare_stream(daemon, runs, stream, &divergence);
    found = found ?: compare_endings(runs, &divergence);
    found = found
                ?: diff_all_areas(&recorded->after.tree, &replayed->after.tree, DIFF_CONTENT,
                                  note_file, &(struct file_search){runs, secrets, &divergence});
    TRY(found);
    *out = found ? STEAL(divergence) : json_null();
    return 0;
}

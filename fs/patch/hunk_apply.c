/*
 * Every hunk of a section is matched against the file as it was, so their order does not matter,
 * and they may share context. A file keeps its line endings and its lack of a last newline, unless
 * the patch shows that it knows of them.
 */
#include "fs/patch/hunk.h"
#include "fs/patch/prose.h"

/* A hunk from its first change to its last. There may be millions, hence the narrow offsets. */
struct replacement {
    uint32_t patch_start, patch_end, file_start, file_end;
    bool loose;
};

DEFINE_ARRAY(replacements, struct replacement);

struct plan {
    const struct hunk_source *source;
    struct replacements *replacements;
    bool marks_end;    /* some line is said to have no newline */
    uint64_t short_at; /* a hunk that has fewer lines than it says, or 0 */
    uint64_t cut_at;   /* one that also looks cut off */
};

struct output {
    struct sink sink;
    const char *owed; /* the ending of the last line, which is held back in case none follows */
    bool keeps_last;  /* whether it is written even then */
};

static int add_replacement(struct plan *plan, const struct hunk *hunk, struct hunk_place place)
{
    struct patch_reader reader = *plan->source->reader;
    struct replacement replacement = {.loose = place.loose};
    uint64_t in_file = place.lines.start;
    for (reader.at = hunk->body.start; reader.at < hunk->body.end;) {
        if (!replacement.patch_end) {
            replacement.patch_start = (uint32_t)reader.at;
            replacement.file_start = (uint32_t)in_file;
        }
        struct hunk_line line = hunk_take_line(&reader, plan->source->header);
        plan->marks_end |= line.unended;
        if (line.origin != '+')
            in_file = text_line(plan->source->old, in_file).end;
        if (line.origin != ' ') {
            replacement.patch_end = (uint32_t)reader.at;
            replacement.file_end = (uint32_t)in_file;
        }
    }
    return hunk->changes ? ARRAY_PUSH(plan->replacements, replacement) : 0;
}

static int plan_hunk(struct plan *plan, const struct hunk *hunk, struct hunk_cursor *cursor)
{
    const struct hunk_source *source = plan->source;
    struct hunk_place place;
    if (hunk_is_short(hunk))
        plan->short_at = hunk->at;
    if (hunk_looks_cut(source, hunk))
        plan->cut_at = hunk->at;
    if (!hunk->changes && !hunk->counts.old)
        return 0;
    TRY(hunk_match(source, hunk, cursor, &place));
    return add_replacement(plan, hunk, place);
}

/* A hunk that a stray line cuts in two is reported as that, whatever else is wrong with it. */
static int plan_hunks(struct plan *plan)
{
    const struct hunk_source *source = plan->source;
    struct hunk_cursor cursor = {0};
    for (bool is_first = true;; is_first = false) {
        struct hunk hunk;
        if (!TRY(hunk_read(source, is_first, &hunk)))
            return prose_skip(source->reader, source->old);
        int r = plan_hunk(plan, &hunk, &cursor);
        struct patch_reader rest = reader_past_empty(*source->reader);
        if (r < 0)
            return prose_sees_frame(&rest) ? r : prose_skip(&rest, source->old) ?: r;
    }
}

static int compare_replacements(const void *left, const void *right)
{
    const struct replacement *a = left, *b = right;
    return compare_u64(a->file_start, b->file_start) ?: compare_u64(a->file_end, b->file_end);
}

static int sort_replacements(struct plan *plan)
{
    const struct patch_reader *reader = plan->source->reader;
    ARRAY_SORT(plan->replacements, compare_replacements);
    const struct replacement *previous = NULL;
    ARRAY_EACH (next, plan->replacements) {
        if (previous &&
            (next->file_start < previous->file_end || compare_replacements(previous, next) == 0))
            return FAIL_HINT(reader->error, -ENOTEMPTY, "join them into one",
                             "the hunks at lines %" PRIu64 " and %" PRIu64
                             " of the patch change the same place in %s",
                             reader_line_number(reader, previous->patch_start),
                             reader_line_number(reader, next->patch_start), plan->source->path);
        previous = next;
    }
    return 0;
}

/* That of the line at an offset, or of the one before if that has none. */
static const char *ending_at(struct text *file, uint64_t at)
{
    uint64_t end = text_line(file, at).end;
    if (end && text_byte(file, end - 1) != '\n')
        end = text_line_before(file, end).start;
    return end >= 2 && text_byte(file, end - 2) == '\r' ? "\r\n" : "\n";
}

static int put(struct output *output, struct text *text, struct slice bytes, const char *ending,
               bool keeps_last)
{
    TRY(sink_put(output->sink, output->owed, strlen(output->owed)));
    output->owed = ending;
    output->keeps_last = keeps_last;
    return text_copy(text, bytes, output->sink);
}

static int put_old(struct output *output, struct text *file, struct slice lines)
{
    if (!slice_length(lines))
        return 0;
    if (text_byte(file, lines.end - 1) != '\n') /* the last line, or a byte-order mark */
        return put(output, file, lines, lines.end == file->size ? ending_at(file, lines.end) : "",
                   false);
    const char *ending = ending_at(file, lines.end - 1);
    return put(output, file, (struct slice){lines.start, lines.end - strlen(ending)}, ending, true);
}

static int put_replacement(struct output *output, const struct hunk_source *source,
                           const struct replacement *replacement)
{
    struct patch_reader reader = *source->reader;
    const char *ending =
        replacement->loose ? ending_at(source->old, replacement->file_start) : "\n";
    struct slice old = {replacement->file_start, replacement->file_start};
    for (reader.at = replacement->patch_start; reader.at < replacement->patch_end;) {
        struct hunk_line line = hunk_take_line(&reader, source->header);
        if (line.origin != '+') {
            old = text_line(source->old, old.end);
            TRY(line.origin == ' ' ? put_old(output, source->old, old) : 0);
            continue;
        }
        line.text.end -= replacement->loose && slice_length(line.text) &&
                         text_byte(reader.text, line.text.end - 1) == '\r';
        TRY(put(output, reader.text, line.text, ending, !line.unended));
    }
    return 0;
}

static int write_result(const struct plan *plan, struct sink sink)
{
    struct text *old = plan->source->old;
    struct output output = {sink, "", false};
    uint64_t done = 0;
    ARRAY_EACH (replacement, plan->replacements) {
        TRY(put_old(&output, old, (struct slice){done, replacement->file_start}));
        TRY(put_replacement(&output, plan->source, replacement));
        done = replacement->file_end;
    }
    TRY(put_old(&output, old, (struct slice){done, old->size}));
    bool stays_unended = old->size && text_byte(old, old->size - 1) != '\n' && !plan->marks_end;
    return output.keeps_last && !stays_unended ? sink_put(sink, output.owed, strlen(output.owed))
                                               : 0;
}

/* If git made the patch from this very file, its ids tell a miscounted hunk from a cut one. */
static int check_whole(const struct plan *plan, struct text *result)
{
    const struct header *header = plan->source->header;
    if (!plan->short_at)
        return 0;
    bool is_source = TRY(blob_id_matches(&header->old_id, plan->source->old));
    bool is_target = TRY(blob_id_matches(&header->new_id, result));
    if (is_target || (!plan->cut_at && (!is_source || header->deleted)))
        return 0;
    return PATCH_MALFORMED_AT(plan->source->reader, plan->cut_at ?: plan->short_at,
                              "send the rest of it, or correct the counts after @@",
                              "starts a hunk that is cut off");
}

int hunks_apply(const struct hunk_source *source, struct spool *out, struct text *result)
{
    AUTO_ARRAY struct replacements replacements = {0};
    struct plan plan = {.source = source, .replacements = &replacements};
    uint64_t start = spool_size(out);
    TRY(plan_hunks(&plan));
    TRY(sort_replacements(&plan));
    TRY(write_result(&plan, sink_of_spool(out)));
    *result = text_of_spool(out, start);
    TRY(check_whole(&plan, result));
    return (int)replacements.count;
}

/*
 * libgit2 compares whatever is small enough. Anything larger is cut at anchors, and each part is
 * treated likewise. Where there are no anchors, since the lines repeat or all differ, a window
 * slides over both sides.
 */
#include "fs/text/diff.h"

#include "fs/text/anchors.h"

enum {
    CUTS_LIMIT = 3,       /* of parts within parts, which bounds the time */
    WINDOW_LINES = 16384, /* on each side */
};

void text_diff_release(struct text_diff *diff)
{
    free(diff->removed);
    free(diff->added);
}

static void set_bits(uint8_t *bits, struct slice slice)
{
    for (uint64_t at = slice.start; at < slice.end; at++)
        bits[at / 8] |= 1 << at % 8;
}

static bool has_bit(const uint8_t *bits, uint64_t at)
{
    return bits[at / 8] >> at % 8 & 1;
}

static void mark(struct text_diff *diff, struct text_edit edit)
{
    set_bits(diff->removed, edit.old);
    set_bits(diff->added, edit.new);
}

#define SIDES(diff, part) \
    ((struct piece_side[]){{(diff)->old, (part).old}, {(diff)->new, (part).new}})

static bool has_two_sides(struct text_edit part)
{
    return slice_length(part.old) && slice_length(part.new);
}

static int compare_piece(struct text_diff *diff, struct text_edit part)
{
    AUTO_ARRAY struct text_edits edits = {0};
    TRY(piece_diff(SIDES(diff, part), &edits));
    ARRAY_EACH (edit, &edits)
        mark(diff, *edit);
    return 0;
}

/* It is empty if the first line alone is too long. */
static struct slice window_of(struct text *text, struct slice rest)
{
    uint64_t end = rest.start;
    for (size_t lines = 0; lines < WINDOW_LINES && end < rest.end; lines++) {
        uint64_t next = text_line(text, end).end;
        if (next - rest.start > PIECE_BYTES / 2)
            break;
        end = next;
    }
    return (struct slice){rest.start, end};
}

static bool starts_late(struct slice edited, struct slice window)
{
    return edited.start - window.start > slice_length(window) / 2;
}

/*
 * Takes at least one edit off `rest`, whose first lines differ. Those in the second half of the
 * window are left, since they may only be due to where it ends.
 */
static int compare_window(struct text_diff *diff, struct text_edit *rest)
{
    AUTO_ARRAY struct text_edits edits = {0};
    struct text_edit window = {window_of(diff->old, rest->old), window_of(diff->new, rest->new)};
    struct text_edit lines = {text_line(diff->old, rest->old.start),
                              text_line(diff->new, rest->new.start)};
    TRY(has_two_sides(window) ? piece_diff(SIDES(diff, window), &edits) : 0);
    TRY(edits.count ? 0 : ARRAY_PUSH(&edits, lines));
    ARRAY_EACH (edit, &edits) {
        if (edit != edits.items &&
            (starts_late(edit->old, window.old) || starts_late(edit->new, window.new)))
            break;
        mark(diff, *edit);
        rest->old.start = edit->old.end;
        rest->new.start = edit->new.end;
    }
    return 0;
}

static int compare_windows(struct text_diff *diff, struct text_edit rest)
{
    while (has_two_sides(rest)) {
        TRY(diff->old->failure ?: diff->new->failure ?: compare_window(diff, &rest));
        text_trim_common(diff->old, &rest.old, diff->new, &rest.new);
    }
    mark(diff, rest);
    return 0;
}

static int compare_part(struct text_diff *diff, struct text_edit part, unsigned cuts)
{
    text_trim_common(diff->old, &part.old, diff->new, &part.new);
    if (has_two_sides(part) && piece_fits(SIDES(diff, part), 2))
        return compare_piece(diff, part);
    AUTO_ARRAY struct anchors anchors = {0};
    if (has_two_sides(part) && cuts < CUTS_LIMIT)
        TRY(anchors_find(SIDES(diff, part), &anchors));
    if (!anchors.count)
        return compare_windows(diff, part);
    ARRAY_EACH (anchor, &anchors) {
        TRY(compare_part(
            diff, (struct text_edit){{part.old.start, anchor->old}, {part.new.start, anchor->new}},
            cuts + 1));
        part.old.start = anchor->old;
        part.new.start = anchor->new;
    }
    return compare_part(diff, part, cuts + 1);
}

/* A small text is not trimmed, so that its edits lie just where git puts them. */
int text_diff(struct text *old, struct text *new, struct text_diff *out)
{
    *out = (struct text_diff){old, new, calloc(old->size / 8 + 1, 1), calloc(new->size / 8 + 1, 1)};
    if (!out->removed || !out->added)
        return -ENOMEM;
    struct text_edit whole = {text_whole(old), text_whole(new)};
    TRY(has_two_sides(whole) && piece_fits(SIDES(out, whole), 2) ? compare_piece(out, whole)
                                                                 : compare_part(out, whole, 0));
    return old->failure ?: new->failure;
}

static struct slice marked_from(const uint8_t *bits, uint64_t start)
{
    uint64_t end = start;
    while (has_bit(bits, end))
        end++;
    return (struct slice){start, end};
}

/* Each side has a clear bit after its last byte. */
bool text_diff_next(const struct text_diff *diff, struct text_edit *edit)
{
    uint64_t old = edit->old.end, new = edit->new.end;
    for (; !has_bit(diff->removed, old) && !has_bit(diff->added, new); old++, new ++)
        if (old == diff->old->size || new == diff->new->size)
            return false;
    *edit = (struct text_edit){marked_from(diff->removed, old), marked_from(diff->added, new)};
    return true;
}

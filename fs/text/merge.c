/*
 * libgit2 merges whatever is small enough. Otherwise each side is compared with the base, and edits
 * that lie close together form a group. A group that only one side edited is copied from it, and
 * any other is merged by itself.
 *
 * One change can often be written as different edits, such as the removal of any one of several
 * equal lines. If both sides made it, those edits must fall into one group, or it would be made
 * twice.
 */
#include "fs/text/merge.h"

#include "fs/text/diff.h"

/* A group also takes in the edits that are NEAR it, until it is LARGE. Both count bytes. */
enum {
    NEAR = 256,
    LARGE = 32 * 1024,
};

struct side {
    struct text_diff diff;
    struct text_edit taken, next;
    bool has_next;
};

struct group {
    struct slice base;
    uint64_t reach; /* how far down the base its edits could as well lie */
    bool edited[2];
};

static void side_release(struct side *side)
{
    text_diff_release(&side->diff);
}

static int side_open(struct text *base, struct text *text, struct side *out)
{
    TRY(text_diff(base, text, &out->diff));
    out->has_next = text_diff_next(&out->diff, &out->next);
    return 0;
}

/* Where a side has a place of the base that lies between its taken edits and the next. */
static uint64_t side_offset(const struct side *side, uint64_t in_base)
{
    return side->taken.new.end + (in_base - side->taken.old.end);
}

static uint64_t reach_of(const struct text_diff *diff, struct text_edit edit)
{
    if (slice_length(edit.old) && slice_length(edit.new))
        return edit.old.end;
    uint64_t same = text_common_start(diff->old, (struct slice){edit.old.start, diff->old->size},
                                      diff->new, (struct slice){edit.new.start, diff->new->size});
    uint64_t end = min_u64(edit.old.end + same + 1, diff->old->size);
    return same ? max_u64(edit.old.end, text_line_before(diff->old, end).start) : edit.old.end;
}

static bool take_edit(struct side *side, struct group *group, bool *edited)
{
    uint64_t slack = slice_length(group->base) < LARGE ? NEAR : 0;
    if (!side->has_next || side->next.old.start > group->reach + slack)
        return false;
    side->taken = side->next;
    side->has_next = text_diff_next(&side->diff, &side->next);
    group->base.end = max_u64(group->base.end, side->taken.old.end);
    group->reach = max_u64(group->reach, reach_of(&side->diff, side->taken));
    return *edited = true;
}

static uint64_t next_start(const struct side *side)
{
    return side->has_next ? side->next.old.start : UINT64_MAX;
}

/* Takes the next group, and gives its lines in the base, ours and theirs. */
static struct group take_group(struct side *sides[2], struct piece_side out[3])
{
    uint64_t start = min_u64(next_start(sides[0]), next_start(sides[1]));
    struct group group = {{start, start}, start, {false, false}};
    for (size_t i = 0; i < 2; i++)
        out[i + 1] = (struct piece_side){sides[i]->diff.new, {side_offset(sides[i], start), 0}};
    for (bool more = true; more;) {
        size_t first = next_start(sides[1]) < next_start(sides[0]);
        more = take_edit(sides[first], &group, &group.edited[first]);
    }
    for (size_t i = 0; i < 2; i++)
        out[i + 1].slice.end = side_offset(sides[i], group.base.end);
    out[0] = (struct piece_side){sides[0]->diff.old, group.base};
    return group;
}

static int put_ended(struct text *text, struct slice lines, struct sink sink)
{
    TRY(text_copy(text, lines, sink));
    return slice_length(lines) && text_byte(text, lines.end - 1) != '\n' ? sink_put(sink, "\n", 1)
                                                                         : 0;
}

static int put_conflict(struct piece_side ours, struct piece_side theirs,
                        struct merge_labels labels, struct sink sink)
{
    struct slice whole = ours.slice;
    text_trim_common(ours.text, &ours.slice, theirs.text, &theirs.slice);
    TRY(text_copy(ours.text, (struct slice){whole.start, ours.slice.start}, sink));
    TRY(sink_printf(sink, "<<<<<<< %s\n", labels.ours ?: "ours"));
    TRY(put_ended(ours.text, ours.slice, sink));
    TRY(sink_printf(sink, "=======\n"));
    TRY(put_ended(theirs.text, theirs.slice, sink));
    TRY(sink_printf(sink, ">>>>>>> %s\n", labels.theirs ?: "theirs"));
    return text_copy(ours.text, (struct slice){ours.slice.end, whole.end}, sink) ?: 1;
}

static int merge_group(struct group group, const struct piece_side lines[3],
                       struct merge_labels labels, struct sink sink)
{
    struct piece_side ours = lines[1], theirs = lines[2];
    if (!group.edited[0])
        return text_copy(theirs.text, theirs.slice, sink);
    if (!group.edited[1] || text_equal(ours.text, ours.slice, theirs.text, theirs.slice))
        return text_copy(ours.text, ours.slice, sink);
    return piece_fits(lines, 3) ? piece_merge(lines, labels, sink)
                                : put_conflict(ours, theirs, labels, sink);
}

int text_merge(struct text *base, struct text *ours, struct text *theirs,
               struct merge_labels labels, struct sink sink)
{
    struct piece_side lines[] = {
        {base, text_whole(base)}, {ours, text_whole(ours)}, {theirs, text_whole(theirs)}};
    if (piece_fits(lines, 3))
        return piece_merge(lines, labels, sink);
    AUTO(side_release) struct side our_side = {0}, their_side = {0};
    TRY(side_open(base, ours, &our_side));
    TRY(side_open(base, theirs, &their_side));
    uint64_t done = 0;
    int marked = 0;
    while (our_side.has_next || their_side.has_next) {
        struct group group = take_group((struct side *[]){&our_side, &their_side}, lines);
        TRY(text_copy(base, (struct slice){done, group.base.start}, sink));
        int r = TRY(merge_group(group, lines, labels, sink));
        marked |= r;
        done = group.base.end;
    }
    TRY(text_copy(base, (struct slice){done, base->size}, sink));
    return ours->failure ?: theirs->failure ?: marked;
}

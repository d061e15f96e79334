/*
 * Equal files are paired first, by their hashes. The rest are cut into lines, and two files are as
 * similar as the share of the larger one's bytes that lies in lines they both have. The best pairs
 * are taken first. An empty file resembles nothing.
 *
 * A file with very many different lines is judged by those whose hashes are lowest.
 */
#include "fs/merge/changes.h"

#include "fs/text/text.h"
#include "fs/tree/file.h"

#include <xxhash.h>

enum {
    LEAST_SIMILARITY = 50,
    PIECE_LIMIT = 64,         /* cuts long lines, and binary files */
    PAIR_LIMIT = 1000 * 1000, /* beyond it, only files of the same name are compared */
    SKETCH_PIECES = 16384,    /* in the sketch of one file */
    HELD_PIECES = 512 * 1024, /* in all sketches together */
};

#define SKETCH_BUDGET (256 * MIB) /* of files that are cut into lines, which bounds the time */

struct piece {
    uint32_t hash, length;
};

DEFINE_ARRAY(pieces, struct piece);

struct candidate {
    struct file_change *change;
    const struct tree *tree;
    const struct inode_summary *inode;
    const char *name;
    uint64_t hash;
    struct pieces
        pieces; /* one for each hash up to `cutoff`, sorted; empty until they are needed */
    uint32_t cutoff;
};

DEFINE_ARRAY(candidates, struct candidate);

struct pair {
    struct candidate *from, *to;
    unsigned similarity;
    bool same_name;
};

struct matcher {
    struct candidates deleted, added;
    ARRAY(struct pair) pairs;
    uint64_t sketched;
    size_t sketch_pieces;
};

static void free_candidates(struct candidates *list)
{
    ARRAY_EACH (candidate, list)
        ARRAY_FREE(&candidate->pieces);
    ARRAY_FREE(list);
}

static void matcher_release(struct matcher *matcher)
{
    free_candidates(&matcher->deleted);
    free_candidates(&matcher->added);
    ARRAY_FREE(&matcher->pairs);
}

static int add_candidate(struct candidates *list, struct file_change *change,
                         const struct tree *tree, const struct inode_summary *inode)
{
    struct candidate candidate = {change, tree, inode, basename(change->path), 0, {0}, UINT32_MAX};
    return inode->size && !change->partner ? ARRAY_PUSH(list, candidate) : 0;
}

static int list_candidates(const struct changes *changes, struct matcher *matcher)
{
    ARRAY_EACH (change, &changes->files) {
        if (!is_present(&change->new))
            TRY(add_candidate(&matcher->deleted, change, changes->old, &change->old));
        if (!is_present(&change->old))
            TRY(add_candidate(&matcher->added, change, changes->new, &change->new));
    }
    return 0;
}

static void join(const struct candidate *from, const struct candidate *to, unsigned similarity)
{
    from->change->partner = to->change;
    to->change->partner = from->change;
    to->change->similarity = similarity;
}

/* Of the size and the first bytes, which tells nearly all files apart. */
static int hash_all(struct candidates *list)
{
    char start[OBJECT_MAX];
    ARRAY_EACH (candidate, list) {
        ssize_t n = TRY(file_read(candidate->tree, candidate->inode->id, 0, start, sizeof(start)));
        candidate->hash = XXH3_64bits_withSeed(start, (size_t)n, candidate->inode->size);
    }
    return 0;
}

static int compare_hashes(const void *left, const void *right)
{
    return compare_u64(((const struct candidate *)left)->hash,
                       ((const struct candidate *)right)->hash);
}

static int compare_names(const void *left, const void *right)
{
    const struct candidate *a = left, *b = right;
    return compare_hashes(a, b) ?: strcmp(a->name, b->name);
}

static int compare_wholly(const void *left, const void *right)
{
    const struct candidate *a = left, *b = right;
    return compare_names(a, b) ?: strcmp(a->change->path, b->change->path);
}

/* Walks both sorted lists together, and joins equal files that `compare` puts side by side. */
static int join_equal(struct matcher *matcher, int (*compare)(const void *, const void *))
{
    struct candidate *from = matcher->deleted.items, *to = matcher->added.items;
    if (!from || !to)
        return 0;
    const struct candidate *from_end = from + matcher->deleted.count,
                           *to_end = to + matcher->added.count;
    while (from < from_end && to < to_end) {
        int order = from->change->partner ? -1 : to->change->partner ? 1 : compare(from, to);
        int same = TRY(order ? 0
                             : content_equal(from->tree, INODE_OF(*from->inode), to->tree,
                                             INODE_OF(*to->inode)));
        if (same)
            join(from, to, 100);
        from += order <= 0;
        to += order >= 0;
    }
    return 0;
}

static int find_equal(const struct changes *changes)
{
    AUTO(matcher_release) struct matcher matcher = {0};
    TRY(list_candidates(changes, &matcher));
    if (!matcher.deleted.count || !matcher.added.count)
        return 0;
    TRY(hash_all(&matcher.deleted));
    TRY(hash_all(&matcher.added));
    ARRAY_SORT(&matcher.deleted, compare_wholly);
    ARRAY_SORT(&matcher.added, compare_wholly);
    TRY(join_equal(&matcher, compare_names));
    return join_equal(&matcher, compare_hashes);
}

static int compare_pieces(const void *a, const void *b)
{
    return compare_u64(((const struct piece *)a)->hash, ((const struct piece *)b)->hash);
}

/* Adds up the pieces that have the same hash, and keeps the `limit` lowest. */
static void condense(struct candidate *candidate, size_t limit)
{
    ARRAY_SORT(&candidate->pieces, compare_pieces);
    struct piece *kept = candidate->pieces.items;
    size_t count = 0;
    ARRAY_EACH (piece, &candidate->pieces) {
        if (count && kept[count - 1].hash == piece->hash)
            kept[count - 1].length += piece->length;
        else if (count < limit)
            kept[count++] = *piece;
        else
            candidate->cutoff = kept[count - 1].hash;
    }
    candidate->pieces.count = count;
}

static struct piece piece_at(struct text *text, uint64_t at)
{
    char start[PIECE_LIMIT + 1];
    size_t room = text_string(text, (struct slice){at, text->size}, start, sizeof(start));
    const char *end = memchr(start, '\n', room);
    size_t length = end ? (size_t)(end - start) + 1 : room, hashed = length - (end != NULL);
    hashed -= end && hashed && end[-1] == '\r';
    return (struct piece){(uint32_t)XXH3_64bits(start, hashed), (uint32_t)length};
}

static int sketch(struct matcher *matcher, struct candidate *candidate)
{
    uint64_t size = candidate->inode->size;
    if (candidate->pieces.count || size > TEXT_LIMIT || matcher->sketched + size > SKETCH_BUDGET)
        return 0;
    matcher->sketched += size;
    AUTO_TEXT struct text text = text_of_file(candidate->tree, INODE_OF(*candidate->inode));
    for (uint64_t at = 0; at < size;) {
        struct piece piece = piece_at(&text, at);
        if (piece.hash <= candidate->cutoff)
            TRY(ARRAY_PUSH(&candidate->pieces, piece));
        if (candidate->pieces.count == 2 * matcher->sketch_pieces - 1)
            condense(candidate, matcher->sketch_pieces);
        at += piece.length;
    }
    condense(candidate, matcher->sketch_pieces);
    return text.failure;
}

static uint64_t bytes_up_to(const struct candidate *candidate, uint32_t cutoff)
{
    if (cutoff == UINT32_MAX)
        return candidate->inode->size;
    uint64_t bytes = 0;
    ARRAY_EACH (piece, &candidate->pieces)
        bytes += piece->hash <= cutoff ? piece->length : 0;
    return bytes;
}

static uint64_t shared_bytes(const struct pieces *a_list, const struct pieces *b_list)
{
    const struct piece *a = a_list->items, *b = b_list->items;
    uint64_t shared = 0;
    for (size_t i = 0, j = 0; i < a_list->count && j < b_list->count;) {
        int order = compare_pieces(&a[i], &b[j]);
        shared += order ? 0 : min_u64(a[i].length, b[j].length);
        i += order <= 0;
        j += order >= 0;
    }
    return shared;
}

static int rate(struct matcher *matcher, struct candidate *from, struct candidate *to)
{
    uint64_t larger = max_u64(from->inode->size, to->inode->size);
    if (!S_ISREG(from->inode->mode) || !S_ISREG(to->inode->mode) ||
        min_u64(from->inode->size, to->inode->size) < larger / 2)
        return 0;
    TRY(sketch(matcher, from));
    TRY(sketch(matcher, to));
    uint32_t cutoff = (uint32_t)min_u64(from->cutoff, to->cutoff);
    uint64_t judged = max_u64(bytes_up_to(from, cutoff), bytes_up_to(to, cutoff)) ?: 1;
    unsigned similarity = (unsigned)(shared_bytes(&from->pieces, &to->pieces) * 100 / judged);
    struct pair pair = {from, to, similarity < 100 ? similarity : 99,
                        strcmp(from->name, to->name) == 0};
    return similarity < LEAST_SIMILARITY ? 0 : ARRAY_PUSH(&matcher->pairs, pair);
}

static int compare_pairs(const void *left, const void *right)
{
    const struct pair *a = left, *b = right;
    int order =
        compare_u64(b->similarity, a->similarity) ?: compare_u64(b->same_name, a->same_name);
    return order ?: compare_wholly(a->to, b->to) ?: compare_wholly(a->from, b->from);
}

/* With both lists sorted by name, each file meets the one of its name that has the same rank. */
static int rate_namesakes(struct matcher *matcher)
{
    ARRAY_SORT(&matcher->deleted, compare_wholly);
    ARRAY_SORT(&matcher->added, compare_wholly);
    size_t next = 0, count = matcher->deleted.count;
    ARRAY_EACH (to, &matcher->added) {
        while (next < count && compare_names(&matcher->deleted.items[next], to) < 0)
            next++;
        if (next == count || compare_names(&matcher->deleted.items[next], to) != 0)
            continue;
        struct candidate *from = &matcher->deleted.items[next++];
        TRY(rate(matcher, from, to));
        ARRAY_FREE(&from->pieces);
        ARRAY_FREE(&to->pieces);
    }
    return 0;
}

/* Only the sketches of the shorter list are held. */
static int rate_all(struct matcher *matcher)
{
    size_t deleted = matcher->deleted.count, added = matcher->added.count;
    matcher->sketch_pieces = SKETCH_PIECES;
    if (deleted * added > PAIR_LIMIT)
        return rate_namesakes(matcher);
    matcher->sketch_pieces = min_u64(SKETCH_PIECES, HELD_PIECES / (min_u64(deleted, added) ?: 1));
    bool holds_deleted = deleted < added;
    ARRAY_EACH (one, holds_deleted ? &matcher->added : &matcher->deleted) {
        ARRAY_EACH (held, holds_deleted ? &matcher->deleted : &matcher->added)
            TRY(holds_deleted ? rate(matcher, held, one) : rate(matcher, one, held));
        ARRAY_FREE(&one->pieces);
    }
    return 0;
}

int changes_find_renames(struct changes *changes)
{
    TRY(find_equal(changes));
    AUTO(matcher_release) struct matcher matcher = {0};
    TRY(list_candidates(changes, &matcher));
    TRY(rate_all(&matcher));
    ARRAY_SORT(&matcher.pairs, compare_pairs);
    ARRAY_EACH (pair, &matcher.pairs)
        if (!pair->from->change->partner && !pair->to->change->partner)
            join(pair->from, pair->to, pair->similarity);
    return 0;
}
